//! Running a model on ordinary inputs.

use ndarray::{ArrayD, ArrayViewD};
use pullback_jet::{Graph, Precision, Program, Streams, zeros};

use super::{Model, default_precision};
use crate::{Result, Workers, ensure};

impl Model {
    /// The values of a layer for a batch of inputs along the first axis.
    pub fn run(
        &self,
        batch: ArrayViewD<f64>,
        layer: &str,
        dtype: Option<Precision>,
        workers: &mut Workers,
    ) -> Result<ArrayD<f64>> {
        let shape = batch.shape();
        ensure!(
            !shape.is_empty() && !shape[1..].contains(&0),
            "the batch has the shape {shape:?}",
            "give an array with one input to a row"
        );
        let network = self.lower(&shape[1..], &[layer.into()])?;
        ensure!(network.layers.len() == 1, "{layer:?} names several layers", "name one");
        let mut graph = Graph::new(&shape[1..])?;
        let input =
            graph.round_to(dtype.unwrap_or_else(|| default_precision(&network)), Graph::INPUT)?;
        let taps = graph.append(&network.graph, input, &[network.layers[0].1])?;
        let (count, size, units) = (shape[0], graph[Graph::INPUT].size(), graph[taps[0]].size());

        let program = Program::new(&graph, &taps, Streams::VALUE, count)?;
        let (inputs, mut values) = (batch.as_standard_layout(), zeros(count * units)?);
        let inputs =
            inputs.as_slice().expect("the layout is standard").chunks(program.block() * size);
        let blocks = inputs.zip(values.chunks_mut(program.block() * units.max(1)));
        workers.run("running", graph.multiply_adds(&taps) * count as f64, blocks, |queue| {
            let mut workspace = program.workspace()?.stopping_on(queue.stop);
            for (inputs, values) in queue {
                workspace.start(inputs);
                let Some((_, jets)) = workspace.next_tap() else { break };
                for (point, values) in values.chunks_mut(units).enumerate() {
                    values
                        .iter_mut()
                        .enumerate()
                        .for_each(|(unit, value)| *value = jets.get(0, unit, point));
                }
            }
            Ok(())
        })?;
        let shape = [&[count], graph.shape(taps[0])].concat();
        Ok(ArrayD::from_shape_vec(shape, values).expect("there is one value for each unit"))
    }
}
