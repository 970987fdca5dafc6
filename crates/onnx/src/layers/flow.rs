//! The path that the varied input's values take through a program.

use crate::data::Kind;
use crate::program::{Program, SlotId, Step};

pub(super) struct Flow<'a> {
    pub program: &'a Program,
    /// The floating-point outputs on the path, each once.
    pub outputs: Vec<SlotId>,
    /// The steps on the path, in order.
    pub steps: Vec<&'a Step>,
    /// For each tensor, the places in `steps` of those that read it.
    pub readers: Vec<Vec<usize>>,
    varies: Vec<bool>,
    is_output: Vec<bool>,
}

impl<'a> Flow<'a> {
    pub fn new(program: &'a Program, input: SlotId) -> Self {
        let count = program.slots.len();
        let mut flow = Self {
            program,
            outputs: Vec::new(),
            steps: Vec::new(),
            readers: vec![Vec::new(); count],
            varies: vec![false; count],
            is_output: vec![false; count],
        };
        flow.varies[input] = true;
        for step in &program.steps {
            let inputs: Vec<_> = flow.inputs(step).collect();
            if !inputs.is_empty() {
                inputs.into_iter().for_each(|slot| flow.readers[slot].push(flow.steps.len()));
                step.outputs.iter().flatten().for_each(|&slot| flow.varies[slot] = true);
                flow.steps.push(step);
            }
        }
        for port in &program.outputs {
            if flow.is_layer(port.slot) && !std::mem::replace(&mut flow.is_output[port.slot], true)
            {
                flow.outputs.push(port.slot);
            }
        }
        flow
    }

    /// The inputs of a step that are on the path.
    pub fn inputs(&self, step: &Step) -> impl Iterator<Item = SlotId> {
        step.data_inputs().filter(|&slot| self.varies[slot])
    }

    /// The outputs of a step that can be measured.
    pub fn results(&self, step: &Step) -> impl Iterator<Item = SlotId> {
        step.outputs.iter().flatten().copied().filter(|&slot| self.is_layer(slot))
    }

    /// All tensors that can be measured, in order.
    pub fn tensors(&self) -> impl Iterator<Item = SlotId> {
        (0..self.varies.len()).filter(|&slot| self.is_layer(slot))
    }

    pub fn is_output(&self, slot: SlotId) -> bool {
        self.is_output[slot]
    }

    pub fn is_layer(&self, slot: SlotId) -> bool {
        let is_sequence =
            |step: &Step| step.is(&["SplitToSequence", "SequenceConstruct", "SequenceInsert"]);
        self.varies[slot]
            && self.program.slots[slot].kind() == Kind::Real
            && !self.program.producer(slot).is_some_and(is_sequence)
    }
}
