//! One walk through a program, with a known input shape, that writes the graph.

mod control;

use std::collections::{BTreeMap, BTreeSet};

use pullback_graph::{Graph, Network, NodeId};

use crate::builder::Builder;
use crate::data::Kind;
use crate::error::refusal;
use crate::inputs::{Inputs, Start};
use crate::layers::{Selection, VARIED_PART, scopes};
use crate::ops::{self, Call, Value};
use crate::program::{Program, Slot, SlotId, Source, Step};
use crate::varied::Varied;
use crate::{Error, Result};

pub(crate) struct Lowering<'a> {
    program: &'a Program,
    builder: Builder,
    values: Vec<Option<Value>>,
    batched: bool,
    /// The inputs that have no value.
    unfixed: BTreeSet<SlotId>,
    /// The tensor in which the graph's input takes the place of a part, if there is one.
    part: Option<(SlotId, &'a Selection)>,
}

impl<'a> Lowering<'a> {
    pub fn new(
        program: &'a Program,
        inputs: &Inputs,
        varied: &'a Varied,
        sample_shape: &[usize],
    ) -> Result<Self> {
        let start = match *varied {
            Varied::Input(port) => inputs.start(program, &program.inputs[port], sample_shape)?,
            _ => inputs.start_fixed(program, sample_shape)?,
        };
        let mut lowering = Self::from_start(program, start);
        if let Varied::Part(slot, part) = varied {
            lowering.part = Some((*slot, part));
            if let Some(value) = lowering.values[*slot].clone() {
                lowering.store(*slot, value)?;
            }
        }
        Ok(lowering)
    }

    pub fn from_start(program: &'a Program, start: Start) -> Self {
        let Start { builder, terms, stand_ins, batched } = start;
        let is_open = |&slot: &SlotId| matches!(program.slots[slot].source, Source::Input);
        let mut unfixed: BTreeSet<_> =
            program.inputs.iter().map(|port| port.slot).filter(is_open).collect();
        unfixed.retain(|&slot| terms.iter().all(|term| term.0 != slot));
        let mut values = vec![None; program.slots.len()];
        for (slot, term) in stand_ins.into_iter().chain(terms) {
            values[slot] = Some(Value::Tensor(term));
        }
        Self { program, builder, values, batched, unfixed, part: None }
    }

    /// Whether any step that can be lowered brings two samples of the batch together.
    pub fn mixes_samples(mut self) -> bool {
        self.program.steps.iter().any(|step| match self.run(step) {
            Err(Error::Operator { cause, .. }) => matches!(*cause, Error::MixedBatch(_)),
            _ => false,
        })
    }

    /// The graph of the wanted layers, and of nothing that they do not need. With it come the
    /// tensors whose values were read to make it.
    pub fn network(mut self, wanted: Vec<(String, SlotId)>) -> Result<(Network, BTreeSet<String>)> {
        let (names, slots): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
        let tensors = slots.iter().copied().filter(|&slot| slot != VARIED_PART);
        let tensors = Vec::from_iter(tensors.chain(self.part.map(|part| part.0)));
        let steps = self.needed_steps(&tensors)?;
        self.check_fixed(&tensors)?;
        self.run_all(&steps)?;
        let nodes = slots.iter().map(|&slot| self.layer(slot)).collect::<Result<Vec<_>>>()?;
        let mut read = self.builder.read_weights();
        let is_whole_numbers =
            |slot: &&Slot| matches!(slot.source, Source::Constant(_)) && slot.kind() != Kind::Real;
        let used = self.program.slots.iter().zip(&self.values).filter(|(_, value)| value.is_some());
        read.extend(used.map(|(slot, _)| slot).filter(is_whole_numbers).map(|x| x.name.clone()));
        let (graph, nodes) = self.builder.finish(&nodes)?;
        Ok((Network { graph, layers: names.into_iter().zip(nodes).collect() }, read))
    }

    /// The shape of a part of a tensor.
    pub fn part_shape(mut self, slot: SlotId, part: &Selection) -> Result<Vec<usize>> {
        self.run_all(&self.needed_steps(&[slot])?)?;
        let whole = self.layer(slot)?;
        self.builder.part_shape(whole, part)
    }

    /// The shape of each tensor for one sample, where it can be lowered.
    pub fn shapes(mut self, slots: &[SlotId]) -> Vec<Option<Vec<usize>>> {
        for step in &self.program.steps {
            // A step that fails leaves its outputs, and so all that follows from them, unknown.
            self.run(step).ok();
        }
        let shape =
            |&slot| self.layer(slot).ok().map(|node| self.builder.graph().shape(node).into());
        slots.iter().map(shape).collect()
    }

    /// The steps behind some tensors, in order, if all are supported and have their inputs.
    fn needed_steps(&self, slots: &[SlotId]) -> Result<Vec<&'a Step>> {
        let (mut steps, mut unfixed) = (BTreeSet::new(), BTreeSet::new());
        let mut pending = slots.to_vec();
        while let Some(slot) = pending.pop() {
            match self.program.slots[slot].source {
                Source::Step(index) if steps.insert(index) => {
                    pending.extend(self.program.steps[index].inputs.iter().flatten());
                }
                Source::Input if self.values[slot].is_none() => {
                    unfixed.insert(self.program.slots[slot].name.clone());
                }
                _ => {}
            }
        }
        let steps: Vec<_> = steps.into_iter().map(|index| &self.program.steps[index]).collect();
        let unknown = steps
            .iter()
            .copied()
            .filter(|step| ops::find(&step.operator()).is_none() && !step.is_control_flow());
        if let unknown @ [_, ..] = &unknown.collect::<Vec<_>>()[..] {
            return Err(unsupported(unknown));
        }
        if !unfixed.is_empty() {
            return Err(Error::UnfixedInputs(unfixed.into_iter().collect()));
        }
        Ok(steps)
    }

    /// Refuses tensors whose values, and not only their shapes, come from an input that has none.
    fn check_fixed(&self, slots: &[SlotId]) -> Result<()> {
        let replaced = self.part.filter(|part| part.1.is_whole()).map(|part| part.0);
        let (mut seen, mut pending) = (BTreeSet::new(), slots.to_vec());
        while let Some(slot) = pending.pop() {
            if Some(slot) != replaced && seen.insert(slot) {
                pending.extend(self.program.producer(slot).into_iter().flat_map(Step::data_inputs));
            }
        }
        let name = |&slot: &SlotId| self.program.slots[slot].name.clone();
        let unfixed = Vec::from_iter(self.unfixed.intersection(&seen).map(name));
        if unfixed.is_empty() { Ok(()) } else { Err(Error::UnfixedInputs(unfixed)) }
    }

    fn run_all(&mut self, steps: &[&Step]) -> Result<()> {
        steps.iter().try_for_each(|step| self.run(step))
    }

    /// Lowers a step, and gives its outputs their values.
    fn run(&mut self, step: &Step) -> Result<()> {
        let results = self.results(step).map_err(|cause| {
            let mut names = std::iter::once(&step.node.name).chain(&step.node.output);
            let node = names.find(|name| !name.is_empty()).cloned().unwrap_or_default();
            Error::Operator {
                operator: step.operator(),
                node,
                module: module(step),
                cause: Box::new(cause),
            }
        })?;
        for (slot, value) in step.outputs.iter().zip(results) {
            if let Some(slot) = *slot {
                self.store(slot, value)?;
            }
        }
        Ok(())
    }

    fn store(&mut self, slot: SlotId, value: Value) -> Result<()> {
        self.values[slot] = Some(match (value, self.part) {
            (Value::Tensor(term), Some((varied, part))) if varied == slot => {
                Value::Tensor(self.builder.vary(term, part, self.batched)?)
            }
            (value, _) => value,
        });
        Ok(())
    }

    fn results(&mut self, step: &Step) -> Result<Vec<Value>> {
        let own = step.inputs.iter().take(step.node.input.len());
        let inputs = own.map(|slot| slot.map(|slot| self.value(slot)).transpose());
        let inputs = inputs.collect::<Result<_>>()?;
        let call = Call::new(self.program, step, inputs);
        match ops::find(&step.operator()) {
            Some(operator) => operator.apply(&call, &mut self.builder),
            None if step.is_control_flow() => self.control(step, &call),
            None => Err(unsupported(&[step])),
        }
    }

    fn value(&mut self, id: SlotId) -> Result<Value> {
        if let Some(value) = &self.values[id] {
            return Ok(value.clone());
        }
        let (slot, producer) = (&self.program.slots[id], self.program.producer(id));
        let name = &slot.name;
        match &slot.source {
            Source::Constant(tensor) => {
                let value = Value::Tensor(self.builder.constant(tensor.clone())?);
                Ok(self.values[id].insert(value).clone())
            }
            Source::Input => Err(Error::UnfixedInputs(vec![name.clone()])),
            Source::Unreadable(code) => Err(refusal!("{name:?} has the unsupported type {code}")),
            Source::Inner => Err(refusal!("{name:?}, an output within a body, is not supported")),
            Source::Step(_) => {
                let operator = producer.map(Step::operator).unwrap_or_default();
                Err(refusal!("the output {name:?} of {operator} is not supported"))
            }
        }
    }

    fn layer(&mut self, slot: SlotId) -> Result<NodeId> {
        if slot == VARIED_PART {
            return Ok(Graph::INPUT);
        }
        match self.value(slot)? {
            Value::Tensor(term) => self.builder.sample(term, self.batched),
            Value::Sequence(_) => {
                Err(refusal!("{:?} is a sequence, not a tensor", self.program.slots[slot].name))
            }
        }
    }
}

/// The innermost module that holds a step, if the file tells.
fn module(step: &Step) -> Option<String> {
    scopes(step)?.pop()
}

/// Names each operator once, with the first module that holds it.
fn unsupported(steps: &[&Step]) -> Error {
    let first = BTreeMap::from_iter(steps.iter().rev().map(|step| (step.operator(), module(step))));
    let mut modules = Vec::from_iter(first.values().flatten().cloned());
    modules.dedup();
    Error::Unsupported { operators: first.into_keys().collect(), modules }
}
