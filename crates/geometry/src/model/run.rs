//! Running a model on ordinary inputs.

use ndarray::{ArrayD, ArrayViewD, Axis, stack};
use pullback_cpu::Usage;
use pullback_graph::{Graph, Precision};

use super::{Model, default_precision};
use crate::resources::{ensure_memory, ensure_weights_fit};
use crate::{Error, Evaluator, Result, Workers, ensure};

impl Model {
    /// The values of a layer for a batch of inputs along the first axis.
    pub fn run(
        &self,
        batch: ArrayViewD<f64>,
        layer: &str,
        dtype: Option<Precision>,
        workers: &mut Workers,
    ) -> Result<ArrayD<f64>> {
        let mut layers = self.run_layers(batch, &[layer.into()], dtype, workers)?;
        ensure!(layers.len() == 1, "{layer:?} names several layers", "name one");
        Ok(layers.remove(0).1)
    }

    /// The values of a layer for a batch of each of some inputs, which may hold token ids. A single
    /// number holds for the whole batch. Inputs that are not named keep their fixed values.
    pub fn activations(
        &self,
        layer: &str,
        inputs: &[(String, ArrayViewD<f64>)],
        workers: &mut Workers,
    ) -> Result<ArrayD<f64>> {
        let mut lengths = inputs.iter().filter_map(|(_, batch)| batch.shape().first().copied());
        let count = lengths.next().unwrap_or(1);
        ensure!(
            count > 0 && lengths.all(|len| len == count),
            "the inputs are empty, or differ in the length of their first axis",
            "give each with one sample to a row"
        );
        if let ([(name, batch)], Some(model)) = (inputs, self.onnx())
            && model.varied_input() == Some(name)
        {
            return self.run(batch.view(), layer, None, workers);
        }
        // Whole numbers decide a graph's shape, so each sample has its own.
        let (nothing, mut rows) = (ArrayD::zeros(vec![1, 1]), Vec::<ArrayD<f64>>::new());
        for row in 0..count {
            let sample = |(name, batch): &(String, ArrayViewD<f64>)| match batch.ndim() {
                0 => (name.clone(), batch.to_owned()),
                _ => (name.clone(), batch.index_axis(Axis(0), row).to_owned()),
            };
            let model = self.at_rest()?.with_inputs(None, inputs.iter().map(sample).collect())?;
            let values = model.run(nothing.view(), layer, Some(Precision::Float64), workers)?;
            rows.push(values.remove_axis(Axis(0)));
        }
        stack(Axis(0), &Vec::from_iter(rows.iter().map(|row| row.view()))).map_err(|_| {
            Error::invalid(format!("{layer:?} has another shape for each sample"), "give one")
        })
    }

    /// The values of several layers in one pass, each with its name, in network order.
    pub fn run_layers(
        &self,
        batch: ArrayViewD<f64>,
        layers: &[String],
        dtype: Option<Precision>,
        workers: &mut Workers,
    ) -> Result<Vec<(String, ArrayD<f64>)>> {
        let shape = batch.shape();
        ensure!(
            !shape.is_empty() && !shape[1..].contains(&0),
            "the batch has the shape {shape:?}",
            "give an array with one input to a row"
        );
        let network = self.lower(&shape[1..], layers)?;
        let mut graph = Graph::new(&shape[1..])?;
        let input =
            graph.round_to(dtype.unwrap_or_else(|| default_precision(&network)), Graph::INPUT)?;
        let (names, nodes): (Vec<_>, Vec<_>) = network.layers.into_iter().unzip();
        let taps = graph.append(&network.graph, input, &nodes)?;
        ensure_weights_fit(&graph, &taps)?;
        let count = shape[0];
        let usage = Usage { is_once: true, ..workers.usage(count) };
        let evaluator = Evaluator::new(&graph, &taps, usage, None)?;
        let units: usize = evaluator.units.iter().sum();
        let workspaces = evaluator.workspace_bytes() * workers.threads().min(count);
        let bytes = count as f64 * (units * size_of::<f64>()) as f64 + workspaces as f64;
        ensure_memory(bytes, "running this batch", |_| "run it in smaller parts".into())?;

        let inputs = batch.as_standard_layout();
        let values = evaluator.run(inputs.as_slice().expect("the layout is standard"), workers)?;
        let array = |(values, &tap)| {
            ArrayD::from_shape_vec([&[count], graph.shape(tap)].concat(), values)
                .expect("each unit has a value")
        };
        Ok(names.into_iter().zip(values.into_iter().zip(&taps).map(array)).collect())
    }
}
