//! The layers that are measured when none are named, besides the input and the output.

use std::collections::HashMap;

use super::flow::Flow;
use super::modules::{Module, has_exporters_name};
use crate::program::{SlotId, Step};
use crate::proto::entry;

/// The most hidden layers that are chosen. A recurrence that is written out can have thousands.
const MAX_HIDDEN: usize = 32;

#[rustfmt::skip]
const ACTIVATIONS: &[&str] = &[
    "Relu", "LeakyRelu", "PRelu", "ThresholdedRelu", "Elu", "Selu", "Celu", "Gelu", "Erf", "Tanh",
    "Sigmoid", "HardSigmoid", "HardSwish", "Swish", "Mish", "Softplus", "Softsign", "Clip", "Sin",
    "Cos", "Where", "Max", "Abs", "Erfc",
];
/// The other parts of an activation that is written out.
#[rustfmt::skip]
const ARITHMETIC: &[&str] = &[
    "Add", "Sub", "Mul", "Div", "Neg", "Pow", "Exp", "Log", "Min", "Greater", "GreaterOrEqual",
    "Less", "LessOrEqual", "Cast", "CastLike",
];
/// Operators that leave the geometry as it is.
#[rustfmt::skip]
const RELABELLINGS: &[&str] = &[
    "Identity", "Dropout", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose",
    "ZipMap",
];
const PRODUCTS: &[&str] = &["Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum"];
const RECURRENT: &[&str] = &["RNN", "GRU", "LSTM", "Loop", "Scan"];

/// Why a layer is measured by default.
pub(super) enum Role {
    /// It is one of several outputs.
    Output,
    /// It ends the block of this path.
    Block(String),
    /// It is the hidden layer of this number.
    Hidden(usize),
    /// It feeds the final sigmoid or softmax.
    Logit,
}

pub(super) fn choose(flow: &Flow, modules: &[Module]) -> HashMap<SlotId, Role> {
    let outputs = match flow.outputs[..] {
        [only] => return leading_to(flow, modules, only),
        ref several => several,
    };
    // Outputs that the user has named are a choice of layers already.
    let is_choice = outputs.iter().any(|&slot| !has_exporters_name(flow.program, slot));
    let mut roles = match outputs.first() {
        Some(&first) if !is_choice => leading_to(flow, modules, first),
        _ => HashMap::new(),
    };
    roles.extend(outputs.iter().map(|&slot| (slot, Role::Output)));
    roles
}

fn leading_to(flow: &Flow, modules: &[Module], output: SlotId) -> HashMap<SlotId, Role> {
    let squashing = final_squashing(flow, output);
    let logit = squashing.and_then(|step| flow.inputs(step).next());
    let end = origin(flow, logit.unwrap_or(output));
    let is_hidden = |slot: SlotId| origin(flow, slot) < end;

    let attends = |step: &Step| step.is(&["MatMul", "Einsum"]) && flow.inputs(step).count() > 1;
    let is_deep = |step: &&Step| step.is(&["Conv", "ConvTranspose", "Attention"]) || attends(step);
    let deep = flow.steps.iter().any(is_deep);
    let blocks = if deep { blocks(flow, modules) } else { Vec::new() };
    let mut roles = HashMap::new();
    if blocks.is_empty() {
        let hidden = if deep { bottlenecks(flow) } else { activations(flow) };
        let hidden: Vec<_> = hidden.into_iter().filter(|&slot| is_hidden(slot)).collect();
        let spaced =
            hidden.iter().enumerate().rev().step_by(hidden.len().div_ceil(MAX_HIDDEN).max(1));
        roles.extend(spaced.map(|(index, &slot)| (slot, Role::Hidden(index))));
    }
    for block in blocks.into_iter().filter(|block| is_hidden(block.output)) {
        roles.insert(block.output, Role::Block(block.name.clone()));
    }
    roles.extend(logit.filter(|_| flow.program.producer(end).is_some()).map(|x| (x, Role::Logit)));
    roles
}

/// The tensor behind any relabellings.
fn origin(flow: &Flow, mut slot: SlotId) -> SlotId {
    // Real chains are short, and the bound keeps a contrived one from taking quadratic time.
    for _ in 0..16 {
        let step = flow.program.producer(slot).filter(|step| step.is(RELABELLINGS));
        slot = step.and_then(|step| flow.inputs(step).next()).unwrap_or(slot);
    }
    slot
}

fn final_squashing<'a>(flow: &Flow<'a>, output: SlotId) -> Option<&'a Step> {
    let mut step = flow.program.producer(origin(flow, output))?;
    // scikit-learn writes two classes as (1 − p, p).
    if step.is(&["Concat"]) {
        let &[Some(complement), Some(p)] = &step.inputs[..] else { return None };
        flow.inputs(flow.program.producer(complement)?).eq([p]).then_some(())?;
        step = flow.program.producer(p)?;
    }
    step.is(&["Sigmoid", "Softmax", "LogSoftmax"]).then_some(step)
}

/// The states of recurrent layers, and the end of each elementwise chain that has an activation.
fn activations(flow: &Flow) -> Vec<SlotId> {
    let count = flow.program.slots.len();
    let (mut root, mut is_active): (Vec<_>, _) = ((0..count).collect(), vec![false; count]);
    let mut continues = vec![false; flow.steps.len()];
    for (place, step) in flow.steps.iter().enumerate() {
        let inputs: Vec<_> = flow.inputs(step).collect();
        let is_read = |&slot: &SlotId| flow.is_output(slot) || !flow.readers[slot].is_empty();
        let Some(result) = step.outputs.iter().flatten().copied().find(is_read) else { continue };
        if is_unrolled(step) {
            let readers = &flow.readers[result];
            is_active[result] = readers.iter().any(|&reader| !is_unrolled(flow.steps[reader]));
            continue;
        }
        let one_root = inputs.iter().all(|&slot| root[slot] == root[inputs[0]]);
        if one_root && (step.is(ACTIVATIONS) || step.is(ARITHMETIC)) {
            continues[place] = true;
            root[result] = root[inputs[0]];
            is_active[result] = step.is(ACTIVATIONS) || inputs.iter().any(|&slot| is_active[slot]);
        }
        is_active[result] |= step.is(RECURRENT);
    }
    let ends_chain = |slot: SlotId| flow.readers[slot].iter().any(|&place| !continues[place]);
    flow.tensors().filter(|&slot| is_active[slot] && ends_chain(slot)).collect()
}

/// Whether a step is part of PyTorch's `nn.RNN`, which its default exporter writes step by step.
fn is_unrolled(step: &Step) -> bool {
    let classes = entry(&step.node.metadata_props, "pkg.torch.onnx.class_hierarchy");
    classes.is_some_and(|classes| classes.contains("'torch.nn.modules.rnn.RNN'"))
}

/// The activations and residual sums that everything later passes through.
fn bottlenecks(flow: &Flow) -> Vec<SlotId> {
    let activations = activations(flow);
    let is_activation = |slot: SlotId| activations.binary_search(&slot).is_ok();
    let (mut found, mut last_read) = (Vec::new(), 0);
    for (place, step) in flow.steps.iter().enumerate() {
        let reads = flow.inputs(step).filter_map(|slot| flow.readers[slot].last().copied());
        last_read = reads.fold(last_read, usize::max);
        let is_sum = step.is(&["Add"]) && flow.inputs(step).count() == 2;
        for slot in flow.results(step) {
            let readers = &flow.readers[slot];
            let is_activated = matches!(readers[..], [only] if flow.steps[only].is(ACTIVATIONS));
            if last_read <= place && (is_activation(slot) || (is_sum && !is_activated)) {
                found.push(slot);
            }
            last_read = last_read.max(readers.last().copied().unwrap_or(0));
        }
    }
    found
}

/// The outermost numbered modules that hold several products, and not several such modules.
fn blocks<'a>(flow: &Flow, modules: &'a [Module]) -> Vec<&'a Module> {
    let is_block = |module: &&Module| {
        let number = module.name.rsplit('.').next().unwrap_or_default();
        let products = flow.steps[module.steps.clone()].iter().filter(|step| step.is(PRODUCTS));
        number.parse::<usize>().is_ok() && products.count() >= 2
    };
    // Modules are in the order in which they begin, so those inside one follow it directly.
    let numbered: Vec<_> = modules.iter().filter(is_block).collect();
    let mut blocks: Vec<&Module> = Vec::new();
    for (index, &module) in numbered.iter().enumerate() {
        let is_stage = numbered.get(index + 2).is_some_and(|x| x.steps.start < module.steps.end);
        if !is_stage && blocks.last().is_none_or(|last| last.steps.end <= module.steps.start) {
            blocks.push(module);
        }
    }
    blocks
}
