//! Accuracy under noise.

use pullback_cpu::Program;
use pullback_geometry::{Model, Result, ensure};
use pullback_graph::{Graph, NodeId, Op, Precision, Streams};

use crate::Task;
use crate::random::{Purpose, generator, normal};
use crate::recipe::check_size;

/// Normal noise that is added after labelling.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Noise {
    /// Its standard deviation on each coordinate. It wraps around circles.
    pub coordinates: f64,
    /// Its standard deviation on each of the model's inputs.
    pub embedding: f64,
    /// The seed that it is drawn from.
    pub seed: u64,
}

/// The class that some outputs stand for: the largest, or whether a single one passes a threshold.
#[inline]
pub(crate) fn decide(outputs: usize, output: impl Fn(usize) -> f64, threshold: f64) -> usize {
    match outputs {
        1 => usize::from(output(0) > threshold),
        _ => (0..outputs).max_by(|&a, &b| output(a).total_cmp(&output(b))).unwrap_or(0),
    }
}

/// Whether a node is a matrix product, with or without a bias.
fn is_dense(graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    let passes_on = matches!(node.op, Op::Reshape | Op::View { .. } | Op::Combine(_));
    let first = node.operands.iter().find(|&&x| passes_on && graph[x].varies);
    node.op == Op::MatMul || first.is_some_and(|&x| is_dense(graph, x))
}

/// The share of the task's test points, or of the first `limit`, that a model classifies correctly.
///
/// A single output is read as a logit if a dense layer gives it or if it leaves [0, 1], and else as
/// a probability.
pub fn accuracy(model: &Model, task: &Task, noise: Noise, limit: Option<usize>) -> Result<f64> {
    check_size("noise", noise.coordinates)?;
    check_size("embedding_noise", noise.embedding)?;
    let (examples, k, classes) = (task.test_examples(), task.dimension(), task.classes());
    let count = examples.labels.len().min(limit.unwrap_or(usize::MAX));
    ensure!(count > 0, "there are no points to test on", "allow one or more");

    // One input of the graph is a point followed by the noise on its embedding.
    let shape = task.manifold().map_or(vec![k], |manifold| manifold.shape().to_vec());
    let offsets = if noise.embedding > 0.0 { task.input_size() } else { 0 };
    let mut graph = Graph::new(&[k + offsets])?;
    let point = graph.gather(Graph::INPUT, 0, &Vec::from_iter(0..k))?;
    let mut input = task.embed(&mut graph, point)?;
    if offsets > 0 {
        let offset = graph.gather(Graph::INPUT, 0, &Vec::from_iter(k..k + offsets))?;
        let offset = graph.reshape(offset, &shape)?;
        input = graph.add(input, offset)?;
    }
    let network = model.lower(&shape, &["output".into()])?;
    let input = graph.round_to(Precision::Float32, input)?;
    let output = graph.append(&network.graph, input, &[network.layers[0].1])?[0];
    let width = graph[output].size();
    ensure!(
        width == classes || (width, classes) == (1, 2),
        "the model has {width} outputs, and the task has {classes} classes",
        "use a model with one output for each class, or a single one for two classes"
    );

    let program = Program::new(&graph, &[output], Streams::VALUE, count)?;
    let (mut workspace, mut generator) =
        (program.workspace()?, generator(noise.seed, Purpose::TestNoise));
    let (mut inputs, mut outputs) = (Vec::new(), vec![0.0; count * width]);
    let blocks = examples.points[..count * k].chunks(program.block() * k);
    for (points, outputs) in blocks.zip(outputs.chunks_mut(program.block() * width)) {
        inputs.clear();
        for point in points.chunks(k) {
            let start = inputs.len();
            inputs.extend(point.iter().map(|x| x + noise.coordinates * normal(&mut generator)));
            task.wrap(&mut inputs[start..]);
            inputs.extend((0..offsets).map(|_| noise.embedding * normal(&mut generator)));
        }
        workspace.fill(&inputs, None, &mut [outputs]);
    }
    ensure!(
        !outputs.iter().any(|output| output.is_nan()),
        "the model gives NaN on this task",
        "check its weights; a run that diverged has no accuracy"
    );
    let is_probability =
        !is_dense(&graph, output) && outputs.iter().all(|p| (0.0..=1.0).contains(p));
    let threshold = if is_probability { 0.5 } else { 0.0 };
    let answers = outputs.chunks(width).map(|row| decide(width, |class| row[class], threshold));
    let correct =
        answers.zip(&examples.labels).filter(|&(answer, &label)| answer == usize::from(label));
    Ok(correct.count() as f64 / count as f64)
}
