//! The one forward pass, which turns the derivative of a layer into a linear graph with constants.

use pullback_cpu::{Jets, Program, Usage};
use pullback_geometry::{Error, Pipeline, Result, Workers, ensure_memory, ensure_weights_fit};
use pullback_graph::{Graph, LinearPart, NodeId, Op, Precision, Rewrite, Streams, Tensor, Values};

/// The derivative of a layer at one input.
pub(crate) struct Frozen {
    /// v ↦ Jv and u ↦ Jᵀu, each with its result.
    pub maps: [(Graph, NodeId); 2],
    /// The layer's slope along the heading.
    pub slope: Vec<f64>,
    /// If it has kinks, that slope as it is just before the input.
    pub slope_before: Option<Vec<f64>>,
    /// The program of the pass, whose packed weights J shares while it is alive, if it can.
    pub program: Option<Program>,
}

/// One run through the input, from one side.
#[derive(Default)]
struct Pass {
    slope: Vec<f64>,
    values: Vec<Option<Values>>,
}

/// Where the input lies on a kink, J is that of the smooth piece that `heading` leads into.
pub(crate) fn freeze(
    pipeline: &Pipeline,
    input: &[f64],
    heading: &[f64],
    workers: &mut Workers,
) -> Result<Frozen> {
    // The constants should have the layout that the kernels will read them in.
    let (graph, taps) = pipeline.graph.in_any_order(&pipeline.taps)?;
    let (graph, taps) = graph.simplified(&taps)?;
    let (linear, pairs) = graph.linearize(&taps)?;
    let [value, tangent] = pairs[0];
    let LinearPart { factors, graph: part, output } = linear.linear_part(tangent)?;

    // x + (t² − t)·heading is x at both t = 1 and t = 0, with opposite slopes.
    let mut line = Graph::new(&[1])?;
    let square = line.mul(Graph::INPUT, Graph::INPUT)?;
    let amount = line.sub(square, Graph::INPUT)?;
    let [input, heading] = [input, heading].map(|x| Tensor::new(&[x.len()], x.to_vec()));
    let (input, heading) = (line.constant(input?)?, line.constant(heading?)?);
    let step = line.mul(amount, heading)?;
    let point = line.add(step, input)?;
    let taps = line.append(&linear, point, &[&factors[..], &[value]].concat())?;
    // In float32 a few units of a large network fall on the wrong side of their kinks, which
    // changes J by far more than its rounding.
    let is_kinked = pipeline.graph[pipeline.taps[0]].kinked;
    let is_widened = is_kinked && pipeline.precision == Precision::Float32;
    let (line, taps) = if is_widened { in_float64(&line, &taps)? } else { (line, taps) };
    let is_once = is_widened || workers.device().is_some();
    let usage = Usage { is_once, ..workers.usage(1) };
    let streams = Streams { coordinates: 1, second_order: false };
    let program = Program::for_usage(&line, &taps, streams, usage)?;

    let sides = 1 + usize::from(is_kinked);
    let held: usize =
        factors.iter().map(|&id| linear[id].size() * linear[id].precision.bytes()).sum();
    // Each map packs a copy of the factors.
    let bytes = 3 * held + program.workspace_bytes() * sides.min(workers.threads());
    ensure_memory(bytes as f64, "the forward pass", |_| {
        "choose an earlier layer, a smaller input or float32".into()
    })?;
    let mut passes = Vec::from_iter((0..sides).map(|_| Pass::default()));
    let operations = 2.0 * line.multiply_adds(&taps) * sides as f64;
    workers.run("running", operations, passes.iter_mut().zip([1.0, 0.0]), |queue| {
        let mut workspace = program.workspace()?.stopping_on(queue.stop);
        for (pass, t) in queue {
            workspace.start(&[t]);
            pass.values.resize(factors.len(), None);
            for _ in &taps {
                let (tap, jets) = workspace.next_tap().ok_or(Error::Interrupted)?;
                if tap == factors.len() {
                    let slopes = (0..jets.units()).map(|n| (2.0 * t - 1.0) * jets.get(1, n, 0));
                    pass.slope = slopes.collect();
                } else if t == 1.0 {
                    pass.values[tap] = Some(finite_values(&jets, linear[factors[tap]].precision));
                }
            }
        }
        Ok(())
    })?;
    let Pass { slope, values } = passes.remove(0);

    let (mut forward, mut given) = (graph.with_inputs_alone(), Vec::new());
    for (&id, values) in factors.iter().zip(values.into_iter().flatten()) {
        given.push(forward.constant(Tensor::new(linear.shape(id), values)?)?);
    }
    given.push(Graph::INPUT);
    let image = forward.append_with(&part, &given, &[output])?[0];
    let backward = forward.transposed(&[image])?;
    let slope_before = passes.pop().map(|pass| pass.slope);
    let program = (!is_once).then_some(program);
    Ok(Frozen { maps: [(forward, image), backward], slope, slope_before, program })
}

/// The graph with nothing rounded to float32.
fn in_float64(graph: &Graph, taps: &[NodeId]) -> Result<(Graph, Vec<NodeId>)> {
    let mut wide = graph.with_inputs_alone();
    let rule = |pass: &mut Rewrite<NodeId>, id| match graph[id].op {
        Op::Narrow => Ok(pass[graph[id].operands[0]]),
        _ => pass.copy(id),
    };
    let taps = Rewrite::new(graph, &mut wide, [Graph::INPUT]).run(taps, rule)?;
    ensure_weights_fit(&wide, &taps)?;
    Ok((wide, taps))
}

/// A factor that is not finite either makes the layer's slope so, which is refused, or lies in a
/// branch that is not taken. There the transpose would multiply it by zero.
fn finite_values(jets: &Jets, precision: Precision) -> Values {
    let values = (0..jets.units()).map(|unit| jets.get(0, unit, 0));
    let values = values.map(|x| if x.is_finite() { x } else { 0.0 });
    match precision {
        Precision::Float32 => Vec::from_iter(values.map(|x| x as f32)).into(),
        Precision::Float64 => Vec::from_iter(values).into(),
    }
}
