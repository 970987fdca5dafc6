//! The tensors that can be measured, and the names that they answer to.

mod defaults;
mod flow;
mod modules;

use std::collections::HashMap;

use self::defaults::Role;
use self::flow::Flow;
use crate::error::{ensure, refusal};
use crate::program::{Program, SlotId, Step};
use crate::{Error, Result};

/// A tensor that depends on the input, and can be measured.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LayerInfo {
    /// Its friendliest name.
    pub name: String,
    /// The ONNX operator that makes it, or `"Input"`.
    pub operator: String,
    /// Its name in the ONNX file.
    pub tensor: String,
    /// The paths of all modules that return it, the innermost first.
    pub modules: Vec<String>,
    /// Whether it is measured when no layers are named.
    pub default: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Layers {
    list: Vec<LayerInfo>,
    slots: Vec<SlotId>,
    by_name: HashMap<String, SlotId>,
    is_declared: bool,
}

impl Layers {
    pub fn new(program: &Program, input: SlotId) -> Result<Self> {
        let flow = Flow::new(program, input);
        // A later output that is itself called "output" keeps its name.
        let named = flow.outputs.iter().find(|&&slot| program.slots[slot].name == "output");
        let output = *named.or(flow.outputs.first()).ok_or_else(|| {
            let name = &program.slots[input].name;
            refusal!("no floating-point output of the model depends on its input {name:?}")
        })?;
        let modules = modules::find(&flow);
        let roles = defaults::choose(&flow, &modules);
        let tensor = |slot: SlotId| program.slots[slot].name.clone();
        let mut paths = vec![Vec::new(); program.slots.len()];
        for module in &modules {
            paths[module.output].push(module.name.clone());
        }
        paths.iter_mut().for_each(|paths| paths.sort_by_key(|path| usize::MAX - path.len()));

        // Where two tensors claim one name, the earlier claim here holds.
        let mut layers = Self::default();
        let claims = [("input".into(), input), ("output".into(), output)].into_iter();
        let claims = claims.chain(flow.outputs.iter().map(|&slot| (tensor(slot), slot)));
        let claims =
            claims.chain(modules.iter().map(|module| (module.name.clone(), module.output)));
        for (name, slot) in claims.chain(flow.tensors().map(|slot| (tensor(slot), slot))) {
            layers.by_name.entry(name).or_insert(slot);
        }

        let info = |slot: SlotId, name: String, default| LayerInfo {
            name,
            operator: program.producer(slot).map_or("Input".into(), Step::operator),
            tensor: tensor(slot),
            modules: paths[slot].clone(),
            default,
        };
        layers.add(input, info(input, "input".into(), true));
        let several = flow.outputs.len() > 1;
        for slot in flow.tensors().filter(|&slot| slot != input) {
            let role = roles.get(&slot);
            let (preferred, fallback) = match role {
                Some(Role::Output) => (Some(tensor(slot)), None),
                Some(Role::Block(path)) => (Some(path.clone()), None),
                Some(Role::Hidden(index)) => (None, Some(format!("hidden{index}"))),
                Some(Role::Logit) => (None, Some("logit".into())),
                None => (None, None),
            };
            let names = preferred.into_iter().chain(paths[slot].iter().cloned()).chain(fallback);
            let mut names = names.chain([tensor(slot), format!("tensor:{}", tensor(slot))]);
            let name =
                names.find(|name| *layers.by_name.entry(name.clone()).or_insert(slot) == slot);
            if let Some(name) = name.filter(|name| name != "output") {
                layers.add(slot, info(slot, name, role.is_some()));
            }
        }
        let listed = several && tensor(output) != "output";
        layers.add(output, info(output, "output".into(), !listed && output != input));
        Ok(layers)
    }

    /// The layers that a file declares, and no others. Each line of the list is a tensor, a space,
    /// `*` for a default layer or else `-`, a space, and the layer's name.
    pub fn declared(program: &Program, input: SlotId, list: &str) -> Result<Self> {
        let slots: HashMap<_, _> =
            program.slots.iter().map(|slot| slot.name.as_str()).zip(0..).collect();
        let mut layers = Self::default();
        for line in list.lines() {
            let &[tensor, mark, name] = &line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                return Err(refusal!("the model's list of layers has the line {line:?}"));
            };
            let slot = *slots
                .get(tensor)
                .ok_or_else(|| refusal!("the layer {name:?} is no tensor of the model"))?;
            let operator = program.producer(slot).map_or("Input".into(), Step::operator);
            layers.by_name.insert(name.into(), slot);
            layers.add(
                slot,
                LayerInfo {
                    name: name.into(),
                    operator,
                    tensor: tensor.into(),
                    modules: Vec::new(),
                    default: mark == "*",
                },
            );
        }
        ensure!(
            layers.slots.first() == Some(&input),
            "the model's list of layers does not begin with its varied input"
        );
        layers.is_declared = true;
        Ok(layers)
    }

    /// Where a layer comes in the network.
    pub fn rank(&self, slot: SlotId) -> usize {
        let declared =
            self.is_declared.then(|| self.slots.iter().position(|&listed| listed == slot));
        declared.flatten().unwrap_or(slot)
    }

    fn add(&mut self, slot: SlotId, info: LayerInfo) {
        self.slots.push(slot);
        self.list.push(info);
    }

    pub fn list(&self) -> &[LayerInfo] {
        &self.list
    }

    /// The tensor of each layer in the list.
    pub fn slots(&self) -> &[SlotId] {
        &self.slots
    }

    pub fn find(&self, name: &str) -> Result<SlotId> {
        self.by_name.get(name).copied().ok_or_else(|| Error::UnknownLayer {
            name: name.into(),
            guess: crate::did_you_mean(name, self.by_name.keys()),
            count: self.list.len(),
        })
    }
}
