//! A manifold with the metric that one layer gives it.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use ndarray::{ArrayD, ArrayView2};
use pullback_cpu::Program;
use pullback_geometry::{
    Ambient, Coordinate, Error, Manifold, Model, Pipeline, Result, Sampling, Workers, check_seams,
    ensure, ensure_memory, ensure_weights_fit,
};
use pullback_graph::{Precision, Streams, pair_count};

use crate::chart::{Chart, MAX_DIMENSION};
use crate::lattice::Lattice;
use crate::passes::{Passes, Tracer};
use crate::path::{ROUGH, Refiner};
use crate::probe::Probe;
use crate::search::Search;
use crate::stencil::MAX_LATTICE_DIMENSION;

/// The points that are evaluated together along a path.
pub(crate) const BLOCK: usize = 16;

/// How a [`Representation`] is computed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RepresentationSettings {
    /// The type to compute the model in. By default, the one that `measure` would choose.
    pub dtype: Option<Precision>,
    /// How the layer is measured.
    pub ambient: Ambient,
    /// The cells along each coordinate of the graph on which routes are searched. By default they
    /// follow from the model's cost and from how fast its metric changes.
    pub search_grid: Option<usize>,
    /// The relative error that lengths are refined to. By default 1e-6, or 1e-4 behind kinks, in
    /// float32, or with more than eight coordinates.
    pub tolerance: Option<f64>,
}

/// A manifold with the metric that one layer gives it.
///
/// Methods take points and vectors one to a row. Where two arguments are paired, a single row
/// goes with every row of the other.
///
/// ```
/// use ndarray::array;
/// use pullback_geometry::{Manifold, Workers};
/// use pullback_paths::Representation;
///
/// let torus = Representation::new(None, &Manifold::torus(), "input", &Default::default())?;
/// let (from, to) = (array![[0.2, 1.0]], array![[6.0, 1.0]]);
/// let distances = torus.distances(from.view(), to.view(), &mut Workers::default())?;
/// assert!((distances[0] - (std::f64::consts::TAU - 5.8)).abs() < 1e-6);
/// # Ok::<(), pullback_geometry::Error>(())
/// ```
pub struct Representation {
    pub(crate) model: Option<Model>,
    pub(crate) manifold: Manifold,
    pub(crate) pipeline: Pipeline,
    /// The layer's second-order jets, if there are few enough coordinates.
    program: Option<Program>,
    /// Planned when they are first needed.
    passes: OnceLock<Passes>,
    /// The coordinates, periodic where the layer must not be evaluated past their ends.
    pub(crate) wrapping: Vec<Coordinate>,
    pub(crate) settings: RepresentationSettings,
    /// Built when the first path is asked for.
    pub(crate) lattice: OnceLock<Lattice>,
}

impl Representation {
    /// A layer of a model over a manifold. With no model, the manifold itself.
    pub fn new(
        model: Option<&Model>,
        manifold: &Manifold,
        layer: &str,
        settings: &RepresentationSettings,
    ) -> Result<Self> {
        let k = manifold.dimension();
        ensure!(
            k == 1 || !manifold.is_simplex(),
            "paths are not kept inside a simplex",
            "use the span of the same inputs, on which a path may go beyond them"
        );
        if let Some(cells) = settings.search_grid.filter(|_| k <= MAX_LATTICE_DIMENSION) {
            let most = [1 << 16, 512, 64][k - 1];
            ensure!(
                (8..=most).contains(&cells),
                "the search grid has {cells} cells along each coordinate",
                "give between 8 and {most}"
            );
        }
        let pipeline =
            Pipeline::to_layer(model, manifold, layer, settings.dtype, settings.ambient)?;
        let units = pipeline.graph[pipeline.taps[0]].size();
        ensure!(units > 0, "the layer {layer:?} has no units", "name another layer");
        let streams = Streams { coordinates: k, second_order: k <= MAX_DIMENSION };
        let has_seams = manifold.coordinates.iter().any(|coordinate| coordinate.periodic);
        let program = (streams.second_order || has_seams)
            .then(|| Program::new(&pipeline.graph, &pipeline.taps, streams, BLOCK))
            .transpose()?;
        let representation = Self {
            wrapping: match &program {
                Some(program) => check_seams(manifold, &pipeline, program)?,
                None => manifold.coordinates.clone(),
            },
            program: program.filter(|_| streams.second_order),
            passes: OnceLock::new(),
            model: model.cloned(),
            manifold: manifold.clone(),
            pipeline,
            settings: settings.clone(),
            lattice: OnceLock::new(),
        };
        representation.checked_tolerance(representation.tolerance())?;
        Ok(representation)
    }

    /// The manifold.
    pub fn manifold(&self) -> &Manifold {
        &self.manifold
    }

    /// The layer's name.
    pub fn layer(&self) -> &str {
        &self.pipeline.names[0]
    }

    /// The relative error that lengths are refined to.
    pub fn tolerance(&self) -> f64 {
        let usual = if self.has_few_coordinates() { self.finest_tolerance() } else { ROUGH };
        self.settings.tolerance.unwrap_or(usual)
    }

    pub(crate) fn finest_tolerance(&self) -> f64 {
        if self.is_kinked() || self.pipeline.precision == Precision::Float32 { ROUGH } else { 1e-6 }
    }

    pub(crate) fn checked_tolerance(&self, tolerance: f64) -> Result<f64> {
        let least = self.finest_tolerance();
        ensure!(
            (least..=0.1).contains(&tolerance),
            "the tolerance is {tolerance}",
            "give one from {least:e} to 0.1 for this layer"
        );
        Ok(tolerance)
    }

    /// Whether it has at most eight coordinates, as exp, log, transport and a portrait need.
    pub fn has_few_coordinates(&self) -> bool {
        self.program.is_some()
    }

    /// Whether every path is a [local](Geodesic::local) minimum, since there are too many
    /// coordinates to search the whole chart.
    pub fn is_local(&self) -> bool {
        self.manifold.dimension() > MAX_LATTICE_DIMENSION
    }

    /// The model's inputs at some points, along the first axis.
    pub fn inputs(&self, points: ArrayView2<f64>) -> Result<ArrayD<f64>> {
        let inputs =
            self.manifold.embed(&Chart(&self.wrapping).wrapped(&self.chart().points(points)?))?;
        let shape = [&[points.nrows()], self.manifold.shape()].concat();
        Ok(ArrayD::from_shape_vec(shape, inputs).expect("there is an input for each point"))
    }

    /// The values at some points, along the first axis, of any layer of its model or of another
    /// that takes the same inputs.
    pub fn activations(
        &self,
        points: ArrayView2<f64>,
        model: Option<&Model>,
        layer: &str,
        workers: &mut Workers,
    ) -> Result<ArrayD<f64>> {
        let inputs = self.inputs(points)?;
        let Some(model) = model.or(self.model.as_ref()) else {
            let known = ["input", "output"];
            let unknown = || Error::unknown("a manifold with no model", "layer", layer, known);
            return known.contains(&layer).then_some(inputs).ok_or_else(unknown);
        };
        let axes = model.input_axes(&self.manifold).into_iter().map(|axis| axis + 1);
        let inputs = inputs.permuted_axes(Vec::from_iter([0].into_iter().chain(axes)));
        model.run(inputs.view(), layer, self.settings.dtype, workers)
    }

    pub(crate) fn program(&self) -> Result<&Program> {
        self.program.as_ref().ok_or_else(|| {
            let k = self.manifold.dimension();
            Error::invalid(
                format!("exp, log, transport and figures take up to {MAX_DIMENSION} coordinates, and the manifold has {k}"),
                "hold some coordinates fixed; geodesics, distances, lengths and frames need no such limit",
            )
        })
    }

    pub(crate) fn passes(&self) -> Result<&Passes> {
        if let Some(passes) = self.passes.get() {
            return Ok(passes);
        }
        let passes = Passes::new(&self.pipeline)?;
        Ok(self.passes.get_or_init(|| passes))
    }

    pub(crate) fn tracer<'a>(&'a self, stop: &'a AtomicBool) -> Result<Tracer<'a>> {
        self.passes()?.tracer(Chart(&self.wrapping), stop)
    }

    pub(crate) fn chart(&self) -> Chart<'_> {
        Chart(&self.manifold.coordinates)
    }

    pub(crate) fn is_kinked(&self) -> bool {
        self.pipeline.graph[self.pipeline.taps[0]].kinked
    }

    pub(crate) fn streams(&self, second_order: bool) -> Streams {
        Streams { coordinates: self.manifold.dimension(), second_order }
    }

    /// Roughly the operations of evaluating the layer at some points.
    pub(crate) fn operations(&self, points: usize) -> f64 {
        let Pipeline { graph, taps, .. } = &self.pipeline;
        let per_stream = graph.multiply_adds(taps) + 10.0 * graph[taps[0]].size() as f64 + 1e3;
        let streams = self.program.as_ref().map_or(2, |program| program.streams().count());
        per_stream * streams as f64 * points as f64
    }

    /// The side of the largest grid along some coordinates that takes a few seconds at most.
    pub(crate) fn affordable_samples(&self, coordinates: usize) -> usize {
        const OPERATIONS: f64 = 5e11;
        (OPERATIONS / self.operations(1)).powf(1.0 / coordinates as f64) as usize
    }

    pub(crate) fn probe<'a>(&'a self, stop: &'a AtomicBool) -> Result<Probe<'a>> {
        Probe::new(self.program()?, self.streams(true), Chart(&self.wrapping), stop)
    }

    pub(crate) fn search<'a>(&'a self, stop: &'a AtomicBool) -> Result<Search<'a>> {
        let refiner =
            Refiner { probe: self.probe(stop)?, chart: self.chart(), kinked: self.is_kinked() };
        Ok(Search::new(refiner, self.lattice.get()))
    }

    /// Builds the lattice, if there is to be one and it is not there yet.
    pub(crate) fn prepare(&self, workers: &mut Workers) -> Result<()> {
        let k = self.manifold.dimension();
        let for_lines = if self.is_local() { self.passes()?.workspace_bytes() } else { 0 };
        let for_jets = self.program.as_ref().map_or(0, Program::workspace_bytes);
        let bytes = (for_lines + for_jets) * workers.threads();
        ensure_memory(bytes as f64, "this layer", |_| "use fewer threads, or float32".into())?;
        if self.is_local() || self.lattice.get().is_some() {
            return Ok(());
        }
        let affordable = self.affordable_samples(k) / 2;
        let [usual, finest] = [[256, 4096], [64, 128], [16, 32]][k - 1];
        let mut lattice =
            self.survey(self.settings.search_grid.unwrap_or(affordable.clamp(8, usual)), workers)?;
        while self.settings.search_grid.is_none()
            && 2 * lattice.cells() <= finest.min(affordable)
            && !lattice.is_resolved()
        {
            lattice = self.survey(2 * lattice.cells(), workers)?;
        }
        self.lattice.get_or_init(|| lattice);
        Ok(())
    }

    pub(crate) fn survey(&self, cells: usize, workers: &mut Workers) -> Result<Lattice> {
        let (k, coordinates) = (self.manifold.dimension(), &self.manifold.coordinates);
        let (grid, streams) = (Sampling::Grid(vec![2 * cells; k]), self.streams(false));
        ensure_weights_fit(&self.pipeline.graph, &self.pipeline.taps)?;
        let program =
            Program::new(&self.pipeline.graph, &self.pipeline.taps, streams, grid.count())?;
        let (run, mut metrics) = (4 * program.block(), vec![0.0; grid.count() * pair_count(k)]);
        let tasks = metrics.chunks_mut(run * pair_count(k)).enumerate();
        workers.run("surveying", self.operations(grid.count()), tasks, |queue| {
            let mut probe = Probe::new(&program, streams, Chart(&self.wrapping), queue.stop)?;
            for (index, metrics) in queue {
                let mut points = vec![0.0; metrics.len() / pair_count(k) * k];
                grid.write(coordinates, index * run, &mut points);
                metrics.copy_from_slice(&probe.products(&points)?);
            }
            Ok(())
        })?;
        Ok(Lattice::new(coordinates, cells, metrics))
    }
}

/// Two lists of rows of k numbers at one length: a single row is repeated.
pub(crate) fn paired(a: Vec<f64>, b: Vec<f64>, k: usize) -> Result<[Vec<f64>; 2]> {
    let (m, n) = (a.len() / k, b.len() / k);
    ensure!(
        m == n || m == 1 || n == 1,
        "batches of {m} and of {n} cannot be paired",
        "give batches of one length, or a single row for one of them"
    );
    Ok([if m == 1 { a.repeat(n) } else { a }, if n == 1 { b.repeat(m) } else { b }])
}
