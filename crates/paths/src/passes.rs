//! A layer's values, Jv and Jᵀu at many points. Each costs about one pass through the network,
//! however many coordinates there are.

use std::sync::atomic::AtomicBool;

use pullback_cpu::{Program, Workspace};
use pullback_geometry::linear::distance;
use pullback_geometry::{Error, Pipeline, Result, ensure_weights_fit};
use pullback_graph::{Graph, LinearPart, NodeId, Streams};

use crate::chart::Chart;
use crate::representation::BLOCK;

/// A program of plain values, whose taps make one row for each point.
struct Pass {
    program: Program,
    /// The numbers of one point's input.
    inputs: usize,
    /// Where each tap starts in a row, and then the row's length.
    starts: Vec<usize>,
}

impl Pass {
    fn new(graph: &Graph, taps: &[NodeId]) -> Result<Self> {
        ensure_weights_fit(graph, taps)?;
        let mut starts = vec![0];
        taps.iter().for_each(|&tap| starts.push(starts[starts.len() - 1] + graph[tap].size()));
        Ok(Self {
            program: Program::new(graph, taps, Streams::VALUE, BLOCK)?,
            inputs: graph.inputs().iter().map(|&input| graph[input].size()).sum(),
            starts,
        })
    }

    fn width(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }
}

pub(crate) struct Passes {
    /// x ↦ (the factors of J, z)
    forward: Pass,
    /// (the factors of J, u) ↦ Jᵀu
    backward: Pass,
    /// (x, v) ↦ (z, Jv)
    tangent: Pass,
    pub units: usize,
    /// The multiply-adds of one pass at one point.
    pub operations: f64,
}

impl Passes {
    pub fn new(pipeline: &Pipeline) -> Result<Self> {
        let (graph, taps) = pipeline.graph.in_any_order(&pipeline.taps)?;
        let (graph, taps) = graph.simplified(&taps)?;
        let (linear, pairs) = graph.linearize(&taps)?;
        let [value, tangent] = pairs[0];
        let LinearPart { factors, graph: part, output } = linear.linear_part(tangent)?;
        let (transposed, gradient) = part.transposed(&[output])?;
        let mut plain = graph.with_inputs_alone();
        let read = plain.append(&linear, Graph::INPUT, &[&factors[..], &[value]].concat())?;
        Ok(Self {
            forward: Pass::new(&plain, &read)?,
            backward: Pass::new(&transposed, &[gradient])?,
            tangent: Pass::new(&linear, &[value, tangent])?,
            units: graph[taps[0]].size(),
            operations: graph.multiply_adds(&taps),
        })
    }

    /// The memory that each thread needs.
    pub fn workspace_bytes(&self) -> usize {
        let bytes = |pass: &Pass| {
            pass.program.workspace_bytes() + 2 * self.block() * pass.width() * size_of::<f64>()
        };
        [&self.forward, &self.backward, &self.tangent].map(bytes).iter().sum()
    }

    fn block(&self) -> usize {
        [&self.forward, &self.backward, &self.tangent]
            .iter()
            .fold(1, |most, pass| most.max(pass.program.block()))
    }

    pub fn tracer<'a>(&'a self, wrapping: Chart<'a>, stop: &'a AtomicBool) -> Result<Tracer<'a>> {
        let runner = |pass: &'a Pass| -> Result<_> {
            Ok(Runner { pass, workspace: pass.program.workspace()?.stopping_on(stop) })
        };
        Ok(Tracer {
            passes: self,
            wrapping,
            forward: runner(&self.forward)?,
            backward: runner(&self.backward)?,
            tangent: runner(&self.tangent)?,
            rows: Default::default(),
        })
    }
}

struct Runner<'a> {
    pass: &'a Pass,
    workspace: Workspace<'a>,
}

impl Runner<'_> {
    /// Sets a row for each input.
    fn run(&mut self, inputs: &[f64], rows: &mut Vec<f64>) -> Result<()> {
        let (Pass { program, inputs: size, starts }, width) = (self.pass, self.pass.width());
        rows.resize(inputs.len() / size * width, 0.0);
        let block = program.block();
        for (inputs, rows) in inputs.chunks(block * size).zip(rows.chunks_mut(block * width)) {
            self.workspace.start(inputs);
            for _ in 1..starts.len() {
                let (tap, jets) = self.workspace.next_tap().ok_or(Error::Interrupted)?;
                for (point, row) in rows.chunks_mut(width).enumerate() {
                    let units = row[starts[tap]..starts[tap + 1]].iter_mut().enumerate();
                    units.for_each(|(unit, number)| *number = jets.get(0, unit, point));
                }
            }
        }
        Ok(())
    }
}

/// One thread's means of running the passes.
pub(crate) struct Tracer<'a> {
    pub passes: &'a Passes,
    wrapping: Chart<'a>,
    forward: Runner<'a>,
    backward: Runner<'a>,
    tangent: Runner<'a>,
    rows: [Vec<f64>; 2],
}

/// The layer at both ends of a path.
pub(crate) type Ends = [Vec<f64>; 2];

impl Tracer<'_> {
    /// The lengths of a polyline's chords.
    pub fn chords(&mut self, nodes: &[f64]) -> Result<(Vec<f64>, Ends)> {
        let (width, units) = (self.forward.pass.width(), self.passes.units);
        let (mut chords, mut first, mut last) = (Vec::new(), Vec::new(), Vec::new());
        for block in nodes.chunks(self.passes.block() * self.wrapping.dimension()) {
            self.forward.run(&self.wrapping.wrapped(block), &mut self.rows[0])?;
            for value in self.rows[0].chunks(width).map(|row| &row[width - units..]) {
                match first.is_empty() {
                    true => first = value.to_vec(),
                    false => chords.push(distance(&last, value)),
                }
                value.clone_into(&mut last);
            }
        }
        Ok((chords, [first, last]))
    }

    /// The chords of a polyline with these inner nodes, and the gradient of ½ Σ |chord|² at each
    /// node, which is Jᵀ(2zₙ − zₙ₋₁ − zₙ₊₁). Only two blocks of the layer are ever held.
    pub fn gradient(&mut self, inner: &[f64], ends: &Ends) -> Result<(Vec<f64>, Vec<f64>)> {
        let (width, units) = (self.forward.pass.width(), self.passes.units);
        let (mut chords, mut gradient, mut part) = (Vec::new(), Vec::new(), Vec::new());
        let (mut before, [rows, next_rows]) = (ends[0].clone(), &mut self.rows);
        let inner = self.wrapping.wrapped(inner);
        let mut blocks = inner.chunks(self.passes.block() * self.wrapping.dimension());
        self.forward.run(blocks.next().unwrap_or_default(), rows)?;
        while !rows.is_empty() {
            self.forward.run(blocks.next().unwrap_or_default(), next_rows)?;
            let mut rest = &mut rows[..];
            while let Some(row) = rest.split_off_mut(..width) {
                let following = [&*rest, &next_rows[..]].into_iter().find(|rows| !rows.is_empty());
                let after = following.map_or(&ends[1][..], |rows| &rows[width - units..width]);
                let (factors, value) = row.split_at_mut(width - units);
                // A branch that is not taken may have no slope, and its share is zero.
                factors.iter_mut().for_each(|x| *x = if x.is_finite() { *x } else { 0.0 });
                chords.push(distance(&before, value));
                for ((z, before), after) in value.iter_mut().zip(&mut before).zip(after) {
                    (*z, *before) = ((*z - *before) + (*z - after), *z);
                }
            }
            self.backward.run(rows, &mut part)?;
            gradient.extend(&part);
            std::mem::swap(rows, next_rows);
        }
        chords.push(distance(&before, &ends[1]));
        Ok((chords, gradient))
    }

    /// Hands z and Jv to `take`, for each point that is followed by its v.
    pub fn tangents(&mut self, states: &[f64], mut take: impl FnMut(&[f64], &[f64])) -> Result<()> {
        let (k, units) = (self.wrapping.dimension(), self.passes.units);
        for block in states.chunks(self.passes.block() * 2 * k) {
            let wrapped =
                |state: &[f64]| [&self.wrapping.wrapped(&state[..k]), &state[k..]].concat();
            let block = Vec::from_iter(block.chunks(2 * k).flat_map(wrapped));
            self.tangent.run(&block, &mut self.rows[0])?;
            self.rows[0].chunks(2 * units).for_each(|row| take(&row[..units], &row[units..]));
        }
        Ok(())
    }
}
