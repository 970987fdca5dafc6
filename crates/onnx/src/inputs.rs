//! Which input varies, where its batch axis is, and the values of the others.

use std::collections::{BTreeMap, HashMap};

use pullback_graph::Tensor;

use crate::builder::{Builder, Id};
use crate::data::{decode, encode};
use crate::error::{demand, ensure};
use crate::external::DataFiles;
use crate::lower::Lowering;
use crate::program::{Port, Program, SlotId, Source, tensor_type};
use crate::proto::{Dimension, ModelProto, StringStringEntryProto, entry};
use crate::{Error, Result};

// The names under which `store` keeps the choices in a model.
const VARIED: &str = "pullback.varied";
const UNBATCHED: &str = "pullback.unbatched";
const LAYERS: &str = "pullback.layers";
const FIXED: &str = "pullback.fixed.";

/// The length of a symbolic axis, when the model is tried with no sample.
const TRIAL_LENGTH: usize = 8;

/// The user's choices.
#[derive(Debug, Clone)]
pub(crate) struct Inputs {
    pub varied: Option<String>,
    pub fixed: BTreeMap<String, Tensor>,
    pub unbatched: bool,
    /// Whether the model is run on its fixed inputs, with nothing varying.
    pub is_at_rest: bool,
    /// The list of layers, in a file that declares its own.
    pub layers: Option<String>,
}

/// A graph that holds only the inputs.
pub(crate) struct Start {
    pub builder: Builder,
    pub terms: Vec<(SlotId, Id)>,
    /// Zeros for the inputs that have no value, good for working out shapes.
    pub stand_ins: Vec<(SlotId, Id)>,
    /// Whether the inputs have a batch axis, which layers then lose.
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
            is_at_rest: false,
            layers: setting(LAYERS),
        })
    }

    /// Checks that each name is an input, and that each value is of its input's kind.
    pub fn check(&self, program: &Program) -> Result<()> {
        for (name, value) in &self.fixed {
            let fits = program.slots[port(program, name)?.slot].kind().holds(value);
            ensure!(fits, "the input {name:?} takes whole numbers, or 0 and 1 if it is boolean");
        }
        Ok(())
    }

    pub fn sample_shape(&self, program: &Program, port: &Port) -> Vec<Option<usize>> {
        shape_without(port, self.batch_axis(program, port, &[]))
    }

    /// The batch axis of the varied input, given a sample if there is one.
    fn batch_axis(&self, program: &Program, port: &Port, sample: &[usize]) -> Option<usize> {
        match self.apparent_batch_axis(program, port) {
            Some(0) if self.layers.is_none() && self.is_time_first(program, port, sample) => {
                Some(1)
            }
            axis => axis,
        }
    }

    /// The axis that a recurrent layer takes for the batch, else the one named so, else the first.
    /// A lone axis of fixed length is one sample.
    fn apparent_batch_axis(&self, program: &Program, port: &Port) -> Option<usize> {
        let axes = axes(port).filter(|_| !self.unbatched)?;
        // A module is converted for a batch of one.
        if self.layers.is_some() {
            return axes.iter().position(|axis| length(axis) == Some(1));
        }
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

    /// Whether the model mixes the entries of the input's first axis, and not those of its second.
    /// Samples never meet, so the first axis is then no batch, whatever it is called.
    fn is_time_first(&self, program: &Program, port: &Port, sample: &[usize]) -> bool {
        let batch = match shape_without(port, None)[..] {
            [_, batch @ (None | Some(1)), ..] | [_, batch, _] => batch,
            _ => return false,
        };
        let declared = shape_without(port, Some(1));
        let sequence = fit_sample(port, &declared, sample)
            .unwrap_or_else(|_| declared.iter().map(|len| len.unwrap_or(TRIAL_LENGTH)).collect());
        let mixes = |axis, batch| {
            let mut whole = sequence.clone();
            whole.insert(1, batch);
            whole[axis] > 1
                && self
                    .trial(program, port, &whole, axis)
                    .is_ok_and(|start| Lowering::from_start(program, start).mixes_samples())
        };
        mixes(0, batch.unwrap_or(1)) && !mixes(1, batch.unwrap_or(2))
    }

    /// Starts a graph that takes an axis for the batch. Ones stand in for inputs with no value.
    fn trial(&self, program: &Program, port: &Port, whole: &[usize], axis: usize) -> Result<Start> {
        let sample = [&whole[..axis], &whole[axis + 1..]].concat();
        let (mut builder, input) = Builder::new(&sample, whole, Some(axis))?;
        let (symbols, one) = (Symbols::new(port, whole, Some(1)), Tensor::scalar(1.0));
        let mut terms = vec![(port.slot, input)];
        let is_open = |other: &&Port| matches!(program.slots[other.slot].source, Source::Input);
        for other in program.inputs.iter().filter(is_open).filter(|other| other.slot != port.slot) {
            let mut values = self.fixed.get(&other.info.name).into_iter().chain([&one]);
            let fit = |value| self.fit_fixed(program, other, value, &symbols, &mut builder).ok();
            terms.extend(values.find_map(fit).map(|term| (other.slot, term)));
        }
        Ok(Start { builder, terms, stand_ins: Vec::new(), batched: true })
    }

    /// Starts a graph whose input is one sample of the given shape.
    pub fn start(&self, program: &Program, port: &Port, sample: &[usize]) -> Result<Start> {
        let (declared, mut batch_axis) = (axes(port), self.batch_axis(program, port, sample));
        let mut shape = fit_sample(port, &shape_without(port, batch_axis), sample)?;
        if declared.is_none() && !self.unbatched {
            batch_axis = Some(0);
        }
        if let Some(axis) = batch_axis {
            shape.insert(axis, declared.and_then(|axes| length(&axes[axis])).unwrap_or(1));
        }
        let (mut builder, input) = Builder::new(sample, &shape, batch_axis)?;
        let symbols = Symbols::new(port, &shape, batch_axis);
        let mut terms = self.fixed_terms(program, &symbols, &mut builder)?;
        terms.push((port.slot, input));
        Ok(Start { builder, terms, stand_ins: Vec::new(), batched: self.is_batched(batch_axis) })
    }

    /// Starts a graph in which no input of the model varies. Its own input is for a layer.
    pub fn start_fixed(&self, program: &Program, sample: &[usize]) -> Result<Start> {
        let (mut builder, _) = Builder::new(sample, sample, None)?;
        let is_open = |port: &&Port| matches!(program.slots[port.slot].source, Source::Input);
        let (mut symbols, mut batch_axis) = (Symbols::default(), None);
        for (index, port) in program.inputs.iter().filter(is_open).enumerate() {
            let axis = self.apparent_batch_axis(program, port);
            let mut shape = self.fixed.get(&port.info.name).map_or(vec![], |x| x.shape().into());
            let declared = axes(port).unwrap_or_default();
            if let Some(axis) = axis.filter(|_| shape.len() + 1 == declared.len()) {
                shape.insert(axis, 1);
            }
            if shape.len() == declared.len() {
                symbols.lengths.extend(Symbols::new(port, &shape, None).lengths);
            }
            let Some(axis) = axis.filter(|_| index == 0) else { continue };
            let (name, batch) = (&port.info.name, declared[axis].dim_param());
            if !batch.is_empty() {
                symbols.lengths.entry(batch).or_insert(1);
            }
            let samples = symbols.length(&declared[axis]).unwrap_or(1);
            demand!(
                samples == 1 || declared.iter().any(|axis| length(axis) == Some(1)),
                "the input {name:?} holds a batch of {samples}",
                "give one sample, to a model that is exported for a batch of one or of any size"
            );
            batch_axis = Some(axis);
        }
        let terms = self.fixed_terms(program, &symbols, &mut builder)?;
        let mut stand_ins = Vec::new();
        for port in program.inputs.iter().filter(is_open) {
            let lengths = |axes: &[Dimension]| axes.iter().map(|x| symbols.length(x)).collect();
            if let Some::<Vec<_>>(shape) = axes(port).and_then(lengths) {
                stand_ins.push((port.slot, builder.filled(&shape, 0.0)?));
            }
        }
        Ok(Start { builder, terms, stand_ins, batched: self.is_batched(batch_axis) })
    }

    fn is_batched(&self, batch_axis: Option<usize>) -> bool {
        batch_axis.is_some() || (self.layers.is_some() && !self.unbatched)
    }

    fn fixed_terms(
        &self,
        program: &Program,
        symbols: &Symbols,
        builder: &mut Builder,
    ) -> Result<Vec<(SlotId, Id)>> {
        let term = |(name, value): (&String, _)| {
            let port = port(program, name)?;
            Ok((port.slot, self.fit_fixed(program, port, value, symbols, builder)?))
        };
        self.fixed.iter().map(term).collect()
    }

    /// A fixed value, given its batch axis if it lacks one, and repeated to the declared shape.
    fn fit_fixed(
        &self,
        program: &Program,
        port: &Port,
        value: &Tensor,
        symbols: &Symbols,
        builder: &mut Builder,
    ) -> Result<Id> {
        let term = builder.constant(value.clone())?;
        let Some(axes) = axes(port) else { return Ok(term) };
        let declared: Vec<_> = axes.iter().map(|axis| symbols.length(axis)).collect();
        let misfit = || misfit(port, &declared, value.shape());
        let mut shape = value.shape().to_vec();
        match symbols.batch_axis(axes).or_else(|| self.apparent_batch_axis(program, port)) {
            _ if shape.is_empty() => shape = vec![1; axes.len()],
            Some(axis) if shape.len() + 1 == axes.len() => shape.insert(axis, 1),
            _ if shape.len() == axes.len() => {}
            _ => return Err(misfit()),
        }
        let full: Vec<_> =
            declared.iter().zip(&shape).map(|(axis, &n)| axis.unwrap_or(n)).collect();
        // A module's argument would not be repeated, so a short prompt is a mistake.
        if self.layers.is_some() && !value.shape().is_empty() && shape != full {
            return Err(misfit());
        }
        let term = builder.reshape(term, &shape)?;
        builder.broadcast(term, &full).map_err(|_| misfit())
    }
}

/// What the varied input's shape says of the symbolic axes that other inputs share with it.
#[derive(Default)]
struct Symbols<'a> {
    lengths: HashMap<&'a str, usize>,
    batch: Option<&'a str>,
}

impl<'a> Symbols<'a> {
    fn new(port: &'a Port, shape: &[usize], batch_axis: Option<usize>) -> Self {
        let names = axes(port).unwrap_or_default().iter().map(Dimension::dim_param);
        let names = names.map(|name| Some(name).filter(|name| !name.is_empty()));
        let lengths = names.clone().zip(shape).filter_map(|(name, &len)| Some((name?, len)));
        Self { lengths: lengths.collect(), batch: batch_axis.and_then(|n| names.clone().nth(n)?) }
    }

    fn length(&self, axis: &Dimension) -> Option<usize> {
        length(axis).or(self.lengths.get(axis.dim_param()).copied())
    }

    fn batch_axis(&self, axes: &[Dimension]) -> Option<usize> {
        axes.iter().position(|axis| Some(axis.dim_param()) == self.batch)
    }
}

/// Whether numbers of one shape can be read as another with no doubt about their layout: one of
/// the two is flat, or they differ only in axes of length 1.
pub fn is_plain_reshape(from: &[usize], to: &[usize]) -> bool {
    let size = |shape: &[usize]| shape.iter().try_fold(1_usize, |n, &axis| n.checked_mul(axis));
    let long = |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&len| len != 1));
    let (from, to) = (long(from), long(to));
    from == to || (from.len().min(to.len()) == 1 && size(&from) == size(&to))
}

/// The shape in which the model takes a sample: its own, or the declared one.
fn fit_sample(port: &Port, declared: &[Option<usize>], sample: &[usize]) -> Result<Vec<usize>> {
    let agrees = |(axis, &len): (&Option<usize>, &usize)| axis.is_none_or(|axis| axis == len);
    let same = declared.len() == sample.len() && declared.iter().zip(sample).all(agrees);
    if same || axes(port).is_none() {
        return Ok(sample.to_vec());
    }
    let whole: Option<Vec<_>> = declared.iter().copied().collect();
    whole
        .filter(|whole| is_plain_reshape(sample, whole))
        .ok_or_else(|| misfit(port, declared, sample))
}

/// An input's declared shape, less one axis.
fn shape_without(port: &Port, axis: Option<usize>) -> Vec<Option<usize>> {
    let axes = axes(port).unwrap_or_default().iter().enumerate();
    axes.filter(|&(n, _)| Some(n) != axis).map(|(_, axis)| length(axis)).collect()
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
