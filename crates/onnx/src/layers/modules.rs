//! PyTorch's module paths, from what its two exporters leave on each node.

use std::collections::HashMap;
use std::ops::Range;

use super::flow::Flow;
use crate::program::{Program, SlotId, Step};
use crate::proto::entry;

/// The deepest nesting of modules that is followed.
const MAX_DEPTH: usize = 32;
const NAME_SCOPES: &str = "pkg.torch.onnx.name_scopes";

/// A tensor that one call of a module returns.
pub(super) struct Module {
    /// The path, with `_1`, `_2`, … for later calls, and `:0`, `:1`, … if it returns several.
    pub name: String,
    /// The places of the call's steps in the flow.
    pub steps: Range<usize>,
    pub output: SlotId,
    /// The name and the tensor of the call's first input, beside its first output.
    pub input: Option<(String, SlotId)>,
}

pub(super) fn find(flow: &Flow) -> Vec<Module> {
    let mut calls: Vec<(String, Range<usize>)> = Vec::new();
    let mut open: Vec<usize> = Vec::new();
    for (place, step) in flow.steps.iter().enumerate() {
        // A node that an optimiser made has no scopes, and does not end a call.
        let Some(paths) = scopes(step) else { continue };
        let shared = open.iter().zip(&paths).take_while(|(call, path)| calls[**call].0 == **path);
        open.truncate(shared.count());
        for path in paths.into_iter().skip(open.len()) {
            open.push(calls.len());
            calls.push((path, place..place));
        }
        open.iter().for_each(|&call| calls[call].1.end = place + 1);
    }
    let mut counts = HashMap::new();
    let mut modules = Vec::new();
    for (path, steps) in calls {
        let is_whole = !flow.steps.get(steps.end).is_some_and(|next| has_absorbed(next, &path));
        let count = counts.entry(path.clone()).and_modify(|count| *count += 1).or_insert(0);
        let name = if *count == 0 { path } else { format!("{path}_{count}") };
        let leaves = |&slot: &SlotId| {
            flow.is_output(slot) || flow.readers[slot].last().is_some_and(|&last| last >= steps.end)
        };
        let results = flow.steps[steps.clone()].iter().flat_map(|step| flow.results(step));
        let returned: Vec<_> = results.filter(leaves).filter(|_| is_whole).collect();
        let read = flow.inputs(flow.steps[steps.start]).find(|&slot| flow.is_layer(slot));
        let mut input = read.map(|slot| (format!("{name}:input"), slot));
        for (index, &output) in returned.iter().enumerate() {
            let name = if returned.len() == 1 { name.clone() } else { format!("{name}:{index}") };
            modules.push(Module { name, steps: steps.clone(), output, input: input.take() });
        }
    }
    modules
}

/// Whether a tensor is called by a number or after its operation, as the two exporters do.
pub(super) fn has_exporters_name(program: &Program, slot: SlotId) -> bool {
    let name = &program.slots[slot].name;
    let scopes =
        program.producer(slot).and_then(|step| entry(&step.node.metadata_props, NAME_SCOPES));
    name.parse::<usize>().is_ok()
        || scopes.is_some_and(|list| list.ends_with(&format!("'{name}']")))
}

/// Whether a step is a BatchNorm into which the optimiser folded a module's last product, so that
/// the module's own output is gone.
fn has_absorbed(step: &Step, path: &str) -> bool {
    let weights = step.node.input.get(1).and_then(|name| name.strip_prefix(path));
    let scopes = entry(&step.node.metadata_props, NAME_SCOPES);
    weights.is_some_and(|name| name.starts_with('.'))
        && scopes.is_some_and(|scopes| scopes.contains("batch_norm"))
}

/// The paths of the modules that a step runs in, the outermost first.
pub(crate) fn scopes(step: &Step) -> Option<Vec<String>> {
    // "['', 'body', 'body.0', 'linear']": the model, its modules, and the operation.
    if let Some(list) = entry(&step.node.metadata_props, NAME_SCOPES) {
        let mut paths: Vec<_> = list.split('\'').skip(1).step_by(2).take(MAX_DEPTH).collect();
        paths.pop();
        return Some(paths.into_iter().filter(|path| !path.is_empty()).map(String::from).collect());
    }
    // "/layer2/layer2.0/conv1/Conv": a numbered module repeats its parent's name.
    let mut parts: Vec<_> = step.node.name.strip_prefix('/')?.split('/').take(MAX_DEPTH).collect();
    parts.pop();
    // This exporter folds BatchNorm into the Conv before it, which then no longer gives its output.
    if step.is(&["Conv"]) && step.node.input.get(1).is_some_and(|w| w.starts_with("onnx::Conv")) {
        parts.pop();
    }
    let (mut paths, mut previous) = (Vec::<String>::new(), "");
    for part in parts {
        let own = part.strip_prefix(previous).and_then(|own| own.strip_prefix('.')).unwrap_or(part);
        paths.push(paths.last().map_or(part.into(), |parent| format!("{parent}.{own}")));
        previous = part;
    }
    Some(paths)
}
