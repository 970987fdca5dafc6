//! One walk through a program, with a known input shape, that writes the graph.

use std::collections::BTreeSet;

use pullback_graph::{Network, NodeId};

use crate::builder::Builder;
use crate::error::refusal;
use crate::inputs::{Inputs, Start};
use crate::ops::{self, Call, Value};
use crate::program::{Program, SlotId, Source, Step};
use crate::{Error, Result};

pub(crate) struct Lowering<'a> {
    program: &'a Program,
    builder: Builder,
    values: Vec<Option<Value>>,
    batched: bool,
}

impl<'a> Lowering<'a> {
    pub fn new(program: &'a Program, inputs: &Inputs, sample_shape: &[usize]) -> Result<Self> {
        Ok(Self::from_start(program, inputs.start(program, sample_shape)?))
    }

    pub fn from_start(program: &'a Program, Start { builder, terms, batched }: Start) -> Self {
        let mut values = vec![None; program.slots.len()];
        for (slot, term) in terms {
            values[slot] = Some(Value::Tensor(term));
        }
        Self { program, builder, values, batched }
    }

    /// Whether any step that can be lowered brings two samples of the batch together.
    pub fn mixes_samples(mut self) -> bool {
        self.program.steps.iter().any(|step| matches!(self.run(step), Err(Error::MixedBatch(_))))
    }

    /// The graph of the wanted layers, and of nothing that they do not need.
    pub fn network(mut self, wanted: Vec<(String, SlotId)>) -> Result<Network> {
        let (names, slots): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
        for step in self.needed_steps(&slots)? {
            self.run(step).map_err(|cause| {
                let mut names = std::iter::once(&step.node.name).chain(&step.node.output);
                let node = names.find(|name| !name.is_empty()).cloned().unwrap_or_default();
                Error::Operator { operator: step.operator(), node, cause: Box::new(cause) }
            })?;
        }
        let nodes = slots.iter().map(|&slot| self.layer(slot)).collect::<Result<Vec<_>>>()?;
        let (graph, nodes) = self.builder.finish(&nodes)?;
        Ok(Network { graph, layers: names.into_iter().zip(nodes).collect() })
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
        let operators = steps.iter().map(|step| step.operator());
        let unsupported: BTreeSet<_> = operators.filter(|name| ops::find(name).is_none()).collect();
        if !unsupported.is_empty() {
            return Err(Error::Unsupported(unsupported.into_iter().collect()));
        }
        if !unfixed.is_empty() {
            return Err(Error::UnfixedInputs(unfixed.into_iter().collect()));
        }
        Ok(steps)
    }

    fn run(&mut self, step: &Step) -> Result<()> {
        let name = step.operator();
        let operator = ops::find(&name).ok_or_else(|| Error::Unsupported(vec![name]))?;
        let inputs = step.inputs.iter().map(|slot| slot.map(|slot| self.value(slot)).transpose());
        let inputs = inputs.collect::<Result<_>>()?;
        let call = Call::new(self.program, step, inputs);
        let results = operator.apply(&call, &mut self.builder)?;
        for (slot, value) in step.outputs.iter().zip(results) {
            if let Some(slot) = *slot {
                self.values[slot] = Some(value);
            }
        }
        Ok(())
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
            Source::Step(_) => {
                let operator = producer.map(Step::operator).unwrap_or_default();
                Err(refusal!("the output {name:?} of {operator} is not supported"))
            }
        }
    }

    fn layer(&mut self, slot: SlotId) -> Result<NodeId> {
        match self.value(slot)? {
            Value::Tensor(term) => self.builder.sample(term, self.batched),
            Value::Sequence(_) => {
                Err(refusal!("{:?} is a sequence, not a tensor", self.program.slots[slot].name))
            }
        }
    }
}
