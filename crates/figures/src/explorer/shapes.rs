//! A result's points in three dimensions: on the manifold, and in each layer.

use pullback_geometry::{
    Ambient, Field, Geometry, Layer, Manifold, Model, Pipeline, PrincipalComponents, Settings,
    Workers, measure_with, principal_components,
};
use serde_json::{Value, json};

use super::lattice::Lattice;
use super::{Report, packing};
use crate::{Error, Result};

/// The vertices of a shape: fewer if the page has many shapes, or the inputs are large and so
/// costly to run a model on.
const VERTICES: [usize; 2] = [1 << 10, 1 << 14];
const VERTICES_IN_A_PAGE: usize = 1 << 20;
const INPUT_NUMBERS: usize = 1 << 26;
/// The points at which a model is checked against a result, and the relative difference allowed.
const CHECKS: usize = 9;
const TOLERANCE: f64 = 0.01;

pub(super) fn describe(
    geometry: &Geometry,
    manifold: Option<&Manifold>,
    model: Option<&Model>,
    results: usize,
    workers: &mut Workers,
) -> Result<Value> {
    // The shape of the layer itself would not be the one whose colours it carries.
    let model = model.filter(|_| geometry.smoothing().is_none());
    let Some(manifold) = manifold else {
        return if model.is_some() { Err(Report::lost_decoder()) } else { Ok(Value::Null) };
    };
    let vertices = (VERTICES_IN_A_PAGE / (results * geometry.layers().len()))
        .min(INPUT_NUMBERS / manifold.shape().iter().product::<usize>());
    let lattice = Lattice::new(geometry, vertices.clamp(VERTICES[0], VERTICES[1]));
    let layers = model.map(|model| of_layers(geometry, manifold, model, &lattice, workers));
    Ok(json!({
        "counts": lattice.counts,
        "manifold": of_manifold(manifold, &lattice, workers)?,
        "layers": layers.transpose()?,
        "indices": lattice.indices,
    }))
}

fn of_manifold(manifold: &Manifold, lattice: &Lattice, workers: &mut Workers) -> Result<Value> {
    match (manifold.shape().iter().product(), &manifold.coordinates[..]) {
        (size @ ..=3, _) => {
            let mut points = lattice.flat().to_vec();
            manifold.confine(&mut points);
            let inputs = manifold.embed(&points)?;
            let padded = inputs
                .chunks(size)
                .map(|input| [0, 1, 2].map(|i| input.get(i).map_or(0.0, |&x| x)));
            Ok(shape(padded.collect(), lattice, "The manifold of inputs.".into()))
        }
        // Any projection of a flat torus runs through itself, so the page draws a ring.
        (_, [a, b]) if a.periodic && b.periodic => Ok(Value::Null),
        _ => {
            let pipeline = Pipeline::new(None, manifold, None, None, Ambient::Euclidean)?;
            let components =
                principal_components(&pipeline, manifold, &lattice.sampling(), workers)?;
            Ok(projection(&components[0], lattice, "The inputs in their"))
        }
    }
}

fn of_layers(
    geometry: &Geometry,
    manifold: &Manifold,
    model: &Model,
    lattice: &Lattice,
    workers: &mut Workers,
) -> Result<Vec<Option<Value>>> {
    let names: Vec<_> = geometry.layers().iter().map(|layer| layer.name().to_owned()).collect();
    let ambient = geometry.layers().last().map_or(Ambient::Euclidean, Layer::ambient);
    let dtype = Some(geometry.dtype());
    let pipeline = Pipeline::new(Some(model), manifold, Some(&names), dtype, ambient)?;
    let settings = Settings { layers: Some(names.clone()), dtype, ambient, ..Settings::default() };
    check_model(geometry, manifold, model, settings, workers)?;
    let all = principal_components(&pipeline, manifold, &lattice.sampling(), workers)?;
    let of_layer = |name: &String| {
        let components = all.iter().find(|components| components.layer == *name)?;
        Some(projection(components, lattice, "The layer in its"))
    };
    Ok(names.iter().map(of_layer).collect())
}

/// Refuses a model whose metric is not the result's: its shapes would carry another's colours.
fn check_model(
    geometry: &Geometry,
    manifold: &Manifold,
    model: &Model,
    settings: Settings,
    workers: &mut Workers,
) -> Result<()> {
    let few = Lattice::new(geometry, CHECKS);
    let settings = Settings { sampling: few.sampling(), curvature: false, ..settings };
    let again = measure_with(Some(model), manifold, &settings, workers)?;
    for layer in geometry.layers() {
        let saved = layer.field(Field::Trace)?.into_owned().into_raw_vec_and_offset().0;
        let fresh = again.layer(layer.name())?.field(Field::Trace)?;
        let differs =
            |(&index, fresh): (&usize, &f64)| (saved[index] - fresh).abs() > TOLERANCE * fresh;
        // A point on a kink may fall to either side of it.
        if 2 * few.indices.iter().zip(&fresh).filter(|&pair| differs(pair)).count()
            > few.indices.len()
        {
            return Err(Error::invalid(
                format!(
                    "the model {:?} does not give the result's metric in the layer {:?}",
                    model.name(),
                    layer.name()
                ),
                "give the model and the inputs that were measured, or leave the model out",
            ));
        }
    }
    Ok(())
}

fn projection(components: &PrincipalComponents, lattice: &Lattice, subject: &str) -> Value {
    let positions = components.positions.rows().into_iter().map(|row| [row[0], row[1], row[2]]);
    let percent = 100.0 * components.explained.iter().sum::<f64>();
    let mut caption = format!("{subject} top three principal components");
    if percent > 0.0 {
        caption += &format!(", which hold {percent:.0}% of the variance");
    }
    let mut shape = shape(positions.collect(), lattice, caption + ".");
    shape["isProjection"] = json!(true);
    shape
}

fn shape(positions: Vec<[f64; 3]>, lattice: &Lattice, caption: String) -> Value {
    let row = lattice.counts.iter().flatten().last().copied().unwrap_or(1);
    let axes = [0, 1, 2].map(|i| {
        packing::positions(
            &positions.iter().map(|position| position[i]).collect::<Vec<_>>(),
            row,
            4,
        )
    });
    json!({ "positions": axes, "caption": caption })
}
