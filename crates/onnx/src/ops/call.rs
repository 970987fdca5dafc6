//! One use of an operator: its inputs and its attributes.

use std::cell::RefCell;

use pullback_graph::Tensor;

use crate::Result;
use crate::builder::{Builder, Id};
use crate::data::{Kind, decode};
use crate::error::{ensure, refusal};
use crate::external::DataFiles;
use crate::program::{Program, Step};
use crate::proto::{AttributeProto, AttributeType, DataType};

/// What flows between nodes.
#[derive(Debug, Clone)]
pub(crate) enum Value {
    Tensor(Id),
    Sequence(std::rc::Rc<[Id]>),
}

pub(crate) struct Call<'a> {
    program: &'a Program,
    step: &'a Step,
    inputs: Vec<Option<Value>>,
    /// The attributes that the operator has taken into account.
    read: RefCell<Vec<&'static str>>,
}

impl<'a> Call<'a> {
    pub fn new(program: &'a Program, step: &'a Step, inputs: Vec<Option<Value>>) -> Self {
        Self { program, step, inputs, read: RefCell::default() }
    }

    pub fn opset(&self) -> i64 {
        self.program.opset
    }

    pub fn output_count(&self) -> usize {
        self.step.outputs.len()
    }

    /// The type of the first output.
    pub fn data_type(&self) -> Option<DataType> {
        let slot = self.step.outputs.first().copied().flatten();
        slot.map_or(Some(DataType::Float), |slot| self.program.slots[slot].data_type)
    }

    pub fn input_type(&self, index: usize) -> Option<DataType> {
        self.program.slots[(*self.step.inputs.get(index)?)?].data_type
    }

    pub fn kind(&self) -> Kind {
        Kind::of(self.data_type())
    }

    pub fn input_kind(&self, index: usize) -> Kind {
        Kind::of(self.input_type(index))
    }

    pub fn optional(&self, index: usize) -> Result<Option<Id>> {
        match self.inputs.get(index) {
            Some(Some(Value::Tensor(x))) => Ok(Some(*x)),
            Some(Some(Value::Sequence(_))) => Err(refusal!("input {index} must be a tensor")),
            _ => Ok(None),
        }
    }

    pub fn input(&self, index: usize) -> Result<Id> {
        self.optional(index)?.ok_or_else(|| refusal!("input {index} is missing"))
    }

    /// All inputs, of which there is at least one.
    pub fn inputs(&self) -> Result<Vec<Id>> {
        (0..self.inputs.len().max(1)).map(|index| self.input(index)).collect()
    }

    /// The inputs from some place on, whether tensors or sequences.
    pub fn values_from(&self, first: usize) -> Result<Vec<Value>> {
        let values = self.inputs.iter().skip(first).cloned().collect::<Option<_>>();
        values.ok_or_else(|| refusal!("an input is missing"))
    }

    pub fn sequence(&self, index: usize) -> Result<&[Id]> {
        match self.inputs.get(index) {
            Some(Some(Value::Sequence(parts))) => Ok(parts),
            _ => Err(refusal!("input {index} must be a sequence")),
        }
    }

    /// The elements of an optional constant input.
    pub fn integers(&self, b: &mut Builder, index: usize) -> Result<Option<Vec<i64>>> {
        self.optional(index)?.map(|x| b.integers(x)).transpose()
    }

    /// A list that was an attribute in older opsets, and is an input in newer ones.
    pub fn list(
        &self,
        b: &mut Builder,
        name: &'static str,
        index: usize,
    ) -> Result<Option<Vec<i64>>> {
        Ok(self.integers(b, index)?.or(self.ints(name)?))
    }

    fn attribute(&self, name: &'static str, of: AttributeType) -> Result<Option<&AttributeProto>> {
        self.accept(&[name]);
        let found = self.step.node.attribute.iter().find(|attribute| attribute.name == name);
        let fits = found.is_none_or(|attribute| attribute.r#type == i32::from(of));
        ensure!(fits, "the attribute {name:?} must be of type {of:?}");
        Ok(found)
    }

    /// Accepts attributes that cannot change the result.
    pub fn accept(&self, names: &[&'static str]) {
        self.read.borrow_mut().extend(names);
    }

    /// Refuses any attribute that the operator did not take into account.
    pub fn check_all_read(&self) -> Result<()> {
        for AttributeProto { name, .. } in &self.step.node.attribute {
            ensure!(
                self.read.borrow().contains(&&**name),
                "the attribute {name:?} is not supported"
            );
        }
        Ok(())
    }

    pub fn optional_int(&self, name: &'static str) -> Result<Option<i64>> {
        Ok(self.attribute(name, AttributeType::Int)?.map(|attribute| attribute.i))
    }

    pub fn int(&self, name: &'static str, default: i64) -> Result<i64> {
        Ok(self.optional_int(name)?.unwrap_or(default))
    }

    pub fn required_int(&self, name: &'static str) -> Result<i64> {
        self.optional_int(name)?.ok_or_else(|| refusal!("the attribute {name:?} is missing"))
    }

    /// A required attribute that counts something.
    pub fn count(&self, name: &'static str) -> Result<usize> {
        let count = self.required_int(name)?;
        ensure!(count > 0, "the attribute {name:?} must be positive");
        length(count)
    }

    pub fn flag(&self, name: &'static str, default: bool) -> Result<bool> {
        Ok(self.int(name, default.into())? != 0)
    }

    pub fn ints(&self, name: &'static str) -> Result<Option<Vec<i64>>> {
        Ok(self.attribute(name, AttributeType::Ints)?.map(|attribute| attribute.ints.clone()))
    }

    pub fn optional_float(&self, name: &'static str) -> Result<Option<f64>> {
        Ok(self.attribute(name, AttributeType::Float)?.map(|attribute| widen(attribute.f)))
    }

    pub fn float(&self, name: &'static str, default: f64) -> Result<f64> {
        Ok(self.optional_float(name)?.unwrap_or(default))
    }

    pub fn floats(&self, name: &'static str) -> Result<Option<Vec<f64>>> {
        let found = self.attribute(name, AttributeType::Floats)?;
        Ok(found.map(|attribute| attribute.floats.iter().map(|&value| value.into()).collect()))
    }

    pub fn text(&self, name: &'static str, default: &str) -> Result<String> {
        let found = self.attribute(name, AttributeType::String)?;
        Ok(found.map_or(default.into(), |attribute| String::from_utf8_lossy(&attribute.s).into()))
    }

    pub fn texts(&self, name: &'static str) -> Result<Option<Vec<String>>> {
        let found = self.attribute(name, AttributeType::Strings)?;
        Ok(found.map(|a| a.strings.iter().map(|s| String::from_utf8_lossy(s).into()).collect()))
    }

    /// The meaning of an attribute that names one of some modes. The first is the default.
    pub fn mode<T: Copy>(&self, name: &'static str, modes: &[(&str, T)]) -> Result<T> {
        let text = self.text(name, modes[0].0)?;
        let found = modes.iter().find(|mode| mode.0 == text).map(|mode| mode.1);
        found.ok_or_else(|| refusal!("the {name} {text:?} is not supported"))
    }

    pub fn tensor(&self, name: &'static str) -> Result<Option<Tensor>> {
        let found = self.attribute(name, AttributeType::Tensor)?;
        found
            .and_then(|attribute| attribute.t.as_ref())
            .map(|t| decode(t, &mut DataFiles::default()))
            .transpose()
    }
}

/// An attribute holds single precision only. Its shortest decimal form is what the author wrote,
/// so an ε of 1e-5 comes back exactly in a float64 model.
fn widen(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(value.into())
}

/// A number that must be a length, and small enough that sums and products of two cannot overflow.
pub(super) fn length(value: i64) -> Result<usize> {
    ensure!((0..=1 << 31).contains(&value), "{value} is not a possible length");
    Ok(value as usize)
}

pub(super) fn lengths(values: &[i64]) -> Result<Vec<usize>> {
    values.iter().map(|&value| length(value)).collect()
}

/// An index into `len` positions, which may be counted from the end.
pub(super) fn position(index: i64, len: usize) -> Result<usize> {
    let len = len as i64;
    ensure!((-len..len).contains(&index), "index {index} is past a length of {len}");
    Ok(index.rem_euclid(len) as usize)
}

/// Distinct axes of a tensor of some rank, which may be counted from the end.
pub(super) fn distinct_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut found = Vec::new();
    for &axis in axes {
        let axis = position(axis, rank).map_err(|_| refusal!("{rank} axes have no axis {axis}"))?;
        ensure!(!found.contains(&axis), "axis {axis} is given twice");
        found.push(axis);
    }
    Ok(found)
}
