//! Evaluating a program or a node at any number of points, on the calling thread.

use crate::{Program, Workspace, zeros};
use pullback_graph::{Error, Graph, NodeId, Precision, Result, Streams, Tensor};

impl Workspace<'_> {
    /// Writes the jets at some inputs to one array (point, unit, stream) for each tap. With a seed
    /// they are [jittered](Self::start_jittered).
    pub fn fill(&mut self, inputs: &[f64], seed: Option<u64>, taps: &mut [&mut [f64]]) {
        let Program { block, input, streams, .. } = *self.program;
        let streams = streams.count();
        for (index, inputs) in inputs.chunks(block * input.units.max(1)).enumerate() {
            match seed {
                Some(seed) => self.start_jittered(inputs, seed),
                None => self.start(inputs),
            }
            while let Some((tap, jets)) = self.next_tap() {
                let points = taps[tap].chunks_mut((jets.units() * streams).max(1));
                for (point, out) in points.skip(index * block).take(block).enumerate() {
                    for stream in 0..streams {
                        let units = out[stream..].iter_mut().step_by(streams).enumerate();
                        units.for_each(|(unit, out)| *out = jets.get(stream, unit, point));
                    }
                }
            }
        }
    }
}

impl Program {
    /// The jets of the only tap, which has this many units, as an array (point, unit, stream).
    pub fn collect(&self, inputs: &[f64], units: usize) -> Result<Vec<f64>> {
        let size = self.input.units;
        if size == 0 || !inputs.len().is_multiple_of(size) {
            let message = format!("{} numbers are not a batch of inputs of {size}", inputs.len());
            return Err(Error::Shape(message));
        }
        let mut jets = zeros(inputs.len() / size * units * self.streams.count())?;
        self.workspace()?.fill(inputs, None, &mut [&mut jets]);
        Ok(jets)
    }
}

/// Running a graph with the kernels.
pub trait Evaluate {
    /// The jets of a node at a batch of inputs, as an array (point, unit, stream). A point holds
    /// the elements of all inputs, one after another.
    fn jets(&self, inputs: &[f64], node: NodeId, streams: Streams) -> Result<Vec<f64>>;

    /// The value of a node for a batch of inputs, one after another.
    fn evaluate(&self, inputs: &[f64], node: NodeId, precision: Precision) -> Result<Vec<f64>>;

    /// The value of a node with its first and second derivative along the line value + t·tangent.
    fn along(&self, value: &[f64], tangent: &[f64], node: NodeId) -> Result<[Vec<f64>; 3]>;

    /// [`Graph::constant_value`], at the speed of the kernels.
    fn computed(&self, id: NodeId) -> Result<Tensor>;
}

impl Evaluate for Graph {
    fn jets(&self, inputs: &[f64], node: NodeId, streams: Streams) -> Result<Vec<f64>> {
        let points = inputs.len() / self[Self::INPUT].size().max(1);
        Program::once(self, &[node], streams, points)?.collect(inputs, self[node].size())
    }

    fn evaluate(&self, inputs: &[f64], node: NodeId, precision: Precision) -> Result<Vec<f64>> {
        let mut graph = Self::new(self.shape(Self::INPUT))?;
        let input = graph.round_to(precision, Self::INPUT)?;
        let node = graph.append(self, input, &[node])?[0];
        graph.jets(inputs, node, Streams::VALUE)
    }

    fn along(&self, value: &[f64], tangent: &[f64], node: NodeId) -> Result<[Vec<f64>; 3]> {
        let mut line = Self::new(&[1])?;
        let tangent = Tensor::new(&[1, tangent.len()], tangent.to_vec())?;
        let input =
            line.dense(Self::INPUT, tangent, Tensor::new(&[value.len()], value.to_vec())?)?;
        let node = line.append(self, input, &[node])?[0];
        let jets = line.jets(&[0.0], node, Streams { coordinates: 1, second_order: true })?;
        Ok([0, 1, 2].map(|stream| jets.iter().skip(stream).step_by(3).copied().collect()))
    }

    fn computed(&self, id: NodeId) -> Result<Tensor> {
        if self[id].varies {
            return Err(Error::NotConstant("a constant"));
        }
        self.stored_value(id).map_or_else(|| Program::constant(self, id), Ok)
    }
}
