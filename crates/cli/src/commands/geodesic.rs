use std::path::PathBuf;

use clap::Args;
use pullback::figures::{PortraitOptions, has_frames, portrait_figure, save_frames};
use pullback::ndarray::{Array2, arr0};
use pullback::{
    Representation, RepresentationSettings, Result, Workers, evaluate_constant, is_signed,
    save_arrays,
};

use crate::options::{ModelOptions, OutputFolder, Subject, Threads, read_points};
use crate::terminal;

/// Find the shortest path between two inputs, as one layer measures length
///
/// Prints the length, and writes geodesic.npz and geodesic.png; for images, frames.png too. With
/// --points, writes the distances between all of them to distances.npz instead.
#[derive(Args)]
#[command(after_help = "Example:\n  \
    pullback geodesic model.onnx --manifold torus --layer hidden0 --from 0.2,1 --to 6,pi/2")]
pub struct Geodesic {
    #[command(flatten)]
    subject: Subject,
    /// The layer
    #[arg(long, value_name = "NAME", default_value = "output")]
    layer: String,
    /// The coordinates of the start, as in 0.2,pi/4
    #[arg(
        long,
        value_name = "POINT",
        allow_hyphen_values = true,
        required_unless_present = "points"
    )]
    from: Option<String>,
    /// The coordinates of the end
    #[arg(
        long,
        value_name = "POINT",
        allow_hyphen_values = true,
        required_unless_present = "points"
    )]
    to: Option<String>,
    /// A .npy file of points, one to a row, for a matrix of distances
    #[arg(long, value_name = "FILE", conflicts_with_all = ["from", "to"])]
    points: Option<PathBuf>,
    /// What colours the figure: stretch, or any field, such as curvature
    #[arg(long, value_name = "NAME", default_value = "stretch")]
    field: String,
    /// The inputs to keep, at equal distances along the path
    #[arg(long, value_name = "COUNT", default_value_t = 9, value_parser = clap::value_parser!(u16).range(2..=1000))]
    frames: u16,
    /// The cells along each coordinate of the search for routes [default: to suit the layer]
    #[arg(long, value_name = "COUNT")]
    search_grid: Option<usize>,
    #[command(flatten)]
    out: OutputFolder,
    #[command(flatten)]
    threads: Threads,
}

fn point(text: Option<&str>) -> Result<Array2<f64>> {
    let coordinates = text.unwrap_or_default().split(',').map(|x| Ok(evaluate_constant(x)?));
    let coordinates = coordinates.collect::<Result<Vec<_>>>()?;
    Ok(Array2::from_shape_fn((1, coordinates.len()), |(_, i)| coordinates[i]))
}

impl Geodesic {
    pub fn run(self) -> Result<()> {
        let (model, manifold) = self.subject.load()?;
        let ModelOptions { dtype, ambient, .. } = self.subject.model;
        let settings = RepresentationSettings { dtype, ambient, search_grid: self.search_grid };
        let layer = Representation::new(model.as_ref(), &manifold, &self.layer, &settings)?;
        match &self.points {
            Some(path) => self.matrix(
                &layer,
                read_points(path, manifold.dimension())?,
                self.threads.workers(),
            ),
            None => self.path(&layer, self.threads.workers()),
        }
    }

    fn path(&self, layer: &Representation, mut workers: Workers) -> Result<()> {
        let (from, to) = (point(self.from.as_deref())?, point(self.to.as_deref())?);
        let mut options = PortraitOptions { field: self.field.parse()?, ..Default::default() };
        let mut written = self.out.prepare(["geodesic.npz", "geodesic.png"])?.to_vec();
        if has_frames(layer.manifold().shape()) {
            written.extend(self.out.prepare(["frames.png"])?);
        } else {
            self.out.retire("frames.png", is_signed)?;
        }
        options.geodesics = layer.geodesics(from.view(), to.view(), &mut workers)?;
        let path = &options.geodesics[0];
        let inputs = layer.inputs(path.evenly_spaced(self.frames.into()).view())?;
        let [length, error, converged, local] =
            [path.length(), path.error(), path.converged().into(), path.local().into()].map(arr0);
        save_arrays(
            &written[0],
            &[
                ("points", path.points().into_dyn()),
                ("inputs", inputs.view()),
                ("length", length.view().into_dyn()),
                ("error", error.view().into_dyn()),
                ("converged", converged.view().into_dyn()),
                ("local", local.view().into_dyn()),
            ],
        )?;
        let portrait = layer.portrait(options.measured_field(), None, &mut workers)?;
        drop(workers);
        terminal::print(path);
        if !path.converged() {
            terminal::note(format_args!(
                "warning: the path in the layer {:?} did not settle; if that layer collapses a \
                 direction, as one logit does, name another with --layer",
                layer.layer()
            ));
        }
        portrait_figure(&portrait, &options)?.save(&written[1])?;
        if let Some(strip) = written.get(2) {
            save_frames(inputs.view(), strip)?;
        }
        terminal::wrote(&written);
        Ok(())
    }

    fn matrix(
        &self,
        layer: &Representation,
        points: Array2<f64>,
        mut workers: Workers,
    ) -> Result<()> {
        let [result] = self.out.prepare(["distances.npz"])?;
        let distances = layer.distance_matrix(points.view(), None, &mut workers)?;
        drop(workers);
        save_arrays(
            &result,
            &[("points", points.view().into_dyn()), ("distances", distances.view().into_dyn())],
        )?;
        let marked = distances.iter().filter(|distance| distance.is_nan()).count() / 2;
        terminal::print(format_args!(
            "distances between {} points; {marked} did not converge",
            points.nrows()
        ));
        if layer.is_local() {
            terminal::print("with more than three coordinates, each is only a local minimum");
        }
        terminal::wrote(&[result]);
        Ok(())
    }
}
