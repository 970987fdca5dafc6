//! What a network is asked to learn.

mod formula;
mod manifolds;
mod rule;

use std::sync::Arc;

use formula::{MAX_BITS, TruthTable};
pub use manifolds::product_manifold;
use ndarray::{Array1, ArrayView1, ArrayView2};
use pullback_geometry::{Coordinate, Error, Manifold, Result, ensure};
use pullback_graph::{Graph, NodeId};
pub(crate) use rule::{Bit, Rule, pattern};

use crate::random::low_discrepancy;

/// The points on which the accuracy of a gate or a formula is measured.
const TEST_POINTS: usize = 20_000;
/// The largest share of a manifold that may be held out, since training draws by rejection.
const MOST_HELD_OUT: f64 = 0.99;
const MAX_CLASSES: usize = 4096;

/// A labelling of a manifold, or of some points. Clones share the data.
#[derive(Debug, Clone)]
pub struct Task {
    name: String,
    manifold: Option<Manifold>,
    pub(crate) labelling: Labelling,
}

#[derive(Debug, Clone)]
pub(crate) enum Labelling {
    Rule(Rule),
    Data { examples: Arc<Examples>, classes: usize },
}

/// Points, one after another, and the class of each.
#[derive(Debug, Default)]
pub(crate) struct Examples {
    pub points: Vec<f64>,
    pub labels: Vec<u16>,
    /// For the target of a penalty, the k × k metric at each point. Else it is empty.
    pub metrics: Vec<f64>,
}

impl Task {
    /// A gate of one bit from each coordinate: and, or, xor, nand, nor, xnor or majority.
    ///
    /// A bit is on over the first half of a circle, and over the upper half of an interval.
    pub fn gate(name: &str, manifold: &Manifold) -> Result<Self> {
        Self::boolean(name, manifold, || formula::gate(name, manifold.dimension() as u32))
    }

    /// A Boolean formula in the coordinates' names, such as `a and not (b xor c)`.
    pub fn formula(formula: &str, manifold: &Manifold) -> Result<Self> {
        let names: Vec<_> = manifold.coordinates.iter().map(|axis| axis.name.as_str()).collect();
        Self::boolean(formula, manifold, || formula::parse(formula, &names))
    }

    fn boolean(
        name: &str,
        manifold: &Manifold,
        table: impl FnOnce() -> Result<TruthTable>,
    ) -> Result<Self> {
        let k = manifold.dimension();
        ensure!(
            k <= MAX_BITS,
            "a gate or a formula takes up to {MAX_BITS} bits, and the manifold has {k} coordinates",
            "use fewer coordinates, or give your own points and labels"
        );
        let bits = manifold.coordinates.iter().map(|axis| Bit::new(axis, 0.0)).collect();
        let rule = Rule { bits, table: table()?, held_out: None };
        ensure!(
            (1..1 << k).any(|pattern| rule.target(pattern) != rule.target(0)),
            "{name:?} has the same value everywhere",
            "give a target that depends on a bit"
        );
        let labelling = Labelling::Rule(rule);
        Ok(Self { name: name.into(), manifold: Some(manifold.clone()), labelling })
    }

    /// Points, one to a row, with classes 0, 1, …. The points are coordinates on the manifold if
    /// there is one, and else the network's inputs.
    pub fn data(
        points: ArrayView2<f64>,
        labels: ArrayView1<f64>,
        manifold: Option<&Manifold>,
    ) -> Result<Self> {
        let ((count, columns), given) = (points.dim(), labels.len());
        ensure!(
            count == given && !points.is_empty(),
            "there are {count} points of {columns} numbers, and {given} labels",
            "give one point to a row, and one label for each"
        );
        check_points(points, manifold.map_or(columns, |manifold| manifold.dimension()))?;
        for (row, &label) in labels.iter().enumerate() {
            ensure!(
                label.fract() == 0.0 && (0.0..MAX_CLASSES as f64).contains(&label),
                "point {row} has the label {label}",
                "number the classes 0, 1, …, with fewer than {MAX_CLASSES}"
            );
        }
        let labels: Vec<_> = labels.iter().map(|&label| label as u16).collect();
        ensure!(
            labels.iter().any(|&label| label != labels[0]),
            "all points have the same label",
            "give points of two classes or more"
        );
        let classes = labels.iter().max().map_or(0, |&last| usize::from(last) + 1);
        let examples = Arc::new(Examples {
            points: points.iter().copied().collect(),
            labels,
            metrics: Vec::new(),
        });
        let labelling = Labelling::Data { examples, classes };
        Ok(Self { name: "data".into(), manifold: manifold.cloned(), labelling })
    }

    /// Moves the boundaries by α: one number, or one for each coordinate. On a circle of angles a
    /// bit becomes sin(θ − α) ≥ 0, and on [−1, 1] it becomes x ≥ α.
    pub fn with_boundaries(mut self, alphas: &[f64]) -> Result<Self> {
        let mut rule = self.rule("moving the boundaries")?.clone();
        let (given, k) = (alphas.len(), rule.bits.len());
        ensure!(
            given == 1 || given == k,
            "there are {given} values of alpha, and the manifold has {k} coordinates",
            "give one number, or one for each coordinate"
        );
        for (bit, &alpha) in rule.bits.iter_mut().zip(alphas.iter().cycle()) {
            let (axis, name) = (&bit.coordinate, &bit.coordinate.name);
            ensure!(
                alpha.is_finite() && (axis.periodic || alpha.abs() < axis.length() / 2.0),
                "alpha = {alpha} puts the boundary of {name:?} outside its range",
                "give a finite shift, which on an interval counts from its middle"
            );
            *bit = Bit::new(axis, alpha);
        }
        self.labelling = Labelling::Rule(rule);
        Ok(self)
    }

    /// Keeps a box out of training: one range for all coordinates, or one for each.
    pub fn holding_out(mut self, ranges: &[[f64; 2]]) -> Result<Self> {
        let mut rule = self.rule("holding out a region")?.clone();
        let (given, k) = (ranges.len(), rule.bits.len());
        ensure!(
            given == 1 || given == k,
            "the held-out region has {given} ranges, and the manifold has {k} coordinates",
            "give one range, or one for each coordinate"
        );
        let (mut sides, mut share) = (Vec::new(), 1.0);
        for (Bit { coordinate: axis, .. }, &[low, high]) in
            rule.bits.iter().zip(ranges.iter().cycle())
        {
            let (name, start) = (&axis.name, axis.wrap(low).max(axis.low));
            let end = match axis.periodic {
                true => start + (high - low).min(axis.length()),
                false => high.min(axis.high),
            };
            ensure!(
                (high - low).is_finite() && start < end,
                "the held-out range [{low}, {high}] has no points of {name:?}",
                "give two finite ends, the lower one first, that overlap the coordinate's range"
            );
            share *= (end - start) / axis.length();
            sides.push(Coordinate::interval(name, start, end));
        }
        let percent = 100.0 * share;
        ensure!(
            share <= MOST_HELD_OUT,
            "the held-out region is {percent:.1}% of the manifold",
            "leave at least 1% to train on"
        );
        rule.held_out = Some(sides);
        self.labelling = Labelling::Rule(rule);
        Ok(self)
    }

    /// Places the manifold in `dimension` inputs by a random orthogonal map, which keeps its metric.
    pub fn embedded_in(mut self, dimension: usize, seed: u64) -> Result<Self> {
        let manifold = self.manifold.as_ref().ok_or_else(|| {
            Error::invalid("the task has no manifold to embed", "give the points' manifold")
        })?;
        self.manifold = Some(manifolds::rotated_into(manifold, dimension, seed)?);
        Ok(self)
    }

    /// The gate, the formula, or "data".
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The manifold to measure its networks on, with any orthogonal embedding.
    pub fn manifold(&self) -> Option<&Manifold> {
        self.manifold.as_ref()
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        match self.labelling {
            Labelling::Rule(_) => 2,
            Labelling::Data { classes, .. } => classes,
        }
    }

    /// The target of a gate or a formula at some points, one to a row.
    pub fn labels(&self, points: ArrayView2<f64>) -> Result<Array1<bool>> {
        let rule = self.rule("labelling new points")?;
        check_points(points, rule.bits.len())?;
        let examples = self.label(rule, points.iter().copied().collect());
        Ok(examples.labels.iter().map(|&label| label == 1).collect())
    }

    /// The rule, for an action that needs one.
    pub(crate) fn rule(&self, action: &str) -> Result<&Rule> {
        match &self.labelling {
            Labelling::Rule(rule) => Ok(rule),
            Labelling::Data { .. } => Err(Error::invalid(
                format!("{action} needs a gate or a formula, and this task is a set of points"),
                "make the task from a gate or a formula",
            )),
        }
    }

    /// The numbers in a point.
    pub fn dimension(&self) -> usize {
        match &self.labelling {
            Labelling::Rule(rule) => rule.bits.len(),
            Labelling::Data { examples, .. } => examples.points.len() / examples.labels.len(),
        }
    }

    /// The numbers in an input of the network.
    pub(crate) fn input_size(&self) -> usize {
        self.manifold
            .as_ref()
            .map_or(self.dimension(), |manifold| manifold.shape().iter().product())
    }

    /// Adds the embedding of a point to a graph.
    pub(crate) fn embed(&self, graph: &mut Graph, point: NodeId) -> Result<NodeId> {
        let Some((embedding, input)) = self.manifold.as_ref().map(Manifold::graph) else {
            return Ok(point);
        };
        Ok(graph.append(embedding, point, &[input])?[0])
    }

    /// Brings points back into the ranges of the periodic coordinates.
    pub(crate) fn wrap(&self, points: &mut [f64]) {
        if let Some(manifold) = &self.manifold {
            let axes = manifold.coordinates.iter().cycle();
            points.iter_mut().zip(axes).for_each(|(x, axis)| *x = axis.wrap(*x));
        }
    }

    fn label(&self, rule: &Rule, mut points: Vec<f64>) -> Examples {
        self.wrap(&mut points);
        let each = points.chunks_exact(rule.bits.len());
        let labels = each.map(|point| rule.target(rule.pattern(point)).into()).collect();
        Examples { points, labels, metrics: Vec::new() }
    }

    /// The points that accuracy is measured on, none of which is held out.
    pub(crate) fn test_examples(&self) -> Arc<Examples> {
        match &self.labelling {
            Labelling::Data { examples, .. } => examples.clone(),
            Labelling::Rule(rule) => {
                let axes: Vec<_> = rule.bits.iter().map(|bit| bit.coordinate.clone()).collect();
                let all = low_discrepancy(&axes, TEST_POINTS);
                let seen = all.chunks_exact(axes.len()).filter(|point| !rule.holds_out(point));
                Arc::new(self.label(rule, seen.flatten().copied().collect()))
            }
        }
    }

    /// Points that cover the held-out region, if there is one.
    pub(crate) fn held_out_examples(&self) -> Option<Examples> {
        let Labelling::Rule(rule) = &self.labelling else { return None };
        Some(self.label(rule, low_discrepancy(rule.held_out.as_ref()?, TEST_POINTS)))
    }
}

pub(crate) fn check_points(points: ArrayView2<f64>, k: usize) -> Result<()> {
    let columns = points.ncols();
    ensure!(
        columns == k,
        "the points have {columns} numbers each, and the manifold has {k} coordinates",
        "give an array of shape (points, {k})"
    );
    for ((row, _), value) in points.indexed_iter() {
        ensure!(value.is_finite(), "point {row} holds {value}", "give finite numbers");
    }
    Ok(())
}
