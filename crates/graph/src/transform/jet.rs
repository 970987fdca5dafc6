//! Forward mode: a node for each stream of each node.
//!
//! This is the specification of the CPU's fused kernels, and a property test holds the two together.

use super::symbol::{Scribe, Symbol};
use crate::rules::{chain, leibniz, spline, taylor, ties};
use crate::{
    Comparison, Function, Graph, NodeId, Number, Op, Result, Rewrite, SparseRows, Streams, Tensor,
};

/// The node of each stream of a jet, or `None` for a derivative that is zero everywhere.
pub type JetNodes = Vec<Option<NodeId>>;

impl Graph {
    /// A graph of the same inputs that computes the jets of `outputs`. The coordinates are the
    /// elements of the first input.
    pub fn jet(&self, outputs: &[NodeId], streams: Streams) -> Result<(Self, Vec<JetNodes>)> {
        let mut new = self.with_inputs_alone();
        let fixed = |&input| [vec![Some(input)], vec![None; streams.count() - 1]].concat();
        let mut inputs: Vec<JetNodes> = new.inputs().iter().map(fixed).collect();
        for i in 0..streams.coordinates {
            let unit = Vec::from_iter((0..streams.coordinates).map(|j| f64::from(i == j)));
            let unit = new.constant(Tensor::new(self.shape(Self::INPUT), unit)?)?;
            inputs[0][streams.first(i)] = Some(unit);
        }
        let jets = new.append_jets(self, inputs, outputs, streams)?;
        Ok((new, jets))
    }

    /// [`append_with`](Self::append_with) for jets: given those of `other`'s inputs, in the shapes
    /// of those inputs, it adds those of its `outputs`.
    pub fn append_jets(
        &mut self,
        other: &Self,
        inputs: Vec<JetNodes>,
        outputs: &[NodeId],
        streams: Streams,
    ) -> Result<Vec<JetNodes>> {
        let forward = Forward { streams, breaks_ties: streams.coordinates > 0 };
        Rewrite::new(other, self, inputs).run(outputs, |pass, id| forward.node(pass, id))
    }

    /// A graph with one more input, a tangent of the first, and for each of `outputs` its value and
    /// its tangent. The tangents are linear in that input, so a tie takes a fixed side of its switch.
    pub fn linearize(&self, outputs: &[NodeId]) -> Result<(Self, Vec<[NodeId; 2]>)> {
        let mut new = self.with_inputs_alone();
        let mut inputs = Vec::from_iter(new.inputs().iter().map(|&input| vec![Some(input), None]));
        inputs[0][1] = Some(new.add_input(self.shape(Self::INPUT))?);
        let streams = Streams { coordinates: 1, second_order: false };
        let forward = Forward { streams, breaks_ties: false };
        let jets =
            Rewrite::new(self, &mut new, inputs).run(outputs, |pass, id| forward.node(pass, id))?;
        let pairs = jets.iter().zip(outputs).map(|(jet, &output)| {
            Ok([
                new.or_zeros(jet[0], self.shape(output))?,
                new.or_zeros(jet[1], self.shape(output))?,
            ])
        });
        let pairs = pairs.collect::<Result<_>>()?;
        Ok((new, pairs))
    }
}

#[derive(Clone, Copy)]
struct Forward {
    streams: Streams,
    breaks_ties: bool,
}

impl Forward {
    /// The jet of an old node.
    fn node(self, pass: &mut Rewrite<JetNodes>, id: NodeId) -> Result<JetNodes> {
        let (old, operands) = (pass.old, pass.operands(id));
        let (node, mut jet) = (&old[id], vec![None; self.streams.count()]);
        let values: Vec<_> = operands.iter().filter_map(|x| x[0]).collect();
        let is_fixed = operands.iter().all(|x| x[1..].iter().all(Option::is_none));
        match &node.op {
            // A spline is always written out, so that no back end needs to know one.
            op if is_fixed && !matches!(op, Op::Sample { .. }) => {
                jet[0] = Some(pass.again(id, &values)?)
            }
            // Linear in the first operand. Any others have no derivatives that count.
            Op::Narrow
            | Op::Reshape
            | Op::View { .. }
            | Op::Mix { .. }
            | Op::Conv(_)
            | Op::Take { .. }
            | Op::Scatter { .. } => {
                for (stream, x) in jet.iter_mut().zip(&operands[0]) {
                    *stream =
                        x.map(|x| pass.again(id, &[&[x], &values[1..]].concat())).transpose()?;
                }
            }
            Op::Concat { .. } => {
                for s in (0..jet.len()).filter(|&s| operands.iter().any(|x| x[s].is_some())) {
                    let parts = operands.iter().zip(&node.operands);
                    let parts = parts.map(|(x, &own)| pass.new.or_zeros(x[s], old.shape(own)));
                    let parts = parts.collect::<Result<Vec<_>>>()?;
                    jet[s] = Some(pass.again(id, &parts)?);
                }
            }
            Op::Max { axis, groups, seamless } => {
                let best = pass.again(id, &values)?;
                jet[0] = Some(best);
                if !groups.indices().is_empty() {
                    let breaks_ties = self.breaks_ties && !seamless;
                    let forward = Self { breaks_ties, ..self };
                    let places = forward.winners(pass.new, &operands[0], best, *axis, groups)?;
                    for (stream, x) in jet.iter_mut().zip(&operands[0]).skip(1) {
                        *stream = x
                            .map(|x| of_winners(pass.new, x, places, *axis, groups))
                            .transpose()?;
                    }
                }
            }
            _ => {
                let scribe = Scribe::new(pass.new, self.breaks_ties);
                let mut symbols = vec![scribe.symbol(None); jet.len()];
                let read = |operand: usize, stream: usize| scribe.symbol(operands[operand][stream]);
                self.formula(&scribe, old, id, &read, &mut |stream, symbol| {
                    symbols[stream] = symbol
                });
                for (stream, symbol) in symbols.into_iter().enumerate() {
                    if stream == 0 || !symbol.is_zero() {
                        let held = symbol.node();
                        jet[stream] =
                            Some(scribe.build(|graph| graph.broadcast(held, &node.shape)).node());
                    }
                }
                scribe.finish()?;
            }
        }
        Ok(jet)
    }

    /// Applies the rule of a primitive that is not linear. `read` takes an operand and a stream.
    fn formula<'s, 'g>(
        self,
        scribe: &'s Scribe<'g>,
        old: &Graph,
        id: NodeId,
        read: &dyn Fn(usize, usize) -> Symbol<'s, 'g>,
        write: &mut dyn FnMut(usize, Symbol<'s, 'g>),
    ) {
        let (streams, zero, x) = (self.streams, scribe.symbol(None), read(0, 0));
        match &old[id].op {
            Op::Combine(factors) => {
                for stream in 0..streams.count() {
                    let terms = factors.iter().enumerate().map(|(n, &c)| read(n, stream) * c);
                    write(stream, terms.fold(zero, |sum, term| sum + term));
                }
            }
            Op::Map(function) => {
                let heading = || ties::heading(zero, streams, |stream| read(0, stream));
                let [value, slope, bend] = taylor(*function, x, heading);
                // These values take one step by themselves, and several as their rules have them.
                use Function::{Clip, Elu, LeakyRelu, Power, Relu};
                let is_direct =
                    matches!(function, Clip(..) | Elu(_) | LeakyRelu(_) | Power(_) | Relu);
                let value = if is_direct { x.apply(*function) } else { value };
                write(0, value);
                chain(streams, slope.settled(), bend, |stream| read(0, stream), write);
            }
            Op::Sample { spline: table, mirrored } => {
                let position = |stream: usize| {
                    let both = read(0, stream);
                    let held = (!both.is_zero()).then(|| both.node());
                    let part = |n| held.map(|held| scribe.build(|g| g.slice(held, 0, n, 1, 1)));
                    [0, 1].map(|n| part(n).unwrap_or(zero))
                };
                let (at, size) = (position(0), &table.shape()[1..]);
                let [rows, columns] =
                    [0, 1].map(|n| spline::around(at[n].floor(), size[n], *mirrored));
                let flat = scribe.build(|graph| {
                    let whole = graph.constant(table.clone())?;
                    graph.reshape(whole, &[table.shape()[0], size[0] * size[1]])
                });
                let row = |n: usize| {
                    let places = columns.map(|column| (rows[n] * size[1] as f64 + column).node());
                    places.map(|places| scribe.build(|graph| graph.take(flat.node(), places, 1)))
                };
                let bases = at.map(|at| spline::basis(at - at.floor()));
                spline::sample(
                    streams,
                    &bases,
                    spline::noise(table, old[id].precision),
                    row,
                    position,
                    write,
                );
            }
            op @ (Op::Mul | Op::MatMul) => {
                leibniz(
                    streams,
                    |stream| [read(0, stream), read(1, stream)],
                    |stream, pairs| {
                        write(
                            stream,
                            pairs.iter().fold(zero, |sum, &(a, b)| sum + a.times(op.clone(), b)),
                        )
                    },
                );
            }
            Op::Compare(comparison) => {
                let heading = || ties::heading(zero, streams, |s| read(0, s) - read(1, s));
                write(0, ties::holds(*comparison, x, read(1, 0), heading));
            }
            _ => {
                for stream in 0..streams.count() {
                    write(stream, Symbol::select(x, read(1, stream), read(2, stream)));
                }
            }
        }
    }

    /// The place along an axis of the largest member of each group, whose value is `best`. Among
    /// equals it is the steepest if ties are broken, and then the first.
    fn winners(
        self,
        graph: &mut Graph,
        x: &JetNodes,
        best: NodeId,
        axis: usize,
        groups: &SparseRows,
    ) -> Result<NodeId> {
        let (shape, from) = (graph.shape(best).to_vec(), x[0].map(|x| graph.shape(x).to_vec()));
        let from = from.unwrap_or_default();
        let scribe = Scribe::new(graph, true);
        let slope =
            ties::slope(scribe.symbol(None), self.streams, |stream| scribe.symbol(x[stream]));
        let slope = (self.breaks_ties && !slope.is_zero()).then(|| slope.node());
        scribe.finish()?;

        // The members go along a new axis. A short group repeats its last.
        let width = (0..groups.len()).map(|row| groups.row(row).0.len()).max().unwrap_or(1);
        let member = |at: usize| {
            let group = groups.row(at / width).0;
            group.get(at % width).or(group.last()).copied().unwrap_or(0)
        };
        let places = Vec::from_iter((0..groups.len() * width).map(member));
        let with_width = |width| [&shape[..=axis], &[width], &shape[axis + 1..]].concat();
        let members = |graph: &mut Graph, x: NodeId| {
            let all = places.iter().copied().eq(0..from[axis]);
            let members = if all { x } else { graph.gather(x, axis, &places)? };
            graph.reshape(members, &with_width(width))
        };

        let (values, never) =
            (members(graph, x[0].unwrap_or(best))?, graph.scalar(f64::NEG_INFINITY)?);
        let best = graph.reshape(best, &with_width(1))?;
        let mut leads = graph.compare(Comparison::Equal, values, best)?;
        if let Some(slope) = slope {
            let slopes = members(graph, slope)?;
            let slopes = graph.select(leads, slopes, never, true)?;
            let steepest = graph.max(slopes, axis + 1)?;
            leads = graph.compare(Comparison::Equal, slopes, steepest)?;
        }
        let table = [&[groups.len(), width], &vec![1; shape.len() - axis - 1][..]].concat();
        let earliness = Vec::from_iter(places.iter().map(|&place| (from[axis] - place) as f64));
        let earliness = graph.constant(Tensor::new(&table, earliness)?)?;
        let earliness = graph.mul(leads, earliness)?;
        let earliest = graph.max(earliness, axis + 1)?;
        let len = graph.scalar(from[axis] as f64)?;
        let place = graph.sub(len, earliest)?;
        graph.reshape(place, &shape)
    }
}

/// A derivative of `x` at the winner of each group, and zero for a group that is empty.
fn of_winners(
    graph: &mut Graph,
    x: NodeId,
    places: NodeId,
    axis: usize,
    groups: &SparseRows,
) -> Result<NodeId> {
    let taken = graph.take(x, places, axis)?;
    let own = |row: usize| groups.row(row).0.first().map(|_| (row, 1.0));
    if (0..groups.len()).all(|row| own(row).is_some()) {
        return Ok(taken);
    }
    graph.mix(taken, axis, (0..groups.len()).map(own).collect())
}
