//! A result as a table for people to read.

use std::collections::BTreeSet;
use std::fmt::{Display, Formatter};

use crate::text::{columns, printable};
use crate::{Ambient, Field, Geometry, Layer, Status};

impl Display for Geometry {
    fn fmt(&self, out: &mut Formatter) -> std::fmt::Result {
        writeln!(out, "{}\n", self.heading())?;
        let size = self.manifold.name_of_size();
        let header = [
            "layer",
            "units",
            size,
            "error",
            "principal stretches",
            "∫K dA",
            "Gauss–Bonnet",
            "marked",
            "grid",
        ];
        let rows: Vec<_> = self.layers.iter().map(|layer| self.row(layer)).collect();
        let used: Vec<_> = (0..header.len())
            .filter(|&column| rows.iter().any(|row| row[column].is_some()))
            .collect();
        let line = |cells: [Option<String>; 9]| {
            Vec::from_iter(used.iter().map(|&n| cells[n].clone().unwrap_or("–".into())))
        };
        let header = header.map(|name| Some(name.into()));
        let lines: Vec<_> = std::iter::once(header).chain(rows).map(line).collect();
        writeln!(out, "{}", columns(&lines, |column| (1..8).contains(&used[column])))?;

        let notes = self.notes();
        if !notes.is_empty() {
            writeln!(out, "\n{}", notes.join("\n"))?;
        }
        Ok(())
    }
}

impl Geometry {
    /// All that was measured, in one line.
    pub(crate) fn heading(&self) -> String {
        self.subject()
            + &self.smoothing_in_words().map_or(String::new(), |x| format!(", smoothing {x}"))
    }

    /// The model, the manifold and the points.
    pub(crate) fn subject(&self) -> String {
        let points = match self.sampling.grid() {
            Some(grid) => {
                format!("grid {}", grid.iter().map(usize::to_string).collect::<Vec<_>>().join("×"))
            }
            None => format!("{} points", self.sampling.count()),
        };
        let model =
            self.model.as_ref().map_or(String::new(), |name| format!("{} on ", printable(name)));
        format!("{model}{}, {points}, {}", printable(&self.manifold.name), self.dtype.name())
    }

    fn row(&self, layer: &Layer) -> [Option<String>; 9] {
        let summary = self.summary(layer);
        [
            Some(layer.name.clone()),
            Some(layer.units.to_string()),
            summary.area.map(|area| within(area, summary.area_interval)),
            summary.metric_error.map(percent),
            Some(format!("{} to {}", number(summary.stretch.0), number(summary.stretch.1))),
            summary.total_curvature.map(|total| within(total, summary.total_curvature_interval)),
            // In a fit it holds the noise of ∫K dA, and so says nothing of the grid.
            summary.gauss_bonnet_residual.filter(|_| layer.intervals.is_empty()).map(number),
            Some(percent(summary.marked)),
            layer.verdict(),
        ]
    }

    /// What the reader must know about averaged and marked layers.
    fn notes(&self) -> Vec<String> {
        let names = |wanted: &dyn Fn(&Layer) -> bool| {
            let names: Vec<_> = self
                .layers
                .iter()
                .filter(|layer| wanted(layer))
                .map(|layer| printable(&layer.name))
                .collect();
            match names.len() {
                0 => None,
                1..=4 => Some(names.join(", ")),
                count => Some(format!("{} and {} more", names[..3].join(", "), count - 3)),
            }
        };
        let mut notes = Vec::new();
        if let (Some(layers), Some(scale)) =
            (names(&|layer| layer.scale.is_some()), self.layers.iter().find_map(Layer::scale))
        {
            let widths: Vec<_> = scale.iter().copied().map(number).collect();
            notes.push(format!(
                "averaged ({layers}): curvature is the mean under a window of scale {}; the metric is not averaged",
                widths.join("×")
            ));
        }
        let fisher = || self.layers.iter().filter(|layer| layer.ambient != Ambient::Euclidean);
        for reading in BTreeSet::from_iter(fisher().map(Layer::reading)) {
            let layers =
                names(&|layer| layer.ambient != Ambient::Euclidean && layer.reading() == reading);
            notes.push(format!(
                "Fisher ({}): {}distance is the change of the predicted distribution",
                layers.unwrap_or_default(),
                reading.map_or(String::new(), |text| format!("read as {}; ", printable(text))),
            ));
        }
        if self.layers.iter().any(|layer| layer.area_interval.is_some()) {
            notes.push("brackets hold 95% intervals".into());
        }
        let misses_kinks = |layer: &Layer| {
            layer.kinked
                && layer.scale.is_none()
                && self.requested_scale.is_some()
                && layer.fields.contains_key(&Field::Curvature)
        };
        if let Some(layers) = names(&misses_kinks) {
            notes.push(format!("pointwise ({layers}): the curvature in the kinks is not included"));
        }
        for status in &Status::ALL[1..] {
            if let Some(layers) = names(&|layer| layer.share(*status) > 0.0) {
                notes.push(format!("{} ({layers}): {}", status.name(), status.explanation()));
            }
        }
        notes
    }
}

impl Layer {
    /// What a table says of its grid.
    pub(crate) fn verdict(&self) -> Option<String> {
        self.resolution.as_ref().map(|grid| match grid.advice() {
            Some(advice) if !grid.out_of_reach => format!("too coarse: {advice}"),
            advice => advice.unwrap_or("resolved".into()),
        })
    }
}

pub(crate) fn percent(share: f64) -> String {
    match 100.0 * share {
        0.0 => "0%".into(),
        ..0.1 => "<0.1%".into(),
        100.0 => "100%".into(),
        percent => format!("{:.1}%", percent.min(99.9)),
    }
}

fn within(value: f64, interval: Option<(f64, f64)>) -> String {
    let ends = |(low, high)| format!(" ({} to {})", number(low), number(high));
    number(value) + &interval.map_or(String::new(), ends)
}

/// Four significant digits, or two with an exponent.
pub(crate) fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        // The factor keeps 0.99999 from getting a digit more than 1 has.
        size @ 1e-3..1e5 => {
            format!("{value:.*}", (3.0 - (size * 1.00005).log10().floor()).max(0.0) as usize)
        }
        _ => format!("{value:.1e}"),
    }
}
