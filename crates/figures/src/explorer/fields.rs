//! The fields that the page offers, each with its numbers and colours in every layer.

use pullback_geometry::{Field, Geometry, Layer};
use serde_json::{Value, json};

use super::{Exhibit, html, packing, scales};
use crate::geometry::panel::{color_scale, value_axis};
use crate::geometry::quantity::Component;
use crate::geometry::values::Values;
use crate::{Error, Quantity, Result};

/// The bytes of a page beyond which the lesser fields are left out.
const MAILABLE: usize = 24_000_000;
const LEAST_DIGITS: i32 = 4;
/// The quantities by their importance. The first three are never left out.
const QUANTITIES: [Quantity; 14] = [
    Quantity::Stretch,
    Quantity::Field(Field::Curvature),
    Quantity::Field(Field::VolumeElement),
    Quantity::Anisotropy,
    Quantity::RelativeStretch,
    Quantity::StretchPerNorm,
    Quantity::Field(Field::Norm),
    Quantity::Field(Field::MeanCurvature),
    Quantity::Field(Field::MetricError),
    Quantity::Field(Field::Metric),
    Quantity::Field(Field::Stretches),
    Quantity::Field(Field::Ricci),
    Quantity::Field(Field::Riemann),
    Quantity::Field(Field::Christoffel),
];
const ESSENTIAL: usize = 3;

/// The fields, and the names of the quantities that there is no room for beside `taken` bytes.
pub(super) fn choose(
    exhibits: &[Exhibit],
    wanted: &[Quantity],
    taken: usize,
) -> Result<(Vec<Value>, Vec<&'static str>)> {
    let geometries: Vec<_> = exhibits.iter().map(|exhibit| exhibit.geometry).collect();
    let dimension = geometries[0].manifold().dimension();
    if geometries.iter().any(|geometry| geometry.manifold().dimension() != dimension) {
        return Err(Error::invalid(
            "the results of a report differ in their number of coordinates",
            "make a report of each",
        ));
    }
    let pack_all = |components: &[Component]| -> Result<Vec<_>> {
        components.iter().map(|component| pack(&geometries, component)).collect()
    };
    if !wanted.is_empty() {
        return Ok((pack_all(&Component::all(geometries[0], wanted)?)?, Vec::new()));
    }

    let (mut fields, mut omitted) = (Vec::new(), Vec::new());
    let mut size = html::EMPTY_SIZE + taken;
    for (rank, quantity) in QUANTITIES.into_iter().enumerate() {
        if !geometries.iter().any(|geometry| is_offered(geometry, quantity)) {
            continue;
        }
        let components = Component::all(geometries[0], &[quantity])?;
        let expected = components.len() * (size - html::EMPTY_SIZE - taken) / fields.len().max(1);
        if rank < ESSENTIAL || size + expected <= MAILABLE {
            let packed = pack_all(&components)?;
            let bytes: usize = packed.iter().map(|field| field.to_string().len()).sum();
            if rank < ESSENTIAL || size + bytes <= MAILABLE {
                size += bytes;
                fields.extend(packed);
                continue;
            }
        }
        omitted.push(quantity.name());
    }
    Ok((fields, omitted))
}

/// Whether a result holds a quantity, and it says something that the others do not.
fn is_offered(geometry: &Geometry, quantity: Quantity) -> bool {
    let is_telling = match (quantity, geometry.manifold().dimension()) {
        (Quantity::Stretch | Quantity::Field(Field::MeanCurvature | Field::MetricError), _) => true,
        (Quantity::StretchPerNorm | Quantity::Field(Field::Norm), _) => true,
        (Quantity::RelativeStretch, _) => geometry.layers().len() > 1,
        (Quantity::Field(Field::Christoffel), k) => k <= 8,
        (Quantity::Field(field), k) if field.rank() > 1 => (2..=8).contains(&k),
        (_, k) => k > 1,
    };
    is_telling && geometry.layers().iter().any(|layer| holds(geometry, layer, quantity))
}

/// Whether a layer was measured with all that a quantity needs.
fn holds(geometry: &Geometry, layer: &Layer, quantity: Quantity) -> bool {
    let has = |wanted| layer.fields().any(|field| field == wanted);
    has(quantity.field())
        && match quantity {
            Quantity::StretchPerNorm => has(Field::Norm),
            Quantity::RelativeStretch => geometry.layer("input").is_ok(),
            _ => true,
        }
}

/// A layer that lacks the field has null in its place. If all lack it, that is an error.
fn pack(geometries: &[&Geometry], component: &Component) -> Result<Value> {
    let is_curve = geometries[0].manifold().dimension() == 1;
    let scale = |group: &[Values]| {
        let colors = color_scale(component, group);
        let axis = is_curve.then(|| scales::axis(&value_axis(&colors, group)));
        (json!({ "colors": scales::colors(&colors), "axis": axis }), colors.range)
    };
    let is_held = |geometry: &Geometry, layer: &Layer| holds(geometry, layer, component.quantity);
    let is_anywhere = geometries.iter().any(|x| x.layers().iter().any(|layer| is_held(x, layer)));
    let (mut all, mut results) = (Vec::new(), Vec::new());
    for geometry in geometries {
        let points: Vec<_> = (0..geometry.sampling().count()).collect();
        let row = geometry.sampling().shape().last().copied().unwrap_or(1);
        let mut layers = Vec::new();
        for layer in geometry.layers() {
            if is_anywhere && !is_held(geometry, layer) {
                layers.push(Value::Null);
                continue;
            }
            let values = Values::new(geometry, layer, component, &points)?;
            let exact = component.measured(geometry, layer, &points)?;
            let (scale, range) = scale(std::slice::from_ref(&values));
            let pairs = exact.iter().zip(&values.numbers);
            let is_noise: Vec<_> =
                pairs.map(|(&exact, &shown)| u8::from(shown == 0.0 && exact != 0.0)).collect();
            let is_doubtful = Vec::from_iter(values.doubtful.iter().copied().map(u8::from));
            let pack_end = |ends: &[[f64; 2]], end: usize| {
                packing::numbers(
                    &Vec::from_iter(ends.iter().map(|ends| ends[end])),
                    row,
                    LEAST_DIGITS,
                )
            };
            layers.push(json!({
                "numbers": packing::numbers(&exact, row, digits(range)),
                "isNoise": is_noise.contains(&1).then(|| packing::bytes(&is_noise)),
                "interval": values.intervals.as_ref().map(|ends| [0, 1].map(|end| pack_end(ends, end))),
                "isDoubtful": (values.doubted() > 0.0).then(|| packing::bytes(&is_doubtful)),
                "hasColors": values.sure().next().is_some(),
                "constant": values.constant,
                "isBlank": values.is_blank(),
                "scale": scale,
            }));
            all.push(values);
        }
        results.push(layers);
    }
    // A layer has one scale through all results, so that the steps of a run can be compared.
    all.sort_by_key(|values| values.layer.name());
    let namesakes = all.chunk_by(|a, b| a.layer.name() == b.layer.name());
    let layer_scales: Vec<_> =
        namesakes.map(|group| (group[0].layer.name(), scale(group).0)).collect();
    Ok(json!({
        "layerScales": layer_scales,
        "label": component.label,
        "isAveraged": component.is_intrinsic_curvature(),
        "sharedScale": scale(&all).0,
        "results": results,
    }))
}

/// Digits enough for a hundred steps or more across a range of colours.
fn digits([low, high]: [f64; 2]) -> i32 {
    let needed = (1e3 * high / (high - low)).log10().ceil();
    (needed as i32).clamp(LEAST_DIGITS, packing::MAX_DIGITS)
}
