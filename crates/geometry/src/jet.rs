//! A layer's own values and derivatives, for those who want more than its geometry.

use ndarray::{Array2, Array3, Array4};
use pullback_cpu::{Program, zeros};
use pullback_graph::{Precision, Streams};

use crate::engine::Engine;
use crate::measure::{Compiled, Request};
use crate::resources::ensure_memory;
use crate::{Ambient, Manifold, Model, Pipeline, Result, Sampling, Workers, ensure};

/// A layer of n units with its derivatives along k coordinates, at P points.
#[derive(Debug, Clone, PartialEq)]
pub struct Jet {
    /// z, with shape (P, n).
    pub value: Array2<f64>,
    /// ∂ᵢz, with shape (P, n, k).
    pub jacobian: Array3<f64>,
    /// ∂ᵢⱼz, with shape (P, n, k, k), or (P, n, 0, 0) if only the first order was asked for.
    pub hessian: Array4<f64>,
    /// The type that the model was computed in.
    pub dtype: Precision,
}

/// The jet of one layer at some points, one to a row.
pub fn jet(
    model: Option<&Model>,
    manifold: &Manifold,
    points: Array2<f64>,
    layer: &str,
    dtype: Option<Precision>,
    workers: &mut Workers,
) -> Result<Jet> {
    let mut found = jets(model, manifold, points, &[layer.into()], 2, dtype, workers)?;
    ensure!(found.len() == 1, "{layer:?} names several layers", "name one");
    Ok(found.remove(0).1)
}

/// The jets of several layers in one pass, of `order` 1 or 2, each with its name, in network order.
pub fn jets(
    model: Option<&Model>,
    manifold: &Manifold,
    points: Array2<f64>,
    layers: &[String],
    order: usize,
    dtype: Option<Precision>,
    workers: &mut Workers,
) -> Result<Vec<(String, Jet)>> {
    ensure!(matches!(order, 1 | 2), "there is no jet of order {order}", "give 1 or 2");
    let k = manifold.dimension();
    let sampling = Sampling::Points(points).checked(k)?;
    let (count, streams) = (sampling.count(), Streams { coordinates: k, second_order: order == 2 });
    let request = Request {
        layers: Some(layers.into()),
        dtype,
        ambient: Ambient::Euclidean,
        streams,
        points: Program::size_class(count),
        is_raw: true,
        has_norm: false,
    };
    let compiled = Compiled::get(model, manifold, request, workers)?;
    let Compiled { pipeline: Pipeline { graph, names, taps, precision, .. }, engine, .. } =
        &*compiled;
    // On a switch the slopes are those of one side, and so is the value if the layer jumps there.
    let jumps = graph.breaks(taps, &[]).iter().any(|breaks| breaks.jumps);
    let values_alone =
        jumps.then(|| Program::new(graph, taps, Streams::VALUE, count)).transpose()?;

    let (units, bent) =
        (Vec::from_iter(taps.iter().map(|&tap| graph[tap].size())), k * (order - 1));
    let widths = [1, k, bent * bent];
    let numbers = units.iter().sum::<usize>() * widths.iter().sum::<usize>();
    let bytes = count as f64 * (numbers * size_of::<f64>()) as f64;
    let bytes = bytes + (engine.workspace_bytes() * workers.threads()) as f64;
    ensure_memory(bytes, "the jet", |share| {
        format!("take at most {:.0} points at a time", (share * count as f64).floor())
    })?;
    let empty =
        |&n: &usize| Ok([zeros(count * n)?, zeros(count * n * k)?, zeros(count * n * widths[2])?]);
    let mut arrays = units.iter().map(empty).collect::<Result<Vec<[Vec<f64>; 3]>>>()?;

    let block = match engine {
        Engine::Kernels(program) => program.block(),
        Engine::Device(program) => program.raw_block(),
    };
    let mut rests =
        Vec::from_iter(arrays.iter_mut().map(|layer| layer.each_mut().map(Vec::as_mut_slice)));
    let tasks = (0..count).step_by(block).map(|first| {
        let points = block.min(count - first);
        let parts = rests.iter_mut().zip(&units).map(|(rest, n)| {
            [0, 1, 2].map(|order| {
                rest[order].split_off_mut(..points * n * widths[order]).unwrap_or_default()
            })
        });
        (first, points, parts.collect::<Vec<_>>())
    });
    let (operations, is_checked) = (compiled.operations_per_point * count as f64, false.into());
    workers.run("differentiating", operations, tasks, |queue| {
        let mut bench = engine.bench(queue.stop, &is_checked)?;
        let (mut inputs, mut jets) = (Vec::new(), vec![Vec::new(); units.len()]);
        for (first, points, mut parts) in queue {
            inputs.resize(points * k, 0.0);
            sampling.write(&manifold.coordinates, first, &mut inputs);
            jets.iter_mut()
                .zip(&units)
                .for_each(|(jets, n)| jets.resize(points * n * streams.count(), 0.0));
            bench.fill(&inputs, &mut Vec::from_iter(jets.iter_mut().map(Vec::as_mut_slice)))?;
            jets.iter().zip(&mut parts).for_each(|(jets, part)| unpack(jets, streams, part));
            if let Some(program) = &values_alone {
                let mut values = Vec::from_iter(parts.into_iter().map(|[values, ..]| values));
                program.workspace()?.fill(&inputs, None, &mut values);
            }
        }
        Ok(())
    })?;
    let sized = "the vectors were made for these shapes";
    let jet = |([value, jacobian, hessian], &n): ([Vec<f64>; 3], &usize)| Jet {
        value: Array2::from_shape_vec((count, n), value).expect(sized),
        jacobian: Array3::from_shape_vec((count, n, k), jacobian).expect(sized),
        hessian: Array4::from_shape_vec((count, n, bent, bent), hessian).expect(sized),
        dtype: *precision,
    };
    Ok(names.iter().cloned().zip(arrays.into_iter().zip(&units).map(jet)).collect())
}

/// From (point and unit, stream) to the values, the Jacobians and any Hessians.
fn unpack(jets: &[f64], streams: Streams, [value, jacobian, hessian]: &mut [&mut [f64]; 3]) {
    let k = streams.coordinates;
    for (at, jet) in jets.chunks(streams.count()).enumerate() {
        value[at] = jet[0];
        for i in 0..k {
            jacobian[at * k + i] = jet[streams.first(i)];
            for j in 0..if streams.second_order { k } else { 0 } {
                hessian[(at * k + i) * k + j] = jet[streams.second(i, j)];
            }
        }
    }
}
