//! The same layers at several smoothings.

use std::borrow::Borrow;
use std::fmt::{Display, Formatter};

use crate::result::{number, percent};
use crate::text::columns;
use crate::{Geometry, Layer, Result, ensure};

/// Results that differ in their smoothing alone. It displays as a table of their sizes.
#[derive(Debug, Clone)]
pub struct Scales<G = Geometry>(Vec<G>);

impl<G: Borrow<Geometry>> Scales<G> {
    /// From results that have been measured already.
    pub fn new(results: Vec<G>) -> Result<Self> {
        ensure!(!results.is_empty(), "there are no smoothings", "give one or more");
        let first = results[0].borrow();
        for (n, result) in results.iter().map(G::borrow).enumerate() {
            ensure!(
                result.smoothing.is_some()
                    && result.manifold.coordinates == first.manifold.coordinates
                    && result
                        .layers
                        .iter()
                        .map(Layer::name)
                        .eq(first.layers.iter().map(Layer::name)),
                "result {n} has no smoothing, or other coordinates or layers than result 0",
                "measure all alike, each with a smoothing"
            );
        }
        Ok(Self(results))
    }

    /// The result at each smoothing.
    pub fn results(&self) -> &[G] {
        &self.0
    }

    /// The result at each smoothing.
    pub fn into_results(self) -> Vec<G> {
        self.0
    }
}

impl<G: Borrow<Geometry>> Display for Scales<G> {
    fn fmt(&self, out: &mut Formatter) -> std::fmt::Result {
        let first = self.0[0].borrow();
        writeln!(out, "{}\n", first.subject())?;
        let header =
            ["layer", "smoothing", first.manifold.name_of_size(), "error", "marked", "grid"];
        let mut rows = vec![header.map(String::from)];
        for position in 0..first.layers.len() {
            for (n, result) in self.0.iter().map(G::borrow).enumerate() {
                let layer = &result.layers[position];
                let summary = result.summary(layer);
                rows.push([
                    if n == 0 { layer.name.clone() } else { String::new() },
                    result.smoothing_in_words().unwrap_or_default(),
                    summary.area.map_or("–".into(), number),
                    summary.metric_error.map_or("–".into(), percent),
                    percent(summary.marked),
                    layer.verdict().unwrap_or_default(),
                ]);
            }
        }
        writeln!(out, "{}", columns(&rows, |column| (1..5).contains(&column)))
    }
}
