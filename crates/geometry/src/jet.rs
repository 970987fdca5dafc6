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
    /// ∂ᵢⱼz, with shape (P, n, k, k).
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
    let k = manifold.dimension();
    let sampling = Sampling::Points(points).checked(k)?;
    let (count, streams) = (sampling.count(), Streams { coordinates: k, second_order: true });
    let request = Request {
        layers: Some(vec![layer.into()]),
        dtype,
        ambient: Ambient::Euclidean,
        streams,
        points: Program::size_class(count),
        is_raw: true,
        has_norm: false,
    };
    let compiled = Compiled::get(model, manifold, request, workers)?;
    let Compiled { pipeline: Pipeline { graph, taps, precision, .. }, engine, .. } = &*compiled;
    ensure!(taps.len() == 1, "{layer:?} names several layers", "name one");
    let n = graph[taps[0]].size();
    // On a switch the slopes are those of one side, and so is the value if the layer jumps there.
    let jumps = graph.breaks(taps, &[])[0].jumps;
    let values_alone =
        jumps.then(|| Program::new(graph, taps, Streams::VALUE, count)).transpose()?;

    let bytes = count as f64 * (n * (1 + k + k * k) * size_of::<f64>()) as f64;
    let bytes = bytes + (engine.workspace_bytes() * workers.threads()) as f64;
    ensure_memory(bytes, "the jet", |share| {
        format!("take at most {:.0} points at a time", (share * count as f64).floor())
    })?;
    let [mut value, mut jacobian, mut hessian] =
        [zeros(count * n)?, zeros(count * n * k)?, zeros(count * n * k * k)?];

    let block = match engine {
        Engine::Kernels(program) => program.block(),
        Engine::Device(program) => program.raw_block(),
    };
    let span = block * n.max(1);
    let parts = value
        .chunks_mut(span)
        .zip(jacobian.chunks_mut(span * k))
        .zip(hessian.chunks_mut(span * k * k));
    let operations = compiled.operations_per_point * count as f64;
    let is_checked = false.into();
    workers.run("differentiating", operations, parts.enumerate(), |queue| {
        let mut bench = engine.bench(queue.stop, &is_checked)?;
        let (mut inputs, mut jets) = (Vec::new(), Vec::new());
        for (index, ((value, jacobian), hessian)) in queue {
            inputs.resize(value.len() / n * k, 0.0);
            jets.resize(value.len() * streams.count(), 0.0);
            sampling.write(&manifold.coordinates, index * block, &mut inputs);
            bench.fill(&inputs, &mut jets)?;
            for (at, jet) in jets.chunks(streams.count()).enumerate() {
                value[at] = jet[0];
                for i in 0..k {
                    jacobian[at * k + i] = jet[streams.first(i)];
                    for j in 0..k {
                        hessian[(at * k + i) * k + j] = jet[streams.second(i, j)];
                    }
                }
            }
            if let Some(program) = &values_alone {
                value.copy_from_slice(&program.collect(&inputs, n)?);
            }
        }
        Ok(())
    })?;
    let sized = "the vectors were made for these shapes";
    Ok(Jet {
        value: Array2::from_shape_vec((count, n), value).expect(sized),
        jacobian: Array3::from_shape_vec((count, n, k), jacobian).expect(sized),
        hessian: Array4::from_shape_vec((count, n, k, k), hessian).expect(sized),
        dtype: *precision,
    })
}
