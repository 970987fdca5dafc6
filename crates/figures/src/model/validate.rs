//! The checks that a figure passes before it is drawn.

use std::ops::Range;

use super::{Coloring, Figure, Mark, Panel, Scale, Scatter};
use crate::{Error, Result};

const MAX_CELLS_PER_SIDE: usize = 256;
const CELL_SIZES: std::ops::RangeInclusive<f64> = 10.0..=1000.0;

impl Figure {
    pub(crate) fn validate(&self) -> Result<()> {
        if self.panels.is_empty() {
            return Err(Error::invalid("the figure has no panels", "add at least one"));
        }
        for sizes in [&self.column_widths, &self.row_heights] {
            if sizes.is_empty() || !sizes.iter().all(|size| CELL_SIZES.contains(size)) {
                return Err(Error::invalid(
                    format!("the figure's cells cannot have the sizes {sizes:?}"),
                    format!("give one or more sizes in points, within {CELL_SIZES:?}"),
                ));
            }
        }
        for (index, colors) in self.color_scales.iter().enumerate() {
            let name = format!("colour scale {index}");
            check_scale(&name, colors.scale, Some(colors.range))?;
            if colors.range[0] > colors.range[1] {
                return Err(Error::invalid(format!("{name} runs backwards"), "swap its ends"));
            }
        }
        for (index, panel) in self.panels.iter().enumerate() {
            let name = format!("panel {index}");
            check_place(&name, panel, &self.panels[..index])?;
            check_scale(&format!("the x axis of {name}"), panel.x.scale, panel.x.range)?;
            check_scale(&format!("the y axis of {name}"), panel.y.scale, panel.y.range)?;
            for mark in &panel.marks {
                check_mark(&name, mark, self.color_scales.len())?;
            }
        }
        Ok(())
    }
}

fn check_scale(name: &str, scale: Scale, range: Option<[f64; 2]>) -> Result<()> {
    if let Scale::Symlog { threshold } = scale
        && !(threshold.is_finite() && threshold > 0.0)
    {
        let problem = format!("{name} has the symlog threshold {threshold}");
        return Err(Error::invalid(problem, "give a positive, finite threshold"));
    }
    match range {
        Some(range) if !scale.fraction(range)(range[1]).is_finite() => Err(Error::invalid(
            format!("{name} cannot span {range:?}"),
            "give two different finite ends, both positive on a logarithmic scale",
        )),
        _ => Ok(()),
    }
}

fn check_place(name: &str, panel: &Panel, earlier: &[Panel]) -> Result<()> {
    let (rows, columns) = (&panel.place.rows, &panel.place.columns);
    if [rows, columns].iter().any(|span| span.is_empty() || span.end > MAX_CELLS_PER_SIDE) {
        return Err(Error::invalid(
            format!("{name} cannot cover rows {rows:?} and columns {columns:?}"),
            format!("cover at least one cell, within {MAX_CELLS_PER_SIDE} rows and columns"),
        ));
    }
    let meet = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
    let overlaps =
        |other: &Panel| meet(rows, &other.place.rows) && meet(columns, &other.place.columns);
    match earlier.iter().position(overlaps) {
        Some(other) => Err(Error::invalid(
            format!("{name} shares a cell with panel {other}"),
            "move one of them, or put both sets of marks in one panel",
        )),
        None => Ok(()),
    }
}

fn check_mark(name: &str, mark: &Mark, color_scales: usize) -> Result<()> {
    if let Some((id, _)) = mark.colored_values()
        && id.0 >= color_scales
    {
        return Err(Error::invalid(
            format!("{name} uses colour scale {}, but the figure has {color_scales}", id.0),
            "take the scale's id from `Figure::add_color_scale`",
        ));
    }
    let (points, values) = match mark {
        Mark::Scatter(Scatter { points, coloring: Coloring::Mapped { values, .. }, .. }) => {
            (&[points.len()][..], &[values.len()][..])
        }
        Mark::Surface(surface) => (surface.positions.shape(), surface.values.shape()),
        _ => return Ok(()),
    };
    if points != values {
        let problem = format!("{name} has a mark with {points:?} points but {values:?} values");
        return Err(Error::invalid(problem, "give one value for each point"));
    }
    Ok(())
}
