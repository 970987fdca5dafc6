//! The engine's program for a measurement, which a model keeps for the next one like it.

use std::sync::{Arc, Mutex, Weak};

use pullback_cpu::Program;
use pullback_graph::{Graph, Precision, Streams};

use super::lookout::Lookout;
use super::trial::Findings;
use super::value_fields;
use crate::engine::{Controls, DeviceProgram, Engine};
use crate::resources::ensure_memory;
use crate::seams::check_seams;
use crate::spare::spared;
use crate::{Ambient, Error, Manifold, Model, Pipeline, Result, Workers};

/// The operations that the geometry takes for each stream of a layer at one point, roughly.
const GEOMETRY_OPERATIONS: f64 = 100.0;

/// A pipeline with its weights packed, and tried on its manifold. Making one can take longer than a
/// small measurement.
pub(crate) struct Compiled {
    pub pipeline: Pipeline,
    pub engine: Engine,
    pub operations_per_point: f64,
    pub(super) lookouts: Vec<Lookout>,
    /// The layers that would jump if every switch acted.
    pub(super) jumpy_layers: Vec<usize>,
    pub(super) findings: Findings,
    pub(super) is_signed: bool,
    pub(super) request: Request,
    manifold: Weak<Graph>,
    owner: Option<Arc<()>>,
}

/// All that a program depends on, besides the model and the manifold.
#[derive(Clone, PartialEq)]
pub(crate) struct Request {
    pub layers: Option<Vec<String>>,
    pub dtype: Option<Precision>,
    pub ambient: Ambient,
    pub streams: Streams,
    /// The [`Program::size_class`] of the points.
    pub points: usize,
    /// Whether the jets themselves are wanted. Their units then keep their order, and no seam matters.
    pub is_raw: bool,
    pub has_norm: bool,
}

/// What a model was last compiled to.
#[derive(Clone, Default)]
pub(crate) struct LastCompiled {
    slot: Arc<Mutex<Option<Arc<Compiled>>>>,
    /// Tells apart the models that share the slot.
    owner: Arc<()>,
}

impl LastCompiled {
    /// For a model with the same weights, so that the two keep one packed copy between them.
    pub fn shared(&self) -> Self {
        Self { slot: self.slot.clone(), owner: Arc::default() }
    }
}

impl Compiled {
    pub fn get(
        model: Option<&Model>,
        manifold: &Manifold,
        request: Request,
        workers: &mut Workers,
    ) -> Result<Arc<Self>> {
        let embedding = Arc::downgrade(&manifold.graph);
        // The lock is never waited for: in a forked child, its holder may be gone.
        let device = workers.device.clone();
        let keeper = model.filter(|_| device.as_ref().is_none_or(|device| device.may_be_kept()));
        let mut last = keeper.and_then(|model| model.last_compiled.slot.try_lock().ok());
        let is_wanted = |last: &&Arc<Self>| {
            let mut owners = last.owner.iter().zip(model);
            last.request == request
                && last.engine.device() == device.as_ref().map(|device| device.name())
                && last.manifold.ptr_eq(&embedding)
                && owners.any(|(owner, model)| Arc::ptr_eq(owner, &model.last_compiled.owner))
        };
        if let Some(compiled) = last.as_ref().and_then(|last| last.as_ref()).filter(is_wanted) {
            return Ok(compiled.clone());
        }

        // While the earlier program lives, the new one finds their common weights packed already.
        let earlier = last.as_mut().and_then(|last| last.take()).filter(|_| device.is_none());
        let mut compile = || Self::precise_enough(model, manifold, &request, workers);
        let compiled = Arc::new(match compile() {
            Err(Error::TooLarge { .. }) if earlier.is_some() => {
                drop(earlier);
                compile()?
            }
            outcome => outcome?,
        });
        if let Some(last) = &mut last {
            **last = Some(compiled.clone());
        }
        Ok(compiled)
    }

    /// Compiles a request. If it names no type, and float32 will not do, that is in float64 if it fits.
    fn precise_enough(
        model: Option<&Model>,
        manifold: &Manifold,
        request: &Request,
        workers: &mut Workers,
    ) -> Result<Self> {
        let mut compile = |dtype| Self::new(model, manifold, request.clone(), dtype, workers);
        let compiled = compile(request.dtype)?;
        if request.dtype.is_some() || !compiled.findings.needs_float64 {
            return Ok(compiled);
        }
        // Two packed copies of the weights may not fit together.
        drop(compiled);
        match compile(Some(Precision::Float64)) {
            Err(Error::TooLarge { .. }) => compile(None),
            outcome => outcome,
        }
    }

    fn new(
        model: Option<&Model>,
        manifold: &Manifold,
        request: Request,
        dtype: Option<Precision>,
        workers: &mut Workers,
    ) -> Result<Self> {
        let Request { ref layers, ambient, streams, points, is_raw, has_norm, .. } = request;
        let mut pipeline = Pipeline::new(model, manifold, layers.as_deref(), dtype, ambient)?;
        let added = if is_raw { Vec::new() } else { value_fields::add(&mut pipeline, has_norm)? };
        pipeline.taps.extend(added.iter().map(|field| field.2));
        if let Some(spared) = spared(&pipeline.graph, &pipeline.taps, &manifold.coordinates)? {
            (pipeline.graph, pipeline.taps) = spared;
        }
        if !is_raw {
            (pipeline.graph, pipeline.taps) = pipeline.graph.in_any_order(&pipeline.taps)?;
        }
        let moved = added.into_iter().zip(pipeline.taps.split_off(pipeline.names.len()));
        let fields = moved.map(|((layer, field, _), node)| Lookout::Field { layer, field, node });
        let (Pipeline { graph, taps: layers, .. }, is_signed) =
            (&pipeline, model.is_some_and(|model| model.is_signed));
        // Raw jets carry no marks, so they are tried only to choose their type.
        let is_tried = !is_signed
            && (!is_raw || (dtype.is_none() && pipeline.precision == Precision::Float32));
        let mut lookouts =
            if is_tried && !is_raw { Lookout::all(graph, layers) } else { Vec::new() };
        lookouts.extend(fields);
        let taps =
            Vec::from_iter(layers.iter().copied().chain(lookouts.iter().map(Lookout::witness)));
        let usage = workers.usage(points);
        let program = Program::for_usage(graph, &taps, streams, usage)?;
        ensure_memory(program.workspace_bytes() as f64, "one point", |_| {
            "use fewer coordinates, float32, or the metric alone".into()
        })?;
        if !is_raw {
            check_seams(manifold, &pipeline, &program)?;
        }

        let breaks = graph.breaks(layers, &[]);
        // Inner products and stretches take some operations for each pair of streams.
        let geometry = GEOMETRY_OPERATIONS.max(streams.count().pow(2) as f64);
        let per_stream = graph.multiply_adds(layers) + geometry * layers.len() as f64;
        let operations_per_point = per_stream * streams.count() as f64;
        let engine = match workers.device.clone() {
            None => Engine::Kernels(program),
            Some(device) => {
                let controls =
                    Controls::new(&pipeline, program, &manifold.coordinates, operations_per_point)?;
                let watched = Vec::from_iter(lookouts.iter().map(|n| (n.witness(), n.pole())));
                Engine::Device(DeviceProgram::new(
                    device,
                    &pipeline,
                    &watched,
                    controls,
                    operations_per_point,
                )?)
            }
        };
        let mut compiled = Self {
            operations_per_point,
            jumpy_layers: (0..layers.len()).filter(|&layer| breaks[layer].jumps).collect(),
            findings: Findings::assumed(breaks),
            manifold: Arc::downgrade(&manifold.graph),
            owner: model.map(|model| model.last_compiled.owner.clone()),
            pipeline,
            engine,
            lookouts,
            is_signed,
            request,
        };
        if is_tried {
            compiled.findings = Findings::of(&compiled, &manifold.coordinates, workers)?;
        }
        Ok(compiled)
    }
}
