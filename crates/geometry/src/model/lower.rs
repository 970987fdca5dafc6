//! From layers' names to a graph.

use std::collections::HashSet;

use pullback_graph::{Graph, Network, Op, Precision, Tensor};
use pullback_onnx::{Selection, is_plain_reshape};

use super::settle::settled;
use super::{Model, Source};
use crate::{Error, Result, ensure};

/// Networks with up to this many multiply-adds for one input run in float64 by default.
const SMALL_NETWORK: f64 = 1e7;

impl Model {
    /// The graph of some layers for one input of a given shape. They come in network order.
    pub fn lower(&self, input_shape: &[usize], layers: &[String]) -> Result<Network> {
        Ok(self.lower_in_parts(input_shape, layers)?.0)
    }

    /// The same for a caller who will change the named weights, so that nothing is run ahead.
    pub fn lower_live(&self, input_shape: &[usize], layers: &[String]) -> Result<Network> {
        Ok(self.lowered(input_shape, layers, true)?.0)
    }

    /// [`lower`](Self::lower), with the place from which on the layers are parts of the last one.
    pub(crate) fn lower_in_parts(
        &self,
        input_shape: &[usize],
        names: &[String],
    ) -> Result<(Network, usize)> {
        self.lowered(input_shape, names, false)
    }

    fn lowered(
        &self,
        input_shape: &[usize],
        names: &[String],
        is_live: bool,
    ) -> Result<(Network, usize)> {
        let (selections, bases) = self.selections(names)?;
        let Network { mut graph, layers: bases } = match &self.source {
            Source::Onnx(model) if model.has_fixed_inputs() && !is_live => {
                settled(model.lower(input_shape, &bases)?)?
            }
            Source::Onnx(model) => model.lower(input_shape, &bases)?,
            Source::Network(network) => whole_layers(network, input_shape, &bases)?,
        };

        let (mut layers, mut last, mut seen) = (Vec::new(), 0, HashSet::new());
        for (base, node) in &bases {
            last = layers.len();
            for selection in selections.iter().filter(|selection| selection.base == *base) {
                let parts = selection.apply(&mut graph, *node)?;
                layers.extend(parts.into_iter().filter(|(name, _)| seen.insert(name.clone())));
            }
        }
        Ok((Network { graph, layers }, last))
    }

    /// What some names and patterns stand for, and the layers that those are parts of.
    pub(super) fn selections(&self, names: &[String]) -> Result<(Vec<Selection>, Vec<String>)> {
        let known = match &self.source {
            Source::Onnx(model) => model.layer_names(),
            Source::Network(network) => network.layers.iter().map(|x| x.0.clone()).collect(),
        };
        let (selections, mut seen) = (Selection::all(names, &known)?, HashSet::new());
        let bases = selections.iter().map(|selection| selection.base.clone());
        let bases = bases.filter(|base| seen.insert(base.clone())).collect();
        Ok((selections, bases))
    }
}

fn whole_layers(network: &Network, input_shape: &[usize], names: &[String]) -> Result<Network> {
    let expected = network.graph.shape(Graph::INPUT);
    ensure!(
        is_plain_reshape(input_shape, expected),
        "the model takes inputs of shape {expected:?}, and was given {input_shape:?}",
        "use a manifold or a batch whose inputs have the model's shape"
    );
    let mut layers = Vec::new();
    for name in names {
        let named = network.layers.iter().position(|layer| layer.0 == *name);
        let position = named.or((name == "output").then_some(network.layers.len() - 1));
        let unknown = || {
            Error::unknown("the model", "layer", name, network.layers.iter().map(|layer| &layer.0))
        };
        layers.push((position.ok_or_else(unknown)?, name));
    }
    layers.sort_by_key(|layer| layer.0);
    let layers =
        layers.into_iter().map(|(position, name)| (name.clone(), network.layers[position].1));
    Ok(Network { graph: network.graph.clone(), layers: layers.collect() })
}

/// float64 for small networks, whatever their weights; for large ones, the type of the weights.
pub(crate) fn default_precision(network: &Network) -> Precision {
    let layers: Vec<_> = network.layers.iter().map(|layer| layer.1).collect();
    if network.graph.multiply_adds(&layers) <= SMALL_NETWORK {
        return Precision::Float64;
    }
    // The importer makes float64 scalars and masks of its own, so only products' weights count.
    let products =
        network.graph.nodes().filter(|(_, node)| matches!(node.op, Op::MatMul | Op::Conv(_)));
    let operands = products.flat_map(|(_, node)| &node.operands).copied();
    let weights: Vec<_> = operands.filter(|&id| !network.graph[id].varies).collect();
    let tensors = network.graph.ancestors(&weights).into_iter().filter_map(|id| {
        match &network.graph[id].op {
            Op::Constant(tensor) => Some(tensor),
            _ => None,
        }
    });
    tensors.max_by_key(|tensor| tensor.len()).map_or(Precision::Float64, Tensor::precision)
}
