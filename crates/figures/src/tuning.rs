//! The tuning curves of a fit, with the data that they were fitted to.

use ndarray::{Array2, ArrayView1, s};
use pullback_fit::{Fit, Trials};
use pullback_geometry::{Coordinate, Workers};

use crate::geometry::section::axis;
use crate::{
    Axis, Color, ColorScale, Coloring, Error, Figure, Heatmap, LegendEntry, Line, Panel, Result,
    Scatter, Stroke, Swatch,
};

/// How many units are shown when none are chosen, and at most.
const DEFAULT_UNITS: usize = 12;
const MAX_UNITS: usize = 120;

/// Draws some units' fitted responses over their mean responses in the cells of a grid. With two or
/// three coordinates the two are maps side by side.
///
/// With no `units`, it shows the twelve whose variance is best explained. A unit with time steps is
/// shown at its best one. `names` has one for each unit, or none.
pub fn tuning_figure(
    fit: &Fit,
    trials: Trials,
    names: &[String],
    units: &[usize],
    workers: &mut Workers,
) -> Result<Figure> {
    let coordinates = fit.coordinates();
    let (k, count) = (coordinates.len(), fit.missing.len() / trials.times.unwrap_or(1).max(1));
    if trials.responses.ncols() != fit.missing.len() || trials.points.ncols() != k {
        return Err(Error::invalid(
            "these are not the fit's trials",
            "give those that were fitted",
        ));
    }
    let columns = chosen_columns(&fit.unit_variance_explained, count, units)?;
    let (fine, points) = drawn_points(coordinates);
    let curves = fit.tuning(points.view(), workers)?;
    // A cell should hold a few trials. Of a third coordinate, the middle third is shown.
    let cells =
        (trials.points.nrows() as f64 / [4.0, 8.0, 24.0][k - 1]).powf(1.0 / k.min(2) as f64);
    let cells = (cells as usize).clamp(4, [40, 20, 20][k - 1]);
    let grid = &[cells, cells, 3][..k];

    let mut figure =
        Figure { column_widths: vec![84.0], row_heights: vec![84.0], ..Figure::default() };
    let (pen, across) = (Stroke::new(Color::series(0)), if k == 1 { 4 } else { 3 });
    for (n, &column) in columns.iter().enumerate() {
        let (time, unit) = (column / count, column % count);
        let (means, curve) =
            (fit.cell_means(trials, column, grid), curves.slice(s![.., time, unit]));
        let name = names.get(unit).cloned().unwrap_or_else(|| format!("unit {unit}"));
        let title = trials.times.map_or(name.clone(), |_| format!("{name}, time {time}"));
        let explained = 100.0 * fit.unit_variance_explained[column];
        let note = if explained.is_nan() {
            "constant".into()
        } else {
            format!("{explained:.1}% explained")
        };
        let range = |axis: usize| [coordinates[axis].low, coordinates[axis].high];
        let panel = |place: usize| Panel {
            x: axis(&coordinates[0], range(0)),
            ..Panel::at(n / across, place)
        };
        if k == 1 {
            let dots = means.outer_iter().map(|cell| [cell[0], cell[1]]).collect();
            let line = points.iter().zip(curve).map(|(&x, &y)| [x, y]).collect();
            let y = Axis::labelled(if n % across == 0 { "response" } else { "" });
            figure.panels.push(
                Panel { title, note, y, ..panel(n % across) }
                    .with(Scatter {
                        points: dots,
                        radius: 1.2,
                        coloring: Coloring::Plain(Color::INK),
                    })
                    .with(Line::new(line, pen)),
            );
            continue;
        }
        let means = means.slice(s![k - 2..;2 * k - 3, k]);
        let colors = figure.add_color_scale(ColorScale::sequential("", span(curve)));
        let maps = [(means, cells, title, note), (curve, fine, "fit".into(), String::new())];
        for (side, (values, cells, title, note)) in maps.into_iter().enumerate() {
            let values = Array2::from_shape_fn((cells, cells), |(i, j)| values[i * cells + j]);
            let y = Axis { bare: side + n % across > 0, ..axis(&coordinates[1], range(1)) };
            let panel = Panel { title, note, y, ..panel(2 * (n % across) + side) };
            figure.panels.push(panel.with(Heatmap { values, x: range(0), y: range(1), colors }));
        }
    }
    let entry = |swatch, label: &str| LegendEntry { swatch, label: label.into() };
    figure.legend = match k {
        1 => vec![entry(Swatch::Dot(Color::INK), "mean response"), entry(Swatch::Line(pen), "fit")],
        _ => vec![entry(Swatch::Patch(Color::MISSING), "no trials")],
    };
    let captions = [
        (k > 1).then(|| "Each unit's mean responses are on the left of its fit.".into()),
        coordinates.get(2).map(|third| format!("Shown at the middle of {}.", third.name)),
        (units.is_empty() && columns.len() < count)
            .then(|| format!("These are the {} best explained of {count} units.", columns.len())),
    ];
    figure.caption = captions.into_iter().flatten().collect::<Vec<String>>().join(" ");
    Ok(figure)
}

/// For each unit that is shown, the column of the responses at its best time step.
fn chosen_columns(explained: &[f64], count: usize, units: &[usize]) -> Result<Vec<usize>> {
    if units.len() > MAX_UNITS || units.iter().any(|&unit| unit >= count) {
        return Err(Error::invalid(
            format!("the units to draw are not among the fit's {count}, or are too many"),
            format!("count from 0, and give at most {MAX_UNITS}"),
        ));
    }
    // A constant unit has no share, and comes last.
    let share = |column: usize| explained[column].max(f64::MIN);
    let order = |&a: &usize, &b: &usize| share(b).total_cmp(&share(a));
    let best = |unit: usize| (unit..explained.len()).step_by(count).min_by(order);
    if !units.is_empty() {
        return Ok(units.iter().copied().filter_map(best).collect());
    }
    let mut columns: Vec<_> = (0..count).filter_map(best).collect();
    columns.sort_by(order);
    columns.truncate(DEFAULT_UNITS);
    Ok(columns)
}

/// The cells along each of the first two coordinates at which a fit is drawn, and their centres.
fn drawn_points(coordinates: &[Coordinate]) -> (usize, Array2<f64>) {
    let k = coordinates.len();
    let (cells, count) = if k == 1 { (256, 256) } else { (64, 64 * 64) };
    let value = |(point, axis): (usize, usize)| match axis {
        0 => coordinates[0].cell_centre(point * cells / count, cells),
        1 => coordinates[1].cell_centre(point % cells, cells),
        _ => coordinates[2].cell_centre(0, 1),
    };
    (cells, Array2::from_shape_fn((count, k), value))
}

/// A colour range that the few wild cells at the edge of a fit do not take over.
fn span(values: ArrayView1<f64>) -> [f64; 2] {
    let mut values: Vec<_> = values.iter().copied().filter(|value| value.is_finite()).collect();
    values.push(*values.first().unwrap_or(&0.0));
    let [low, high] =
        [0.01, 0.995].map(|share| crate::geometry::range::quantile(&mut values, share));
    [low, if high > low { high } else { low + low.abs().max(1.0) }]
}
