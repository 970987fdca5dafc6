//! The tensors that can be measured, and the names that they answer to.

mod defaults;
mod flow;
mod modules;
mod selection;

use std::collections::{HashMap, HashSet};

use self::defaults::Role;
use self::flow::Flow;
pub(crate) use self::modules::scopes;
pub use self::selection::Selection;
use crate::error::{demand, refusal};
use crate::program::{Program, SlotId, Step};
use crate::{Error, Result};

/// Stands for the layer "input" when that is a part of a tensor, and so has no slot of its own.
pub(crate) const VARIED_PART: SlotId = SlotId::MAX;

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
    /// The names under which a tensor can be read, and not replaced.
    read_only: HashSet<String>,
    /// The name of the part that varies, if one does, and the tensors that depend on it.
    followers: Option<(String, Vec<bool>)>,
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

        for module in &modules {
            let Some((name, slot)) = &module.input else { continue };
            layers.by_name.entry(name.clone()).or_insert(*slot);
            if flow.readers[*slot].iter().any(|reader| !module.steps.contains(reader)) {
                layers.read_only.insert(name.clone());
            }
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

    /// The input, the layers that a file declares, and no others. Each line of the list has a
    /// tensor, some marks and the layer's name, with a space between them. The marks are `*` for a
    /// default layer, `-` for another that is listed, and `!` for one that cannot be replaced.
    pub fn declared(program: &Program, input: SlotId, list: &str) -> Result<Self> {
        let slots: HashMap<_, _> =
            program.slots.iter().map(|slot| slot.name.as_str()).zip(0..).collect();
        let mut layers = Self::default();
        layers.declare(program, input, "*", "input");
        for line in list.lines() {
            let &[tensor, marks, name] = &line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                return Err(refusal!("the model's list of layers has the line {line:?}"));
            };
            let slot = *slots
                .get(tensor)
                .ok_or_else(|| refusal!("the layer {name:?} is no tensor of the model"))?;
            layers.declare(program, slot, marks, name);
        }
        Ok(layers)
    }

    fn declare(&mut self, program: &Program, slot: SlotId, marks: &str, name: &str) {
        self.by_name.insert(name.into(), slot);
        self.read_only.extend(marks.contains('!').then(|| name.into()));
        if marks.contains(['*', '-']) {
            let info = LayerInfo {
                name: name.into(),
                operator: program.producer(slot).map_or("Input".into(), Step::operator),
                tensor: program.slots[slot].name.clone(),
                modules: Vec::new(),
                default: marks.contains('*'),
            };
            self.add(slot, info);
        }
    }

    /// The layers of a model in which nothing varies.
    pub fn without_input(mut self) -> Self {
        self.list.remove(0);
        self.slots.remove(0);
        self.by_name.remove("input");
        self
    }

    /// The layers of a model in which a part of this tensor varies. That part is the input.
    pub fn following(mut self, program: &Program, tensor: SlotId, part: &str) -> Self {
        let follows = program.followers(tensor);
        let mut listed = std::mem::take(&mut self.slots).into_iter().zip(self.list.split_off(0));
        if let Some((_, input)) = listed.next() {
            let name = program.slots[tensor].name.clone();
            self.add(VARIED_PART, LayerInfo { tensor: name, modules: Vec::new(), ..input });
        }
        for (slot, info) in listed.filter(|&(slot, _)| follows[slot]) {
            let default = info.default && (slot != tensor || info.name == "output");
            self.add(slot, LayerInfo { default, ..info });
        }
        self.by_name.insert("input".into(), VARIED_PART);
        Self { followers: Some((part.into(), follows)), ..self }
    }

    /// The tensor of a layer that is to vary.
    pub fn replaceable(&self, program: &Program, name: &str) -> Result<SlotId> {
        let slot = self.find(name)?;
        let tensor = &program.slots[slot].name;
        let is_shared = self.read_only.contains(name);
        demand!(
            !is_shared || self.find(tensor).ok() != Some(slot),
            "{name:?} cannot vary by itself, since other modules read the same tensor",
            "to replace it for all of them, vary {tensor:?}"
        );
        demand!(
            !is_shared,
            "{name:?} cannot vary, since the module shares tensors that it changes in place",
            "write `x = x + y` for `x += y`, and use activations with `inplace=False`"
        );
        Ok(slot)
    }

    /// Where a layer comes in the network.
    pub fn rank(&self, name: &str, slot: SlotId) -> impl Ord + use<> {
        (slot != VARIED_PART, slot, self.list.iter().position(|layer| layer.name == name))
    }

    /// Every name of a layer that can be measured, listed or not, in network order.
    pub fn names(&self) -> Vec<String> {
        let mut names =
            Vec::from_iter(self.by_name.iter().filter(|(_, slot)| self.follows(**slot)));
        names.sort_by_key(|&(name, &slot)| (slot != VARIED_PART, slot, name));
        names.into_iter().map(|(name, _)| name.clone()).collect()
    }

    fn follows(&self, slot: SlotId) -> bool {
        self.followers.as_ref().is_none_or(|(_, follows)| follows.get(slot) != Some(&false))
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
        let slot = self.by_name.get(name).copied().ok_or_else(|| Error::UnknownLayer {
            name: name.into(),
            guess: crate::did_you_mean(name, self.by_name.keys()),
            count: self.list.len(),
        })?;
        let part = self.followers.as_ref().map_or("", |(part, _)| part);
        demand!(
            self.follows(slot),
            "the layer {name:?} does not depend on {part:?}, which varies",
            "measure layers that come after it"
        );
        Ok(slot)
    }
}
