//! The operators, one family to a file, each written with the graph's primitives.

mod activation;
mod arithmetic;
mod attention;
mod call;
mod convolution;
mod indexing;
mod linear;
mod logic;
mod normalisation;
mod padding;
mod pooling;
mod ranking;
mod recurrent;
mod reduction;
mod resize;
mod scatter;
mod shape;
mod spectral;
mod window;

use pullback_graph::Function;

pub(crate) use self::call::{Call, Value};
use crate::Result;
use crate::builder::{Builder, Id};

/// How an operator is lowered.
#[derive(Clone, Copy)]
pub(crate) enum Operator {
    /// A function of each element of the one input.
    Map(Function),
    /// To one tensor.
    One(fn(&Call, &mut Builder) -> Result<Id>),
    /// To a tensor for each output.
    Many(fn(&Call, &mut Builder) -> Result<Vec<Id>>),
    /// To one sequence of tensors.
    Sequence(fn(&Call, &mut Builder) -> Result<Vec<Id>>),
}

pub(crate) fn find(name: &str) -> Option<Operator> {
    let families = [
        activation::find,
        arithmetic::find,
        attention::find,
        convolution::find,
        indexing::find,
        linear::find,
        logic::find,
        normalisation::find,
        padding::find,
        pooling::find,
        ranking::find,
        recurrent::find,
        reduction::find,
        resize::find,
        scatter::find,
        shape::find,
        spectral::find,
    ];
    families.into_iter().find_map(|find| find(name))
}

impl Operator {
    pub fn apply(self, call: &Call, b: &mut Builder) -> Result<Vec<Value>> {
        let results = match self {
            Self::Map(function) => vec![Value::Tensor(b.map(function, call.input(0)?)?)],
            Self::One(lower) => vec![Value::Tensor(lower(call, b)?)],
            Self::Many(lower) => lower(call, b)?.into_iter().map(Value::Tensor).collect(),
            Self::Sequence(lower) => vec![Value::Sequence(lower(call, b)?.into())],
        };
        call.check_all_read()?;
        Ok(results)
    }
}
