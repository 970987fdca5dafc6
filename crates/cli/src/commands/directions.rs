use clap::Args;
use pullback::figures::directions_figure;
use pullback::{
    DirectionSettings, GeometryError, ImageOptions, Input, Model, Result, directions, read_picture,
};

use crate::options::{Counts, ModelOptions, OutputFolder, Threads, names_a_file, numbers};
use crate::terminal;

/// Find the directions that a layer stretches most or least at one input
///
/// Prints their stretches, and writes directions.npz and directions.png.
#[derive(Args)]
#[command(mut_arg("model", |model| model.required(true).help("An ONNX file")))]
#[command(mut_arg("vary", |vary| vary.help(
    "The input, layer or part of a layer that --at gives, as in 'blocks.5[-1]' [default: the first \
     floating-point input]"
)))]
#[command(after_help = "Example:\n  \
    pullback directions resnet.onnx --at photo.jpg --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225")]
pub struct Directions {
    #[command(flatten)]
    model: ModelOptions,
    /// The input: a PNG or JPEG file, a .npy file, or numbers as in 0.2,1,pi/4
    #[arg(long, value_name = "INPUT", allow_hyphen_values = true)]
    at: String,
    /// The layer
    #[arg(long, value_name = "NAME", default_value = "output")]
    layer: String,
    /// How many directions [default: 6]
    #[arg(long, value_name = "COUNT")]
    count: Option<usize>,
    /// Find those that are stretched least
    #[arg(long)]
    least: bool,
    /// The residual to reach [default: 1e-8 in float64, and 1e-4 in float32]
    #[arg(long, value_name = "NUMBER")]
    tolerance: Option<f64>,
    /// The products with the metric after which the search gives up
    #[arg(long, value_name = "COUNT", default_value_t = DirectionSettings::default().max_products)]
    max_products: usize,
    /// The seed of the search
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    seed: u64,
    /// Draw a flat input as an image of this shape, as in 28,28
    #[arg(long, value_name = "COUNTS")]
    shape: Option<Counts>,
    #[command(flatten)]
    out: OutputFolder,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten, next_help_heading = "For a picture")]
    picture: PictureOptions,
}

#[derive(Args)]
struct PictureOptions {
    /// The height and width to resize it to [default: the model's, or else its own]
    #[arg(long, value_name = "COUNTS")]
    size: Option<Counts>,
    /// The share of its shorter side to keep [default: 1]
    #[arg(long, value_name = "SHARE")]
    crop: Option<f64>,
    /// 1 for grey or 3 for colour [default: the model's, or else 3]
    #[arg(long, value_name = "COUNT")]
    channels: Option<usize>,
    /// What the model subtracts from each channel [default: 0]
    #[arg(long, value_name = "NUMBERS", value_delimiter = ',', allow_hyphen_values = true)]
    mean: Option<Vec<f64>>,
    /// What it then divides by [default: 1]
    #[arg(long, value_name = "NUMBERS", value_delimiter = ',')]
    std: Option<Vec<f64>>,
}

impl Directions {
    pub fn run(self) -> Result<()> {
        let missing = || GeometryError::invalid("there is no model", "give an ONNX file");
        let model = self.model.load()?.ok_or_else(missing)?;
        let input = self.input(&model)?;
        let Self { count, least, tolerance, max_products, seed, .. } = self;
        let ModelOptions { dtype, ambient, .. } = self.model;
        let settings =
            DirectionSettings { count, least, tolerance, max_products, seed, dtype, ambient };
        let written = self.out.prepare(["directions.npz", "directions.png"])?;
        let found = directions(&model, input, &self.layer, &settings, &mut self.threads.workers())?;
        found.save(&written[0])?;
        terminal::print(&found);
        directions_figure(&found, self.shape.as_deref())?.save(&written[1])?;
        terminal::wrote(&written);
        Ok(())
    }

    fn input(&self, model: &Model) -> Result<Input> {
        let (PictureOptions { size, crop, channels, mean, std }, default) =
            (&self.picture, ImageOptions::default());
        let options = ImageOptions {
            size: size.as_deref().unwrap_or_default().into(),
            crop: crop.unwrap_or(default.crop),
            channels: *channels,
            mean: mean.clone().unwrap_or(default.mean),
            std: std.clone().unwrap_or(default.std),
            ..default
        };
        let at = &self.at;
        if names_a_file(at) && !at.ends_with(".npy") {
            return Ok(Input::picture(&read_picture(at.as_ref())?, &options, Some(model))?);
        }
        if options != ImageOptions::default() {
            let help = "leave out --size, --crop, --channels, --mean and --std";
            return Err(GeometryError::invalid(format!("{at} is not a picture"), help).into());
        }
        Ok(numbers(at)?.into())
    }
}
