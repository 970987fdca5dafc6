//! If, Loop and Scan. Their paths must not depend on the input, so they are written out.

use super::Lowering;
use crate::builder::Id;
use crate::error::{demand, ensure, refusal};
use crate::ops::{Call, Value};
use crate::program::{Body, Step};
use crate::{Error, Result};

/// What one turn of a loop counts for in the budget of work, which so allows 65,536 in all.
const TURN: usize = 1024;

impl Lowering<'_> {
    /// The results of a step that [has bodies](Step::is_control_flow).
    pub(super) fn control(&mut self, step: &Step, c: &Call) -> Result<Vec<Value>> {
        let body = |name: &'static str| {
            c.accept(&[name]);
            let found = step.bodies.iter().find(|body| body.name == name);
            found.ok_or_else(|| refusal!("the attribute {name:?} is missing"))
        };
        let results = match step.node.op_type.as_str() {
            "If" => {
                let branches = [body("else_branch")?, body("then_branch")?];
                let taken = usize::from(self.holds(c.input(0)?)?);
                self.call(branches[taken], Vec::new())?
            }
            "Loop" => self.repeat(c, body("body")?)?,
            _ => self.scan(c, body("body")?)?,
        };
        c.check_all_read()?;
        Ok(results)
    }

    fn holds(&mut self, condition: Id) -> Result<bool> {
        demand!(
            !self.builder.varies(condition),
            "its condition depends on the input",
            "choose with Where, and let loops run a fixed number of times"
        );
        Ok(self.builder.number(condition)? != 0.0)
    }

    fn call(&mut self, body: &Body, arguments: Vec<Value>) -> Result<Vec<Value>> {
        let (taken, given) = (body.inputs.len(), arguments.len());
        ensure!(taken == given, "its body takes {taken} inputs, and is given {given}");
        self.builder.spend(TURN.max(body.steps.len()))?;
        body.inputs.iter().zip(arguments).for_each(|(&slot, x)| self.values[slot] = Some(x));
        body.steps.iter().try_for_each(|step| self.run(step))?;
        body.outputs.iter().map(|&slot| self.value(slot)).collect()
    }

    /// The body takes the turn, the condition and the state. It gives the last two, and more
    /// tensors, which are stacked.
    fn repeat(&mut self, c: &Call, body: &Body) -> Result<Vec<Value>> {
        let count = c.optional(0)?.map_or(Ok(f64::INFINITY), |count| self.builder.number(count))?;
        let (mut state, mut turns) = (c.values_from(2)?, Vec::new());
        ensure!(body.outputs.len() > state.len(), "its body has too few outputs");
        let is_conditional = c.optional(1)?.is_some();
        let mut condition = c.optional(1)?.map_or_else(|| self.builder.scalar(1.0), Ok)?;
        while (turns.len() as f64) < count && (!is_conditional || self.holds(condition)?) {
            let (turn, carried) = (self.builder.scalar(turns.len() as f64)?, state.len());
            let arguments = [turn, condition].map(Value::Tensor).into_iter().chain(state);
            state = self.call(body, arguments.collect())?;
            condition = tensor(&state.remove(0))?;
            turns.push(state.split_off(carried));
        }
        for output in 0..body.outputs.len() - 1 - state.len() {
            state.push(self.stacked(&turns, output, 0, false)?);
        }
        Ok(state)
    }

    /// The body takes the state and a slice of each scanned input, and gives the state and a slice
    /// of each scanned output.
    fn scan(&mut self, c: &Call, body: &Body) -> Result<Vec<Value>> {
        let (mut state, count) = (c.values_from(0)?, c.count("num_scan_inputs")?);
        let carried = state.len().checked_sub(count).filter(|&len| len <= body.outputs.len());
        let carried = carried.ok_or_else(|| refusal!("its inputs do not fit its body"))?;
        let setting = |name, index: usize| -> Result<i64> {
            let list = c.ints(name)?.map_or(Some(0), |list| list.get(index).copied());
            list.ok_or_else(|| refusal!("the attribute {name:?} is too short"))
        };
        c.accept(&["scan_output_axes", "scan_output_directions"]);
        let mut scanned = Vec::new();
        for (index, value) in state.split_off(carried).iter().enumerate() {
            let axis = self.builder.axis(tensor(value)?, setting("scan_input_axes", index)?)?;
            scanned.push((tensor(value)?, axis, setting("scan_input_directions", index)? != 0));
        }
        let lengths =
            Vec::from_iter(scanned.iter().map(|&(x, axis, _)| self.builder.shape(x)[axis]));
        ensure!(lengths.iter().all(|&len| len == lengths[0]), "its inputs differ in length");
        let mut turns = Vec::new();
        for turn in 0..lengths[0] {
            for &(x, axis, is_reversed) in &scanned {
                let position = if is_reversed { lengths[0] - 1 - turn } else { turn };
                state.push(Value::Tensor(self.builder.index(x, axis, position)?));
            }
            state = self.call(body, state)?;
            turns.push(state.split_off(carried));
        }
        for output in 0..body.outputs.len() - carried {
            let is_reversed = setting("scan_output_directions", output)? != 0;
            let axis = setting("scan_output_axes", output)?;
            state.push(self.stacked(&turns, output, axis, is_reversed)?);
        }
        Ok(state)
    }

    /// One output of all turns, along a new axis.
    fn stacked(
        &mut self,
        turns: &[Vec<Value>],
        output: usize,
        axis: i64,
        is_reversed: bool,
    ) -> Result<Value> {
        let mut parts =
            turns.iter().map(|turn| tensor(&turn[output])).collect::<Result<Vec<_>>>()?;
        let Some(&first) = parts.first() else {
            return Ok(Value::Tensor(self.builder.vector([])?));
        };
        if is_reversed {
            parts.reverse();
        }
        let wider = self.builder.unsqueeze(first, 0)?;
        let axis = self.builder.axis(wider, axis)?;
        Ok(Value::Tensor(self.builder.stack(&parts, axis)?))
    }
}

fn tensor(value: &Value) -> Result<Id> {
    match value {
        Value::Tensor(x) => Ok(*x),
        Value::Sequence(_) => Err(Error::Refused("a sequence stands where a tensor must".into())),
    }
}
