use std::path::PathBuf;

use clap::Args;
use pullback::{Manifold, Result};

use crate::options::InputOptions;
use crate::terminal;

/// List the layers of a model
#[derive(Args)]
#[command(after_help = "Example:\n  pullback layers model.onnx")]
pub struct Layers {
    /// An ONNX file
    model: PathBuf,
    /// The manifold whose inputs decide the shapes, if the model leaves them open
    #[arg(long, value_name = "NAME|FILE")]
    manifold: Option<String>,
    #[command(flatten)]
    inputs: InputOptions,
}

impl Layers {
    pub fn run(self) -> Result<()> {
        let model = self.inputs.load(&self.model)?;
        let input_shape = match &self.manifold {
            Some(manifold) => Some(model.shape_from(&Manifold::named_or_loaded(manifold)?)),
            None => model.input_shape().into_iter().collect(),
        };
        let mut shapes =
            input_shape.map(|shape| model.layer_shapes(&shape)).unwrap_or_default().into_iter();
        let mut rows = vec![["".into(), "layer".into(), "operator".into(), "shape".into()]];
        for layer in model.layers() {
            let lengths = shapes
                .next()
                .flatten()
                .map(|shape| shape.iter().map(usize::to_string).collect::<Vec<_>>());
            let shape = lengths.map_or("?".into(), |lengths| format!("({})", lengths.join(", ")));
            rows.push([
                if layer.default { "*" } else { "" }.into(),
                layer.name,
                layer.operator,
                shape,
            ]);
        }
        terminal::table(&rows);
        terminal::print("\n* measured unless --layers names others");
        Ok(())
    }
}
