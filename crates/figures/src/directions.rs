//! The directions at one input: their spectrum, and each as a picture beside the input.

use ndarray::{Array2, ArrayView3, ArrayViewD};
use pullback_directions::{Direction, Directions};

use crate::frames::{as_image, level_range, reshaped};
use crate::geometry::range::quantile;
use crate::{
    Axis, Color, ColorScale, Coloring, Figure, Heatmap, LegendEntry, Line, Panel, Picture, Result,
    Scale, Scatter, Stroke, Swatch, Ticks, significant,
};

const COLUMNS: usize = 4;
/// The most directions that are shown as pictures.
const MOST_PICTURES: usize = 22;
/// The share of a direction's numbers that its colours cover. A few peaks would hide all the rest.
const COVERED: f64 = 0.998;
const MARKED: Color = Color::hex(0xd55e00);

/// Draws the stretches. If the input is an image, or is one in the given `shape`, each direction is
/// a picture. Otherwise their numbers are the rows of one map.
pub fn directions_figure(directions: &Directions, shape: Option<&[usize]>) -> Result<Figure> {
    let (input, each) = (directions.input(), directions.each());
    let mut figure = Figure { title: directions.title(), ..Figure::default() };
    let mut caption = directions.notes();
    figure.panels.push(spectrum(each));

    let (values, vectors) =
        (input.values.view().insert_axis(ndarray::Axis(0)), directions.vectors());
    let (values, vectors) = (reshaped(values, shape)?, reshaped(vectors, shape)?);
    let own = input.picture.as_ref().filter(|_| shape.is_none()).map(|picture| picture.view());
    if let Some(image) = own.or_else(|| values.outer_iter().next().and_then(as_image)) {
        let cell = |n: usize| Panel::at(n / COLUMNS, n % COLUMNS);
        let input = picture(cell(1), image, level_range(image.into_dyn()));
        figure.panels.push(Panel { title: "input".into(), ..input });
        let images = vectors.outer_iter().filter_map(as_image).take(MOST_PICTURES);
        for (n, (image, direction)) in images.zip(each).enumerate() {
            let limit = limit(image.into_dyn());
            figure.panels.push(Panel {
                title: format!("{n}: stretch {}", significant(direction.stretch, 3)),
                note: direction.marks(),
                ..picture(cell(2 + n), image, [-limit, limit])
            });
        }
        caption.insert(0, "In a direction, grey is no change.".into());
        if each.len() > MOST_PICTURES {
            caption.insert(0, format!("The first {MOST_PICTURES} are shown."));
        }
    } else {
        let (count, size) = (each.len(), input.values.len());
        let all = Vec::from_iter(vectors.iter().copied());
        let values = Array2::from_shape_fn((size, count), |(i, n)| all[n * size + i]);
        let colors = ColorScale::diverging("component", limit(vectors.view()), Scale::Linear);
        let (x, y) = ([-0.5, size as f64 - 0.5], [-0.5, count as f64 - 0.5]);
        let map = Heatmap { values, x, y, colors: figure.add_color_scale(colors) };
        let y = Axis { range: Some([y[1], y[0]]), ..numbered("direction", count) };
        figure.panels.push(
            Panel { x: numbered("number of the input", size), y, ..Panel::at(0, 1) }.with(map),
        );
        figure.column_widths.push(240.0);
    }
    Ok(Figure { caption: caption.join(" "), ..figure })
}

/// An axis of whole numbers from 0.
fn numbered(label: &str, count: usize) -> Axis {
    let named = || Ticks::Named((0..count).map(|n| (n as f64, n.to_string())).collect());
    Axis {
        ticks: if count <= 8 { named() } else { Ticks::Auto },
        range: Some([-0.5, count as f64 - 0.5]),
        ..Axis::labelled(label)
    }
}

fn spectrum(each: &[Direction]) -> Panel {
    let (least, most) =
        each.iter().fold((f64::MAX, 0.0), |(a, b), x| (x.stretch.min(a), x.stretch.max(b)));
    let y = match least > 0.0 && most > 100.0 * least {
        true => Axis { scale: Scale::Log, ..Axis::labelled("stretch") },
        false => {
            let top = if most > 0.0 { most } else { 1.0 };
            Axis { range: Some([-0.05 * top, 1.08 * top]), ..Axis::labelled("stretch") }
        }
    };
    let points = || each.iter().enumerate().map(|(n, x)| ([n as f64, x.stretch], x));
    let line = Line::new(points().map(|point| point.0).collect(), Stroke::thin(Color::MISSING));
    let mut panel = Panel { x: numbered("direction", each.len()), y, ..Panel::at(0, 0) }.with(line);
    let mut kinds = Vec::from_iter(each.iter().map(Direction::marks));
    kinds.sort();
    kinds.dedup();
    for label in kinds {
        let color = match &*label {
            "" => Color::series(0),
            "not unique" => Color::series(2),
            _ if label.contains("not converged") => MARKED,
            _ => Color::MISSING,
        };
        let points =
            points().filter(|point| point.1.marks() == label).map(|point| point.0).collect();
        let radius = if each.len() > 30 { 1.0 } else { 2.0 };
        panel = panel.with(Scatter { points, radius, coloring: Coloring::Plain(color) });
        panel.legend.extend(
            (!label.is_empty()).then_some(LegendEntry { swatch: Swatch::Dot(color), label }),
        );
    }
    panel
}

/// The size of a number at the end of the colours.
fn limit(numbers: ArrayViewD<f64>) -> f64 {
    let mut sizes = Vec::from_iter(numbers.iter().map(|x| x.abs()));
    let largest = sizes.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    quantile(&mut sizes, COVERED).max(0.1 * largest)
}

/// A panel of an image (channels, height, width), in which `low` is black and `high` is white.
fn picture(cell: Panel, image: ArrayView3<f64>, [low, high]: [f64; 2]) -> Panel {
    let (channels, height, width) = image.dim();
    let pixels = Array2::from_shape_fn((width, height), |(x, y)| {
        let level = |channel: usize| (image[(channel % channels, y, x)] - low) / (high - low);
        Color { rgb: [0, 1, 2].map(|channel| (255.0 * level(channel)).round() as u8), alpha: 255 }
    });
    // A long strip, such as a few tokens of many features, is widened until it can be seen.
    let aspect = (width as f64 / height as f64).clamp(0.25, 4.0);
    let (x, y) = (aspect.min(1.0), aspect.recip().min(1.0));
    let axis = Axis { range: Some([-1.0, 1.0]), ticks: Ticks::None, ..Axis::default() };
    Panel { framed: false, x: axis.clone(), y: axis, ..cell }.with(Picture {
        pixels,
        x: [-x, x],
        y: [y, -y],
    })
}
