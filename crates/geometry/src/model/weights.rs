//! A model's weights: replacing them, and keeping them apart for a runner that has its own.

use pullback_graph::Tensor;

use super::Model;
use crate::Result;

impl Model {
    /// The model with new values for some weights, by the names of their ONNX initializers.
    pub fn with_weights(&self, new: impl IntoIterator<Item = (String, Tensor)>) -> Result<Self> {
        Ok(Self::from_onnx(&self.name, self.imported("weights")?.with_weights(new)?))
    }

    /// The model with some weights as [named](Tensor::name) tensors of its graphs, for a runner that
    /// puts other values in their place. Nothing in its [live](Self::lower_live) graphs then depends on their present values,
    /// except for the [frozen](Self::frozen_weights) ones.
    pub fn with_named_weights(&self, names: &[String]) -> Result<Self> {
        Ok(Self::from_onnx(&self.name, self.imported("weights")?.with_named_weights(names)?))
    }

    /// The weights whose values are built into the graph of some layers: the named ones that decide
    /// a shape, an index or an exponent, and all that hold whole numbers.
    pub fn frozen_weights(&self, input_shape: &[usize], layers: &[String]) -> Result<Vec<String>> {
        let (_, bases) = self.selections(layers)?;
        Ok(self.imported("weights")?.frozen_weights(input_shape, &bases)?)
    }
}
