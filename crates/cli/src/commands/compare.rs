use std::path::PathBuf;

use clap::Args;
use pullback::figures::{comparison_figure, comparison_maps_figure};
use pullback::{
    GeometryError, Result, compare, compare_layers, holds_arrays, is_signed, save_arrays,
    write_signed_png,
};

use crate::options::{NameList, OutputFolder, Threads, load_result};
use crate::terminal;

/// The arrays of maps.npz.
const MAPS: [&str; 3] = ["points", "similarity", "distance"];

/// Compare how the layers of two results bend the same points
///
/// Prints the similarity and the distance of every pair of layers, and writes comparison.npz and
/// comparison.png.
#[derive(Args)]
#[command(after_help = "Example:\n  pullback compare rich lazy --maps hidden0,hidden0")]
pub struct Compare {
    /// A result file, or the folder that holds geometry.npz
    first: PathBuf,
    /// Another on the same points [default: the first]
    second: Option<PathBuf>,
    /// Also compare a layer of each point by point, in maps.npz and maps.png
    #[arg(long, value_name = "LAYER,LAYER")]
    maps: Option<NameList>,
    #[command(flatten)]
    out: OutputFolder,
    #[command(flatten)]
    threads: Threads,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        let paths = [&self.first, self.second.as_ref().unwrap_or(&self.first)];
        let (a, b) = (load_result(paths[0])?.0, load_result(paths[1])?.0);
        let maps = match &NameList::join(self.maps.into_iter().collect())[..] {
            [] => None,
            [x, y] => Some((compare_layers((&a, x), (&b, y))?, format!("{x} against {y}"))),
            names => {
                let message = format!("--maps has the layers {names:?}");
                return Err(
                    GeometryError::invalid(message, "name two, as in hidden0,hidden1").into()
                );
            }
        };
        let mut written = self.out.prepare(["comparison.npz", "comparison.png"])?.to_vec();
        if maps.is_some() {
            written.extend(self.out.prepare(["maps.npz", "maps.png"])?);
        } else {
            self.out.retire("maps.npz", |path| holds_arrays(path, &MAPS))?;
            self.out.retire("maps.png", is_signed)?;
        }
        let comparison = compare(&a, &b, &mut self.threads.workers())?;
        terminal::print(&comparison);
        comparison.save(&written[0])?;
        let names = paths.map(|path| path.display().to_string());
        comparison_figure(&comparison, [&names[0], &names[1]]).save(&written[1])?;
        if let Some((maps, title)) = maps {
            let points = a.points();
            let arrays = [points.view(), maps.similarity.view(), maps.distance.view()];
            save_arrays(&written[2], &Vec::from_iter(MAPS.into_iter().zip(arrays)))?;
            write_signed_png(&written[3], &comparison_maps_figure(&a, &maps, &title)?.to_png()?)?;
        }
        terminal::wrote(&written);
        Ok(())
    }
}
