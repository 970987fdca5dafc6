//! RNN, GRU and LSTM, unrolled over time.

use pullback_graph::Function::{self, Relu, Sigmoid, Tanh};

use super::Call;
use super::Operator::{self, Many};
use crate::Result;
use crate::builder::{Builder, Id};
use crate::error::{ensure, refusal};

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "RNN" => Many(|c, b| unroll(c, b, Design::Plain)),
        "GRU" => Many(|c, b| unroll(c, b, Design::Gru(c.flag("linear_before_reset", false)?))),
        "LSTM" => Many(|c, b| {
            ensure!(!c.flag("input_forget", false)?, "\"input_forget\" is not supported");
            unroll(c, b, Design::Lstm)
        }),
        _ => return None,
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Design {
    Plain,
    /// With whether the reset gate acts after the recurrent product.
    Gru(bool),
    Lstm,
}

impl Design {
    /// The numbers of gates and of state vectors, and the default activations.
    fn parts(self) -> (usize, usize, &'static [Function]) {
        match self {
            Self::Plain => (1, 1, &[Tanh]),
            Self::Gru(_) => (3, 1, &[Sigmoid, Tanh]),
            Self::Lstm => (4, 2, &[Sigmoid, Tanh, Tanh]),
        }
    }
}

/// The states over time, then the last hidden state, then an LSTM's last cell state.
fn unroll(c: &Call, b: &mut Builder, design: Design) -> Result<Vec<Id>> {
    let directions: [(_, &[bool]); 3] =
        [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let directions = c.mode("direction", &directions)?;
    let (time_axis, batch_axis) = if c.flag("layout", false)? { (1, 0) } else { (0, 1) };
    let (x, (gates, states, defaults)) = (c.input(0)?, design.parts());
    let shape: [_; 3] = b.dims(x)?;
    let (steps, batch) = (shape[time_axis], shape[batch_axis]);
    ensure!(steps > 0, "the sequence is empty");
    b.spend(steps.saturating_mul(1024))?;
    let lengths = c.integers(b, 4)?.unwrap_or_default();
    ensure!(lengths.iter().all(|&len| len == steps as i64), "padded sequences are not supported");
    let [count, rows, units] = b.dims(c.input(2)?)?;
    let stated = c.int("hidden_size", units as i64)?;
    let fits = count == directions.len() && rows == gates * units && stated == units as i64;
    ensure!(fits, "the recurrent weights do not fit the layer");
    let functions = activations(c)?.unwrap_or(defaults.repeat(count));
    ensure!(functions.len() == count * defaults.len(), "the number of activations is wrong");

    let mut outputs = vec![Vec::new(); 1 + states];
    for (direction, &backwards) in directions.iter().enumerate() {
        let functions = &functions[direction * defaults.len()..];
        let cell = Cell::new(c, b, design, direction, units, functions)?;

        let initial = |index: usize| match c.optional(5 + index)? {
            Some(given) => {
                let state = b.index(given, time_axis, direction)?;
                b.broadcast(state, &[batch, units])
            }
            None => b.filled(&[batch, units], 0.0),
        };
        let mut state = (0..states).map(initial).collect::<Result<Vec<_>>>()?;
        let mut history = vec![state[0]; steps];
        for step in 0..steps {
            let time = if backwards { steps - 1 - step } else { step };
            // Projecting all steps at once would make a tensor that does not stay in cache.
            let input = b.index(x, time_axis, time)?;
            state = cell.step(b, input, &state)?;
            history[time] = state[0];
        }
        outputs[0].push(b.stack(&history, time_axis)?);
        outputs[1..].iter_mut().zip(state).for_each(|(output, last)| output.push(last));
    }
    // The axis of directions follows that of time, or takes its place.
    let axis = |output: usize| time_axis + usize::from(output == 0);
    outputs.iter().enumerate().map(|(output, parts)| b.stack(parts, axis(output))).collect()
}

fn activations(c: &Call) -> Result<Option<Vec<Function>>> {
    let function = |name: &String| match name.to_lowercase().as_str() {
        "relu" => Ok(Relu),
        "sigmoid" => Ok(Sigmoid),
        "tanh" => Ok(Tanh),
        _ => Err(refusal!("the activation {name:?} is not supported")),
    };
    c.texts("activations")?.map(|names| names.iter().map(function).collect()).transpose()
}

/// x·weights + bias, for some of the gates.
#[derive(Clone, Copy)]
struct Projection {
    weights: Id,
    bias: Id,
}

impl Projection {
    fn apply(self, b: &mut Builder, x: Id) -> Result<Id> {
        let product = b.matmul(x, self.weights)?;
        b.add(product, self.bias)
    }

    /// The sum of two projections, as one of both inputs side by side.
    fn joined(self, b: &mut Builder, other: Self) -> Result<Self> {
        let weights = b.concat(&[self.weights, other.weights], 0)?;
        Ok(Self { weights, bias: b.add(self.bias, other.bias)? })
    }

    fn columns(self, b: &mut Builder, start: usize, len: usize) -> Result<Self> {
        let weights = b.slice(self.weights, 1, start, 1, len)?;
        Ok(Self { weights, bias: b.slice(self.bias, 0, start, 1, len)? })
    }
}

/// One direction of a layer.
struct Cell<'a> {
    design: Design,
    units: usize,
    input: Projection,
    /// Except in a GRU, this projects the input and the hidden state side by side.
    recurrent: Projection,
    /// The recurrent projection of a GRU's candidate, if the reset gate acts before it.
    after_reset: Option<Projection>,
    /// An LSTM's weights from the cell state to its input, output and forget gates.
    peepholes: Option<Vec<Id>>,
    functions: &'a [Function],
    clip: Option<f64>,
}

impl<'a> Cell<'a> {
    fn new(
        c: &Call,
        b: &mut Builder,
        design: Design,
        direction: usize,
        units: usize,
        functions: &'a [Function],
    ) -> Result<Self> {
        let width = design.parts().0 * units;
        let biases = match c.optional(3)? {
            Some(biases) => b.index(biases, 0, direction)?,
            None => b.filled(&[2 * width], 0.0)?,
        };
        let biases = b.reshape(biases, &[2, width])?;
        let mut projection = |index: usize| -> Result<_> {
            let weights = b.index(c.input(1 + index)?, 0, direction)?;
            Ok(Projection {
                weights: b.transpose(weights, &[1, 0])?,
                bias: b.index(biases, 0, index)?,
            })
        };
        let (input, mut recurrent, mut after_reset) = (projection(0)?, projection(1)?, None);
        if design == Design::Gru(false) {
            after_reset = Some(recurrent.columns(b, 2 * units, units)?);
            recurrent = recurrent.columns(b, 0, 2 * units)?;
        } else if design != Design::Gru(true) {
            recurrent = input.joined(b, recurrent)?;
        }
        let peepholes = c.optional(7)?.map(|all| {
            let own = b.index(all, 0, direction)?;
            b.split(own, b.axis(own, 0)?, &[units; 3])
        });
        let (peepholes, clip) = (peepholes.transpose()?, c.optional_float("clip")?);
        ensure!(clip.is_none_or(|clip| clip > 0.0), "\"clip\" must be positive");
        Ok(Self { design, units, input, recurrent, after_reset, peepholes, functions, clip })
    }

    /// A gate's value from two shares of its argument.
    fn gate(&self, b: &mut Builder, function: usize, one: Id, other: Option<Id>) -> Result<Id> {
        let mut sum = b.add_bias(one, other)?;
        if let Some(clip) = self.clip {
            sum = b.map(Function::Clip(-clip, clip), sum)?;
        }
        b.map(self.functions[function], sum)
    }

    fn split(&self, b: &mut Builder, gates: Id, count: usize) -> Result<Vec<Id>> {
        b.split(gates, b.axis(gates, -1)?, &vec![self.units; count])
    }

    fn step(&self, b: &mut Builder, input: Id, state: &[Id]) -> Result<Vec<Id>> {
        let sums = |b: &mut Builder| {
            let both = b.concat(&[input, state[0]], 1)?;
            self.recurrent.apply(b, both)
        };
        match self.design {
            Design::Plain => Ok(vec![sums(b).and_then(|sums| self.gate(b, 0, sums, None))?]),
            Design::Gru(_) => Ok(vec![self.gru(b, input, state[0])?]),
            Design::Lstm => sums(b).and_then(|sums| self.lstm(b, sums, state[1])),
        }
    }

    /// (1 − update)·candidate + update·hidden
    fn gru(&self, b: &mut Builder, input: Id, hidden: Id) -> Result<Id> {
        let (drive, feedback) = (self.input.apply(b, input)?, self.recurrent.apply(b, hidden)?);
        let drive = self.split(b, drive, 3)?;
        let feedback = self.split(b, feedback, if self.after_reset.is_some() { 2 } else { 3 })?;
        let update = self.gate(b, 0, drive[0], Some(feedback[0]))?;
        let reset = self.gate(b, 0, drive[1], Some(feedback[1]))?;
        let recalled = match self.after_reset {
            Some(projection) => b.mul(reset, hidden).and_then(|x| projection.apply(b, x))?,
            None => b.mul(reset, feedback[2])?,
        };
        let candidate = self.gate(b, 1, drive[2], Some(recalled))?;
        let difference = b.sub(hidden, candidate)?;
        let kept = b.mul(update, difference)?;
        b.add(candidate, kept)
    }

    /// The gates are in the order input, output, forget, candidate.
    fn lstm(&self, b: &mut Builder, sums: Id, cell: Id) -> Result<Vec<Id>> {
        let sums = self.split(b, sums, 4)?;
        let gate = |b: &mut Builder, index: usize, cell| {
            let peep = self.peepholes.as_ref().map(|weights| b.mul(weights[index], cell));
            self.gate(b, 0, sums[index], peep.transpose()?)
        };
        let (input, forget) = (gate(b, 0, cell)?, gate(b, 2, cell)?);
        let candidate = self.gate(b, 1, sums[3], None)?;
        let (kept, added) = (b.mul(forget, cell)?, b.mul(input, candidate)?);
        let cell = b.add(kept, added)?;
        let (output, squashed) = (gate(b, 1, cell)?, b.map(self.functions[2], cell)?);
        Ok(vec![b.mul(output, squashed)?, cell])
    }
}
