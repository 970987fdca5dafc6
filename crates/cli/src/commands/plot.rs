use std::path::PathBuf;

use clap::Args;
use pullback::figures::{Format, directions_figure};
use pullback::{Directions, Draw, FigureOptions, Result, Survey, evaluate_constant};

use crate::options::{Assignment, ClassNames, NameList, hold_folder, load_result};
use crate::terminal;

/// Draw a saved result
#[derive(Args)]
#[command(
    after_help = "Example:\n  pullback plot out/geometry.npz --fields metric --out metric.pdf"
)]
pub struct Plot {
    /// The file of a result, a survey or directions, or the folder that holds it
    result: PathBuf,
    /// The figure to write, as .png, .svg or .pdf [default: the result's name with .png]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The layers, separated by commas [default: all]
    #[arg(long, alias = "layer", value_name = "NAMES")]
    layers: Vec<NameList>,
    /// The rows: stretch, relative_stretch, stretch_per_norm, anisotropy, or any field, such as metric [default: stretch,curvature]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    fields: Vec<String>,
    /// Hold coordinates fixed, as in b=pi/4
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',')]
    slice: Vec<Assignment>,
    /// Give all layers one colour range
    #[arg(long)]
    shared_colors: bool,
    /// The most layers side by side
    #[arg(long, value_name = "COUNT")]
    columns: Option<usize>,
    /// Over a curve, draw one map of layer against position [default: for more than 12 layers]
    #[arg(long)]
    depth: bool,
    #[command(flatten)]
    classes: ClassNames,
}

impl Plot {
    pub fn run(self) -> Result<()> {
        self.out.as_deref().map(Format::from_path).transpose()?;
        if let Some(path) = Directions::file_at(&self.result) {
            let out = self.out.unwrap_or_else(|| path.with_extension("png"));
            directions_figure(&Directions::load(path)?, None)?.save(&out)?;
            terminal::wrote(&[out]);
            return Ok(());
        }
        let _held = hold_folder(&self.result, self.out.as_deref())?;
        let (survey, path) = match Survey::is_in(&self.result) {
            true => (Survey::load(&self.result)?, self.result),
            false => {
                let (geometry, path) = load_result(&self.result)?;
                (Survey::new(vec![geometry])?, path)
            }
        };
        let slice =
            self.slice.into_iter().map(|fixed| Ok((fixed.name, evaluate_constant(&fixed.value)?)));
        let options = FigureOptions {
            layers: NameList::join(self.layers),
            fields: self.fields.iter().map(|name| Ok(name.parse()?)).collect::<Result<_>>()?,
            slice: slice.collect::<Result<_>>()?,
            shared_colors: self.shared_colors,
            columns: self.columns,
            depth: self.depth.then_some(true),
            classes: self.classes.numbered(),
        };
        let out = self.out.unwrap_or_else(|| path.with_extension("png"));
        survey.figure_with(&options)?.save(&out)?;
        terminal::wrote(&[out]);
        Ok(())
    }
}
