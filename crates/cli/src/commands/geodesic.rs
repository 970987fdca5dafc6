use std::path::PathBuf;

use clap::Args;
use pullback::figures::{PortraitOptions, has_frames, portrait_figure, reshaped, save_frames};
use pullback::ndarray::{Array2, Axis, arr0};
use pullback::{Representation, RepresentationSettings, Result, Workers, is_signed, save_arrays};

use crate::options::{Counts, ModelOptions, OutputFolder, Subject, Threads, numbers, read_points};
use crate::terminal;

/// Find the shortest path between two inputs, as one layer measures length
///
/// Prints the length, and writes geodesic.npz; with up to eight coordinates geodesic.png too, and
/// for images frames.png. With --points, writes the distances between all of them to distances.npz instead.
#[derive(Args)]
#[command(after_help = "Example:\n  \
    pullback geodesic model.onnx --manifold torus --layer hidden0 --from 0.2,1 --to 6,pi/2")]
pub struct Geodesic {
    #[command(flatten)]
    subject: Subject,
    /// The layer
    #[arg(long, value_name = "NAME", default_value = "output")]
    layer: String,
    /// The coordinates of the start, as in 0.2,pi/4, or a .npy file of them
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
    /// The layer that frames.png shows, such as a decoder's output [default: the input]
    #[arg(long, value_name = "NAME", conflicts_with = "points")]
    show: Option<String>,
    /// The shape in which that layer is an image, if it is flat, as in 28,28
    #[arg(long, value_name = "COUNTS", conflicts_with = "points")]
    shape: Option<Counts>,
    /// The relative error to refine lengths to [default: 1e-6 to 1e-4 for a path, and 0.002 for a matrix]
    #[arg(long, value_name = "NUMBER")]
    tolerance: Option<f64>,
    /// The cells along each coordinate of the search for routes [default: to suit the layer]
    #[arg(long, value_name = "COUNT")]
    search_grid: Option<usize>,
    #[command(flatten)]
    out: OutputFolder,
    #[command(flatten)]
    threads: Threads,
}

fn point(text: Option<&str>) -> Result<Array2<f64>> {
    Ok(numbers(text.unwrap_or_default())?.flatten().into_owned().insert_axis(Axis(0)))
}

impl Geodesic {
    pub fn run(self) -> Result<()> {
        let (model, manifold) = self.subject.load()?;
        let ModelOptions { dtype, ambient, .. } = self.subject.model;
        let Self { search_grid, tolerance, .. } = self;
        let settings = RepresentationSettings { dtype, ambient, search_grid, tolerance };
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
        let mut written = self.out.prepare(["geodesic.npz"])?.to_vec();
        let has_frames =
            self.show.is_some() || self.shape.is_some() || has_frames(layer.manifold().shape());
        for (name, is_drawn) in
            [("geodesic.png", layer.has_few_coordinates()), ("frames.png", has_frames)]
        {
            match is_drawn {
                true => written.extend(self.out.prepare([name])?),
                false => self.out.retire(name, is_signed)?,
            }
        }
        options.geodesics = layer.geodesics(from.view(), to.view(), &mut workers)?;
        let path = &options.geodesics[0];
        let stops = path.evenly_spaced(self.frames.into());
        let inputs = layer.inputs(stops.view())?;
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
        let portrait = layer
            .has_few_coordinates()
            .then(|| layer.portrait(options.measured_field(), None, &mut workers));
        let shown = self
            .show
            .as_ref()
            .map(|name| layer.activations(stops.view(), None, name, &mut workers));
        drop(workers);
        terminal::print(path);
        if !path.converged() && portrait.is_none() {
            terminal::note(
                "warning: the path did not settle; a larger --tolerance accepts its error",
            );
        } else if !path.converged() {
            terminal::note(format_args!(
                "warning: the path in the layer {:?} did not settle; if that layer collapses a \
                 direction, as one logit does, name another with --layer",
                layer.layer()
            ));
        }
        if let Some(portrait) = portrait {
            portrait_figure(&portrait?, &options)?.save(&written[1])?;
        }
        if has_frames {
            let frames =
                reshaped(shown.transpose()?.unwrap_or(inputs).view(), self.shape.as_deref())?;
            save_frames(frames.view(), &written[written.len() - 1])?;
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
        let distances = layer.distance_matrix(points.view(), self.tolerance, &mut workers)?;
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
