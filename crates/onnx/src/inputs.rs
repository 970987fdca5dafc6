//! Which input varies, where its batch axis is, and the values of the others.

use std::collections::{BTreeMap, HashMap};

use pullback_jet::Tensor;

use crate::builder::{Builder, Id};
use crate::data::{Kind, decode, encode};
use crate::error::ensure;
use crate::external::DataFiles;
use crate::program::{Port, Program, SlotId, Source, tensor_type};
use crate::proto::{Dimension, ModelProto, StringStringEntryProto, entry};
use crate::{Error, Result};

// The names under which `store` keeps the choices in a model.
const VARIED: &str = "pullback.varied";
const UNBATCHED: &str = "pullback.unbatched";
const LAYERS: &str = "pullback.layers";
const FIXED: &str = "pullback.fixed.";

/// The user's choices.
#[derive(Debug, Clone)]
pub(crate) struct Inputs {
    pub varied: Option<String>,
    pub fixed: BTreeMap<String, Tensor>,
    pub unbatched: bool,
    /// The list of layers, in a file that declares its own.
    pub layers: Option<String>,
}

/// A graph that holds only the inputs.
pub(crate) struct Start {
    pub builder: Builder,
    pub terms: Vec<(SlotId, Id)>,
    /// Whether the varied input has a batch axis, which layers then lose.
    pub batched: bool,
}

impl Inputs {
    pub fn store(&self, model: &mut ModelProto) {
        let settings = [
            (VARIED, self.varied.clone()),
            (UNBATCHED, self.unbatched.then(String::new)),
            (LAYERS, self.layers.clone()),
        ];
        model.metadata_props.extend(settings.into_iter().filter_map(|(key, value)| {
            Some(StringStringEntryProto { key: key.into(), value: value? })
        }));
        let constants = &mut model.graph.get_or_insert_default().initializer;
        for (name, value) in &self.fixed {
            constants.push(encode(&format!("{FIXED}{name}"), value, None));
        }
    }

    /// Takes out of a model what [`store`](Self::store) put in.
    pub fn restore(model: &mut ModelProto) -> Result<Self> {
        let mut fixed = BTreeMap::new();
        if let Some(graph) = &mut model.graph {
            for proto in graph.initializer.extract_if(.., |proto| proto.name.starts_with(FIXED)) {
                fixed.insert(
                    proto.name[FIXED.len()..].into(),
                    decode(&proto, &mut DataFiles::default())?,
                );
            }
        }
        let setting = |key| entry(&model.metadata_props, key).map(String::from);
        Ok(Self {
            varied: setting(VARIED),
            fixed,
            unbatched: setting(UNBATCHED).is_some(),
            layers: setting(LAYERS),
        })
    }

    /// Checks that each name is an input, and that each value is of its input's kind.
    pub fn check(&self, program: &Program) -> Result<()> {
        for (name, value) in &self.fixed {
            ensure!(self.varied.as_ref() != Some(name), "{name:?} cannot both vary and be fixed");
            let mut values = (0..value.len()).map(|index| value.get(index));
            let fits = match program.slots[port(program, name)?.slot].kind() {
                Kind::Integer => values.all(|value| value.fract() == 0.0),
                Kind::Boolean => values.all(|value| value == 0.0 || value == 1.0),
                Kind::Real | Kind::Other => true,
            };
            ensure!(fits, "the input {name:?} takes whole numbers, or 0 and 1 if it is boolean");
        }
        Ok(())
    }

    pub fn varied<'a>(&self, program: &'a Program) -> Result<&'a Port> {
        let is_real = |port: &&Port| program.slots[port.slot].kind() == Kind::Real;
        let is_free = |port: &&Port| {
            matches!(program.slots[port.slot].source, Source::Input)
                && !self.fixed.contains_key(&port.info.name)
        };
        match &self.varied {
            Some(name) => Some(port(program, name)?).filter(is_real),
            None => program.inputs.iter().filter(is_real).find(is_free),
        }
        .ok_or(Error::NoRealInput)
    }

    pub fn sample_shape(&self, program: &Program) -> Vec<Option<usize>> {
        let Ok(port) = self.varied(program) else { return Vec::new() };
        let mut shape: Vec<_> = axes(port).unwrap_or_default().iter().map(length).collect();
        if let Some(axis) = self.batch_axis(program, port) {
            shape.remove(axis);
        }
        shape
    }

    /// The axis named as the batch, else the one that a recurrent layer takes for it, else the
    /// first. A lone axis of fixed length is one sample.
    fn batch_axis(&self, program: &Program, port: &Port) -> Option<usize> {
        let axes = axes(port).filter(|_| !self.unbatched)?;
        let named = axes.iter().position(|axis| axis.dim_param().to_lowercase().contains("batch"));
        let time_major = program.steps.iter().any(|step| {
            let batch_first = step.node.attribute.iter().any(|a| a.name == "layout" && a.i != 0);
            step.is(&["RNN", "GRU", "LSTM"])
                && !batch_first
                && step.inputs.contains(&Some(port.slot))
        });
        match axes {
            [] => None,
            [only] if length(only).is_some() => None,
            [_, _, _] if time_major => Some(1),
            _ => named.or(Some(0)),
        }
    }

    /// Starts a graph whose input is one sample of the given shape.
    pub fn start(&self, program: &Program, sample: &[usize]) -> Result<Start> {
        let port = self.varied(program)?;
        let mut shape = self.fit_sample(program, port, sample)?;
        let (declared, mut batch_axis) = (axes(port), self.batch_axis(program, port));
        if declared.is_none() && !self.unbatched {
            batch_axis = Some(0);
        }
        if let Some(axis) = batch_axis {
            shape.insert(axis, declared.and_then(|axes| length(&axes[axis])).unwrap_or(1));
        }
        let (mut builder, input) = Builder::new(sample, &shape, batch_axis)?;
        let symbols = declared.unwrap_or_default().iter().zip(&shape);
        let symbols = symbols.filter_map(|(axis, &len)| Some((axis.dim_param.as_deref()?, len)));
        let symbols = symbols.collect();
        let mut terms = vec![(port.slot, input)];
        for (name, value) in &self.fixed {
            let port = self::port(program, name)?;
            terms.push((port.slot, self.fit_fixed(program, port, value, &symbols, &mut builder)?));
        }
        Ok(Start { builder, terms, batched: batch_axis.is_some() })
    }

    /// The shape in which the model takes a sample: its own, or the declared one of the same size.
    fn fit_sample(&self, program: &Program, port: &Port, sample: &[usize]) -> Result<Vec<usize>> {
        let declared = self.sample_shape(program);
        let agrees = |(axis, &len): (&Option<usize>, &usize)| axis.is_none_or(|axis| axis == len);
        let same = declared.len() == sample.len() && declared.iter().zip(sample).all(agrees);
        if same || axes(port).is_none() {
            return Ok(sample.to_vec());
        }
        let size = |shape: &[usize]| shape.iter().try_fold(1_usize, |n, &axis| n.checked_mul(axis));
        let whole: Option<Vec<_>> = declared.iter().copied().collect();
        whole
            .filter(|whole| size(whole) == size(sample))
            .ok_or_else(|| misfit(port, &declared, sample))
    }

    /// A fixed value, given its batch axis if it lacks one, and repeated to the declared shape.
    fn fit_fixed(
        &self,
        program: &Program,
        port: &Port,
        value: &Tensor,
        symbols: &HashMap<&str, usize>,
        builder: &mut Builder,
    ) -> Result<Id> {
        let term = builder.constant(value.clone())?;
        let Some(axes) = axes(port) else { return Ok(term) };
        let resolve = |axis: &Dimension| length(axis).or(symbols.get(axis.dim_param()).copied());
        let declared: Vec<_> = axes.iter().map(resolve).collect();
        let misfit = || misfit(port, &declared, value.shape());
        let mut shape = value.shape().to_vec();
        match self.batch_axis(program, port) {
            _ if shape.is_empty() => shape = vec![1; axes.len()],
            Some(axis) if shape.len() + 1 == axes.len() => shape.insert(axis, 1),
            _ if shape.len() == axes.len() => {}
            _ => return Err(misfit()),
        }
        let full: Vec<_> =
            declared.iter().zip(&shape).map(|(axis, &n)| axis.unwrap_or(n)).collect();
        let term = builder.reshape(term, &shape)?;
        builder.broadcast(term, &full).map_err(|_| misfit())
    }
}

fn port<'a>(program: &'a Program, name: &str) -> Result<&'a Port> {
    program.inputs.iter().find(|port| port.info.name == name).ok_or_else(|| {
        let inputs = program.inputs.iter().map(|port| port.info.name.clone()).collect();
        Error::UnknownInput { name: name.into(), inputs }
    })
}

fn axes(port: &Port) -> Option<&[Dimension]> {
    Some(&tensor_type(&port.info)?.shape.as_ref()?.dim)
}

/// Some exporters write a symbolic axis as 0 or −1.
fn length(axis: &Dimension) -> Option<usize> {
    usize::try_from(axis.dim_value?).ok().filter(|&len| len > 0)
}

fn misfit(port: &Port, declared: &[Option<usize>], given: &[usize]) -> Error {
    let axes = declared.iter().map(|axis| axis.map_or("any".into(), |len| len.to_string()));
    let expected = format!("[{}]", axes.collect::<Vec<_>>().join(", "));
    Error::InputShape { name: port.info.name.clone(), expected, given: given.to_vec() }
}
