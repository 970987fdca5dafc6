//! Measuring the geometry of every layer in one pass over the points.

mod record;
mod resolution;
mod settings;
mod sweep;

use pullback_jet::{Node, Program, Streams, zeros};
use resolution::{Probes, Trial, WINDOW_CELLS};
pub use settings::Settings;
use sweep::Sweep;

use crate::resources::ensure_memory;
use crate::{Coordinate, Geometry, Layer, Manifold, Model, Pipeline, Result, Workers, window};

/// The metric and curvature that the layers of a model give a manifold. With no model, those of
/// the manifold itself.
///
/// ```
/// use pullback_geometry::{Field, Manifold, Settings, measure};
///
/// let geometry = measure(None, &Manifold::sphere(), &Settings::on_grid(32))?;
/// let curvature = geometry.layer("input")?.field(Field::Curvature)?;
/// assert!(curvature.iter().all(|k| (k - 1.0).abs() < 1e-12));
/// # Ok::<(), pullback_geometry::Error>(())
/// ```
pub fn measure(
    model: Option<&Model>,
    manifold: &Manifold,
    settings: &Settings,
) -> Result<Geometry> {
    measure_with(model, manifold, settings, &mut Workers::default())
}

/// [`measure`], with a choice of threads, progress and interruption.
pub fn measure_with(
    model: Option<&Model>,
    manifold: &Manifold,
    settings: &Settings,
    workers: &mut Workers,
) -> Result<Geometry> {
    let (k, coordinates) = (manifold.dimension(), &manifold.coordinates[..]);
    let settings = settings.checked(k)?;
    let (sampling, points) = (&settings.sampling, settings.sampling.count());
    let Pipeline { graph, names, taps, precision } =
        Pipeline::new(model, manifold, settings.layers.as_deref(), settings.dtype)?;
    let streams = Streams { coordinates: k, second_order: settings.curvature };
    let (graph, taps) = graph.in_any_order(&taps)?;
    let program = Program::new(&graph, &taps, streams, points)?;

    let nodes: Vec<_> = taps.iter().map(|&tap| &graph[tap]).collect();
    check_memory(
        &settings,
        coordinates,
        &nodes,
        program.workspace_bytes().saturating_mul(workers.threads().min(points)),
    )?;
    let layers = names
        .into_iter()
        .zip(nodes)
        .map(|(name, node)| empty_layer(name, node, &settings, coordinates));
    let mut layers = layers.collect::<Result<Vec<_>>>()?;
    let plans: Vec<_> = (layers.iter())
        .map(|layer| {
            let probes =
                (settings.curvature && sampling.grid().is_some()).then(|| Probes::new(points, k));
            (
                probes,
                settings.curvature
                    && layer.kinked
                    && layer.scale.is_none()
                    && settings.scale.is_none(),
            )
        })
        .collect();

    let multiply_adds = graph.multiply_adds(&taps);
    Sweep { program: &program, streams, coordinates, sampling, multiply_adds }.run(
        &mut layers,
        &plans,
        workers,
    )?;

    if sampling.grid().is_some() {
        for (layer, (probes, _)) in layers.iter_mut().zip(plans) {
            let verdict = Trial { layer, probes: probes.as_ref(), coordinates }.verdict();
            layer.resolution = Some(verdict.resolution);
            window::average_curvature(layer, coordinates, verdict.integrates, workers)?;
        }
    }
    Ok(Geometry {
        model: model.map(|model| model.name().into()),
        manifold: (**manifold).clone(),
        dtype: precision,
        requested_scale: settings.scale,
        sampling: settings.sampling,
        layers,
    })
}

/// The width of the window that a layer's curvature is averaged under, if it is.
fn window_scale(kinked: bool, settings: &Settings, coordinates: &[Coordinate]) -> Option<Vec<f64>> {
    let grid =
        settings.sampling.grid().filter(|_| settings.curvature && settings.is_surface_on_grid())?;
    match &settings.scale {
        Some(scale) => (scale[0] > 0.0).then(|| scale.clone()),
        None => kinked.then(|| {
            coordinates
                .iter()
                .zip(grid)
                .map(|(coordinate, &cells)| WINDOW_CELLS * coordinate.length() / cells as f64)
                .collect()
        }),
    }
}

fn empty_layer(
    name: String,
    node: &Node,
    settings: &Settings,
    coordinates: &[Coordinate],
) -> Result<Layer> {
    let (k, points) = (coordinates.len(), settings.sampling.count());
    let fields = settings
        .stored_fields()
        .into_iter()
        .map(|field| Ok((field, zeros(points * field.width(k))?)));
    Ok(Layer {
        name,
        units: node.size(),
        kinked: node.kinked,
        dtype: node.precision,
        scale: window_scale(node.kinked, settings, coordinates),
        resolution: None,
        shape: settings.sampling.shape().to_vec(),
        dimension: k,
        fields: fields.collect::<Result<_>>()?,
        status: zeros(points)?,
    })
}

fn check_memory(
    settings: &Settings,
    coordinates: &[Coordinate],
    layers: &[&Node],
    workspaces: usize,
) -> Result<()> {
    let (k, points) = (coordinates.len(), settings.sampling.count() as f64);
    let per_layer: usize =
        settings.stored_fields().iter().map(|field| field.width(k) * size_of::<f64>()).sum();
    let averages =
        layers.iter().any(|node| window_scale(node.kinked, settings, coordinates).is_some());
    let per_point =
        (per_layer + 1) * layers.len() + if averages { window::BYTES_PER_POINT } else { 0 };
    let result = points * per_point as f64;
    ensure_memory(result + workspaces as f64, "this measurement", |share| {
        if result < workspaces as f64 {
            return "use fewer threads or coordinates, float32, or the metric alone".into();
        }
        let fitting = 0.8 * share * points;
        match settings.sampling.grid() {
            Some(_) => format!(
                "measure fewer layers, or use a grid of at most {:.0}",
                fitting.powf(1.0 / k as f64).floor()
            ),
            None => format!("measure fewer layers, or at most {fitting:.0} points at a time"),
        }
    })
}
