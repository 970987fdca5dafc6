//! The metric of the space that a layer lives in.
//!
//! p ↦ 2√p takes distributions with the Fisher metric isometrically onto a sphere, so appending it
//! to the graph gives the Fisher geometry, curvature included, with no change to the engine.

use pullback_jet::{Function, Graph, NodeId, Op};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// How distance is measured in the last layer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ambient {
    /// As the length of a change of its units.
    #[default]
    Euclidean,
    /// As a change of prediction. The layer holds logits: of a softmax along its last axis, or of
    /// a sigmoid if that has one unit. The result of a softmax or a sigmoid is recognised as such.
    Fisher,
    /// The same for independent labels, each with its own sigmoid.
    FisherSigmoid,
}

impl Ambient {
    const ALL: [Self; 3] = [Self::Euclidean, Self::Fisher, Self::FisherSigmoid];

    /// Its name in Python and in the command.
    pub fn name(self) -> &'static str {
        ["euclidean", "fisher", "fisher-sigmoid"][self as usize]
    }

    /// The embedding of a layer of logits.
    pub(super) fn of_logits(self, graph: &mut Graph, logits: NodeId) -> Result<NodeId> {
        match (self, graph.shape(logits)) {
            (Self::Euclidean, _) => Ok(logits),
            (Self::FisherSigmoid, _) | (_, [] | [.., 1]) => bernoulli(graph, logits),
            (Self::Fisher, shape) => {
                let log_probabilities = graph.log_softmax(logits, shape.len() - 1)?;
                twice_the_root(graph, log_probabilities)
            }
        }
    }
}

impl std::str::FromStr for Ambient {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL
            .into_iter()
            .find(|ambient| ambient.name() == name.to_lowercase().replace('_', "-"));
        known.ok_or_else(|| {
            Error::unknown("Pullback", "ambient metric", name, Self::ALL.map(Self::name))
        })
    }
}

/// The embedding of a layer that holds probabilities, if it does. It is made from their logits,
/// which keep the digits that p loses near 0 and 1.
pub(super) fn of_probabilities(graph: &mut Graph, layer: NodeId) -> Result<Option<NodeId>> {
    let made_by = |mut id: NodeId| {
        while graph[id].op == Op::Reshape {
            id = graph[id].operands[0];
        }
        (id, &graph[id].op, &graph[id].operands[..])
    };
    let argument_of = |function, id| match made_by(id) {
        (_, Op::Map(found), &[argument]) if *found == function => Some(argument),
        _ => None,
    };
    let shape = graph.shape(layer).to_vec();
    if let Some(logits) = argument_of(Function::Sigmoid, layer) {
        let logits = graph.reshape(logits, &shape)?;
        return bernoulli(graph, logits).map(Some);
    }
    match made_by(layer) {
        // [1 − p, p], as scikit-learn writes a binary classifier.
        (_, Op::Concat { .. }, &[complement, p]) => {
            let is_complement = matches!(made_by(complement), (_, Op::Combine(c), &[_, x]) if c == &[1.0, -1.0] && made_by(x).0 == made_by(p).0);
            let Some(logits) = argument_of(Function::Sigmoid, p).filter(|_| is_complement) else {
                return Ok(None);
            };
            let embedded = bernoulli(graph, logits)?;
            Ok(Some(graph.reshape(embedded, &shape)?))
        }
        // eˣ / Σeˣ
        (_, Op::Mul, &[powers, share]) => {
            let (Some(x), Some(total)) =
                (argument_of(Function::Exp, powers), argument_of(Function::Reciprocal, share))
            else {
                return Ok(None);
            };
            if !matches!(made_by(total), (_, Op::Mix { .. }, &[terms]) if made_by(terms).0 == made_by(powers).0)
            {
                return Ok(None);
            }
            let [x_shape, total_shape] = [powers, share].map(|id| graph.shape(id).to_vec());
            let (x, total) = (graph.reshape(x, &x_shape)?, graph.reshape(total, &total_shape)?);
            let log_total = graph.map(Function::Log, total)?;
            let log_probabilities = graph.sub(x, log_total)?;
            let embedded = twice_the_root(graph, log_probabilities)?;
            Ok(Some(graph.reshape(embedded, &shape)?))
        }
        _ => Ok(None),
    }
}

/// 2√(1 − p) and 2√p for p = sigmoid x, along a new last axis. log p = −softplus(−x).
fn bernoulli(graph: &mut Graph, logits: NodeId) -> Result<NodeId> {
    let shape = [graph.shape(logits), &[1]].concat();
    let x = graph.reshape(logits, &shape)?;
    let both = [x, graph.scale(x, -1.0)?];
    let both = graph.concat(&both, shape.len() - 1)?;
    let surprise = graph.map(Function::Softplus, both)?;
    let log_probabilities = graph.scale(surprise, -1.0)?;
    twice_the_root(graph, log_probabilities)
}

/// 2√p from log p.
fn twice_the_root(graph: &mut Graph, log_probabilities: NodeId) -> Result<NodeId> {
    let half = graph.scale(log_probabilities, 0.5)?;
    let root = graph.map(Function::Exp, half)?;
    Ok(graph.scale(root, 2.0)?)
}
