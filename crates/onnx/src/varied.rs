//! What a manifold's inputs take the place of: an input of the model, or a part of any layer.

use crate::data::Kind;
use crate::error::demand;
use crate::inputs::Inputs;
use crate::layers::{Layers, Selection};
use crate::program::{Program, SlotId, Source};
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub(crate) enum Varied {
    /// The input at this place in [`Program::inputs`].
    Input(usize),
    /// A part of a tensor. All else follows from the fixed inputs.
    Part(SlotId, Selection),
    /// Every input is fixed, or holds whole numbers.
    Nothing,
}

impl Varied {
    /// What the user's choices make vary, and the layers that can then be measured.
    pub fn with_layers(program: &Program, inputs: &Inputs) -> Result<(Self, Layers)> {
        let slot = |&port: &usize| &program.slots[program.inputs[port].slot];
        let is_real = |port: &usize| slot(port).kind() == Kind::Real;
        let layers_from = |port: usize| match &inputs.layers {
            Some(list) => Layers::declared(program, program.inputs[port].slot, list),
            None => Layers::new(program, program.inputs[port].slot),
        };
        // Layers have the names that they get from the first floating-point input, if there is one.
        let mut ports = Vec::from_iter(0..program.inputs.len());
        ports.sort_by_key(|port| (!matches!(slot(port).source, Source::Input), !is_real(port)));
        let first = *ports.first().ok_or(Error::NoRealInput)?;
        let named = |name: &str| ports.iter().copied().find(|port| slot(port).name == name);

        let Some(name) = &inputs.varied else {
            let is_free = |port: &usize| {
                matches!(slot(port).source, Source::Input)
                    && !inputs.fixed.contains_key(&slot(port).name)
                    && !inputs.is_at_rest
            };
            return Ok(match ports.iter().copied().filter(is_real).find(is_free) {
                Some(port) => (Self::Input(port), layers_from(port)?),
                None => (Self::Nothing, layers_from(first)?.without_input()),
            });
        };
        if let Some(port) = named(name).or((name == "input").then_some(first)) {
            is_real(&port).then_some(()).ok_or(Error::NoRealInput)?;
            let is_fixed = inputs.fixed.contains_key(&slot(&port).name);
            demand!(!is_fixed, "{name:?} cannot both vary and be fixed", "leave one of them out");
            return Ok((Self::Input(port), layers_from(port)?));
        }
        let part_of = |layers: Layers| {
            let part = Selection::parse(name, |name| layers.find(name).is_ok());
            let tensor = match named(&part.base) {
                Some(port) => program.inputs[port].slot,
                None => layers.replaceable(program, &part.base)?,
            };
            if program.slots[tensor].kind() != Kind::Real {
                return Err(Error::NoRealInput);
            }
            Ok((Self::Part(tensor, part), layers.following(program, tensor, name)))
        };
        // A model of token ids may also have floating-point inputs, such as a cache.
        let found = layers_from(first).and_then(part_of);
        let others = ports[1..].iter().filter(|_| inputs.layers.is_none()).take(8);
        let mut elsewhere = others.filter_map(|&port| layers_from(port).and_then(part_of).ok());
        found.or_else(|error| {
            elsewhere.next().ok_or_else(|| match error {
                Error::UnknownLayer { guess, .. } if guess.is_empty() => Error::UnknownVaried {
                    name: name.clone(),
                    inputs: ports.iter().map(|port| slot(port).name.clone()).collect(),
                },
                other => other,
            })
        })
    }
}
