//! What the page knows of one result, apart from its fields.

use pullback_geometry::{Ambient, Field, Geometry, Layer, Sampling, Status, Workers};
use serde_json::{Value, json};

use super::{Exhibit, packing, pictures, scales, shapes};
use crate::geometry::boundary::name_of;
use crate::geometry::quantity::Component;
use crate::geometry::range::quantile;
use crate::geometry::section;
use crate::geometry::values::Values;
use crate::portrait::chart::tissot;
use crate::{Classes, Quantity, Result};

/// With more slices than this, ellipses would outweigh the fields.
const MAX_ELLIPSE_SLICES: usize = 128;

/// Such as "resnet18 on image".
fn name(geometry: &Geometry) -> String {
    let manifold = name_of_manifold(geometry);
    geometry.model().map_or(manifold.clone(), |model| format!("{model} on {manifold}"))
}

/// A user's own manifold goes by its coordinates, as in "(x, y)".
fn name_of_manifold(geometry: &Geometry) -> String {
    let manifold = geometry.manifold();
    let coordinates = Vec::from_iter(manifold.coordinates.iter().map(|x| x.name.as_str()));
    match manifold.name.as_str() {
        "custom" => format!("({})", coordinates.join(", ")),
        name => name.into(),
    }
}

/// A heading that is true of all the results.
pub(super) fn title(exhibits: &[Exhibit]) -> String {
    let shared = |name: fn(&Geometry) -> String| {
        let first = name(exhibits[0].geometry);
        exhibits.iter().all(|exhibit| name(exhibit.geometry) == first).then_some(first)
    };
    shared(name).unwrap_or_else(|| {
        let place = shared(name_of_manifold).map(|manifold| format!(" on {manifold}"));
        format!("{} results{}", exhibits.len(), place.unwrap_or_default())
    })
}

/// One of so many `results`, which share the page's room. It takes over the shapes and the pictures
/// of a `twin`.
pub(super) fn describe(
    exhibit: &Exhibit,
    results: usize,
    twin: Option<&Value>,
    classes: &Classes,
    workers: &mut Workers,
) -> Result<Value> {
    let geometry = exhibit.geometry;
    let manifold = match exhibit.manifold {
        Some(manifold) => Some(manifold.clone()),
        None => geometry.manifold().rebuild()?,
    };
    let points = match geometry.sampling() {
        Sampling::Grid(_) => None,
        Sampling::Points(points) => {
            let pack = |column: ndarray::ArrayView1<f64>| {
                packing::positions(&column.to_vec(), 1, packing::MAX_DIGITS)
            };
            Some(points.columns().into_iter().map(pack).collect::<Vec<_>>())
        }
    };
    let layers = geometry.layers().iter().map(|layer| describe_layer(geometry, layer));
    let (shapes, pictures) = match twin {
        Some(twin) => (twin["shapes"].clone(), twin["pictures"].clone()),
        None => (
            shapes::describe(geometry, manifold.as_ref(), exhibit.model, results, workers)?,
            json!(manifold.map(|x| pictures::describe(geometry, &x, results)).transpose()?),
        ),
    };
    let label = match geometry.smoothing_in_words() {
        Some(width) if exhibit.label.is_empty() => format!("σ = {width}"),
        _ => exhibit.label.clone(),
    };
    Ok(json!({
        "label": label,
        "name": name(geometry),
        "dtype": geometry.dtype().name(),
        "smoothing": geometry.smoothing_in_words(),
        "count": geometry.sampling().count(),
        "grid": geometry.sampling().grid(),
        "points": points,
        "predictions": predictions(geometry, classes)?,
        "isSimplex": geometry.manifold().is_simplex(),
        "coordinates": coordinates(geometry),
        "layers": layers.collect::<Result<Vec<_>>>()?,
        "shapes": shapes,
        "pictures": pictures,
    }))
}

/// The names of the classes that are predicted, and each point's place among them in two bytes.
/// The first name stands for no prediction.
fn predictions(geometry: &Geometry, names: &Classes) -> Result<Option<Value>> {
    let Some(layer) = geometry.predictor() else { return Ok(None) };
    let predicted = layer.field(Field::Prediction)?;
    let mut classes = Vec::from_iter(predicted.iter().copied().filter(|class| !class.is_nan()));
    classes.sort_by(f64::total_cmp);
    classes.dedup();
    let place =
        |class: &f64| classes.binary_search_by(|other| other.total_cmp(class)).map_or(0, |n| n + 1);
    let places =
        predicted.iter().flat_map(|class| u16::try_from(place(class)).unwrap_or(0).to_le_bytes());
    let names = [None].into_iter().chain(classes.iter().map(|&class| Some(name_of(class, names))));
    Ok(Some(
        json!({ "names": Vec::from_iter(names), "places": packing::bytes(&Vec::from_iter(places)) }),
    ))
}

fn coordinates(geometry: &Geometry) -> Vec<Value> {
    let manifold = geometry.manifold();
    let coordinates = manifold.coordinates.iter().enumerate().map(|(d, coordinate)| {
        let mut axis = scales::axis(&match geometry.sampling() {
            Sampling::Grid(_) => {
                section::labelled_axis(manifold, d, [coordinate.low, coordinate.high])
            }
            Sampling::Points(points) => section::axis_around(manifold, d, points.column(d)),
        });
        axis["period"] = json!(coordinate.periodic.then(|| coordinate.length()));
        axis
    });
    coordinates.collect()
}

fn describe_layer(geometry: &Geometry, layer: &Layer) -> Result<Value> {
    let is_curve = geometry.manifold().dimension() == 1;
    let bending = if is_curve { Field::MeanCurvature } else { Field::Curvature };
    let typical = |quantity: Quantity| typical_size(geometry, layer, quantity);
    let (status, summary) =
        (Vec::from_iter(layer.status().iter().copied()), geometry.summary(layer));
    Ok(json!({
        "name": layer.name(),
        "units": layer.units(),
        "scale": layer.scale(),
        "isKinked": layer.is_kinked(),
        "isFisher": layer.ambient() != Ambient::Euclidean,
        "advice": layer.resolution().and_then(|resolution| resolution.advice()),
        "status": packing::bytes(&status),
        "shares": Status::ALL.map(|status| layer.share(status)),
        "area": summary.area,
        "intervals": { "area": summary.area_interval },
        "anisotropy": if is_curve { None } else { typical(Quantity::Anisotropy)? },
        "curvature": typical(bending.into())?,
        "ellipses": ellipses(geometry, layer)?,
    }))
}

/// The median magnitude over the points whose value is neither missing nor in doubt.
fn typical_size(geometry: &Geometry, layer: &Layer, quantity: Quantity) -> Result<Option<f64>> {
    if !layer.fields().any(|field| field == quantity.field()) {
        return Ok(None);
    }
    let points: Vec<_> = (0..geometry.sampling().count()).collect();
    let values = Values::new(geometry, layer, &Component::all(geometry, &[quantity])?[0], &points)?;
    let mut sizes: Vec<_> = values.sure().map(f64::abs).collect();
    Ok((!sizes.is_empty()).then(|| quantile(&mut sizes, 0.5)))
}

/// Six columns: the slice, the centre as shares of the first two ranges, and the matrix's entries.
fn ellipses(geometry: &Geometry, layer: &Layer) -> Result<Option<Value>> {
    let Some([_, _, others @ ..]) = geometry.sampling().grid() else { return Ok(None) };
    let (slices, coordinates) = (others.iter().product(), &geometry.manifold().coordinates);
    if slices > MAX_ELLIPSE_SLICES {
        return Ok(None);
    }
    let mut rows = Vec::new();
    for slice in 0..slices {
        for (centre, [a, b, d]) in tissot(geometry, layer, slice)? {
            let [x, y] = [0, 1].map(|i| (centre[i] - coordinates[i].low) / coordinates[i].length());
            rows.push([slice as f64, x, y, a, b, d]);
        }
    }
    let column =
        |i| packing::numbers(&rows.iter().map(|row: &[f64; 6]| row[i]).collect::<Vec<_>>(), 12, 3);
    Ok(Some((0..6).map(column).collect()))
}
