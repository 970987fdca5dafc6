//! Names for the inputs that a manifold was made from.

use super::{Embedding, Manifold, ManifoldInfo};
use crate::{Error, Result, ensure};

impl Manifold {
    /// Names the corners of a span or a simplex, or the knots of a spline with one coordinate.
    pub fn labelled(mut self, labels: Vec<String>) -> Result<Self> {
        let (k, count) = (self.dimension(), labels.len());
        if let Embedding::Spline { .. } = self.embedding {
            ensure!(
                k == 1,
                "a spline with {k} coordinates has one list of labels",
                "give a list for each coordinate that has any, by its name"
            );
            let name = self.coordinates[0].name.clone();
            return self.labelled_along(&name, labels);
        }
        ensure!(
            matches!(self.embedding, Embedding::Span { .. } | Embedding::Simplex { .. }),
            "this manifold has no corners or knots to label",
            "labels go with a span, a simplex or a spline"
        );
        let corners = k + 1;
        ensure!(count == corners, "{corners} inputs have {count} labels", "give one for each");
        let ends = |label: &String| vec![(0.0, labels[0].clone()), (1.0, label.clone())];
        self.info.labels = labels[1..].iter().map(ends).collect();
        Ok(self)
    }

    /// Names the knots of a spline along one of its coordinates.
    pub fn labelled_along(mut self, coordinate: &str, labels: Vec<String>) -> Result<Self> {
        let Embedding::Spline { knots } = &self.embedding else {
            let help = "give one list, with a label for each input";
            return Err(Error::invalid("only a spline has labels by coordinate", help));
        };
        let names = self.coordinates.iter().map(|coordinate| &coordinate.name);
        let axis = (names.clone().position(|name| name == coordinate))
            .ok_or_else(|| Error::unknown("the manifold", "coordinate", coordinate, names))?;
        let (count, given, range) = (knots.shape()[axis], labels.len(), &self.coordinates[axis]);
        ensure!(
            given == count,
            "the {count} knots along {coordinate:?} have {given} labels",
            "give one for each"
        );
        let gaps = (count - usize::from(!range.periodic)) as f64;
        let places =
            (0..count).map(|n| (range.low + range.length() * (n as f64 / gaps)).min(range.high));
        let ticks = places.zip(labels).collect();
        self.info.labels.resize(self.coordinates.len(), Vec::new());
        self.info.labels[axis] = ticks;
        Ok(self)
    }
}

impl ManifoldInfo {
    /// The labels along one coordinate, each with its place.
    pub fn labels_along(&self, axis: usize) -> &[(f64, String)] {
        self.labels.get(axis).map_or(&[], Vec::as_slice)
    }
}
