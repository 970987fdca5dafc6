//! Terms of the loss that depend on the metric of a hidden layer.

use std::fmt;

use pullback_cpu::reverse::MAX_TANGENTS;
use pullback_geometry::{Error, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::recipe::check_size;
use crate::{Recipe, Target, Task};

/// A weight times the mean, over the whole manifold, of a function of a hidden layer's metric g.
///
/// ```
/// use pullback_train::{Penalty, Recipe};
///
/// let penalty = vec![Penalty::stretch(0.01), Penalty::orthogonal(0.1).on("hidden0")];
/// let recipe = Recipe { hidden: vec![32, 32], penalty, ..Recipe::default() };
/// assert_eq!(recipe.penalty[1].to_string(), "orthogonal(0.1, hidden0)");
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a kind and a weight")]
pub struct Penalty {
    /// The function of the metric.
    pub kind: PenaltyKind,
    /// Its factor in the loss.
    pub weight: f64,
    /// The layer, such as `hidden0`. The default is the last hidden one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layer: Option<String>,
    /// What a [`Match`](PenaltyKind::Match) is to match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    /// The target's layer. The default is a result's only layer, or else the one of the same name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_layer: Option<String>,
}

/// A function of the metric. ‖·‖ is the Frobenius norm, in the manifold's coordinates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PenaltyKind {
    /// tr g
    Stretch,
    /// ‖g − I‖²
    Isometry,
    /// The squared cosine between each pair of coordinates: gᵢⱼ² / (gᵢᵢ + ε)(gⱼⱼ + ε) summed over i < j, with
    /// ε = 0.001. Unlike gᵢⱼ², it is not met by shrinking the layer.
    Orthogonal,
    /// ‖g − g*‖², for the metric g* of a target.
    Match,
}

impl Penalty {
    /// A penalty on the last hidden layer, with no target.
    pub fn new(kind: PenaltyKind, weight: f64) -> Self {
        Self { kind, weight, layer: None, target: None, target_layer: None }
    }

    /// Keeps the layer from stretching the manifold.
    pub fn stretch(weight: f64) -> Self {
        Self::new(PenaltyKind::Stretch, weight)
    }

    /// Makes the layer keep lengths and angles as they are in the coordinates.
    pub fn isometry(weight: f64) -> Self {
        Self::new(PenaltyKind::Isometry, weight)
    }

    /// Makes the layer represent the coordinates at right angles.
    pub fn orthogonal(weight: f64) -> Self {
        Self::new(PenaltyKind::Orthogonal, weight)
    }

    /// Gives the layer the metric of another network, or of a measured result.
    pub fn matching(weight: f64, target: impl Into<Target>) -> Self {
        Self { target: Some(target.into()), ..Self::new(PenaltyKind::Match, weight) }
    }

    /// The same on another hidden layer.
    pub fn on(self, layer: impl Into<String>) -> Self {
        Self { layer: Some(layer.into()), ..self }
    }

    /// The position of its layer among the hidden ones.
    pub(crate) fn position(&self, recipe: &Recipe) -> Result<usize> {
        let depth = recipe.hidden.len();
        ensure!(depth > 0, "{self} needs a hidden layer, and there is none", "give a hidden width");
        let names = || (0..depth).map(hidden_name);
        let Some(layer) = &self.layer else { return Ok(depth - 1) };
        let unknown = || Error::unknown("the network", "hidden layer", layer, names());
        names().position(|name| name == *layer).ok_or_else(unknown)
    }

    pub(crate) fn check(&self, task: &Task, recipe: &Recipe) -> Result<()> {
        check_size("the weight of a penalty", self.weight)?;
        self.position(recipe)?;
        let k = task.dimension();
        ensure!(
            k <= MAX_TANGENTS,
            "a penalty takes up to {MAX_TANGENTS} coordinates, and the task's points have {k}",
            "give the points as coordinates on a manifold"
        );
        ensure!(
            self.kind != PenaltyKind::Orthogonal || k > 1,
            "{self} needs two coordinates or more, and the task has one",
            "leave it out"
        );
        if self.kind == PenaltyKind::Match {
            ensure!(
                self.target.is_some(),
                "{self} has no target",
                "give a model or a measured result as its target"
            );
        } else {
            ensure!(
                self.target.is_none() && self.target_layer.is_none(),
                "{self} takes no target",
                "leave the target out, or use the kind \"match\""
            );
        }
        Ok(())
    }
}

pub(crate) fn hidden_name(position: usize) -> String {
    format!("hidden{position}")
}

impl fmt::Display for Penalty {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = ["stretch", "isometry", "orthogonal", "match"][self.kind as usize];
        write!(formatter, "{name}({}", self.weight)?;
        let target = self.target.as_ref().map(Target::name);
        for detail in [self.layer.as_deref(), target, self.target_layer.as_deref()] {
            detail.map_or(Ok(()), |detail| write!(formatter, ", {detail}"))?;
        }
        formatter.write_str(")")
    }
}
