//! The engine's program for a measurement, which a model keeps for the next one like it.

use std::sync::{Arc, Mutex, Weak};

use pullback_jet::{Graph, Precision, Program, Streams};

use super::Settings;
use crate::seams::check_seams;
use crate::{Ambient, Manifold, Model, Pipeline, Result};

/// A pipeline with its weights packed. Making one can take longer than a small measurement.
pub(super) struct Compiled {
    pub pipeline: Pipeline,
    pub program: Program,
    /// For one stream at one point.
    pub multiply_adds: f64,
    manifold: Weak<Graph>,
    request: Request,
}

/// All that a program depends on, besides the model and the manifold.
type Request = (Option<Vec<String>>, Option<Precision>, Ambient, Streams, usize);

/// What a model was last compiled to.
#[derive(Clone, Default)]
pub(crate) struct LastCompiled(Arc<Mutex<Option<Arc<Compiled>>>>);

impl Compiled {
    pub fn get(
        model: Option<&Model>,
        manifold: &Manifold,
        settings: &Settings,
        streams: Streams,
    ) -> Result<Arc<Self>> {
        let Settings { ref layers, dtype, ambient, .. } = *settings;
        let (embedding, points) =
            (Arc::downgrade(&manifold.graph), Program::size_class(settings.sampling.count()));
        let request = (layers.clone(), dtype, ambient, streams, points);
        // The lock is never waited for: in a forked child, its holder may be gone.
        let mut last = model.and_then(|model| model.last_compiled.0.try_lock().ok());
        if let Some(last) = &mut last {
            last.take_if(|last| last.request != request || !last.manifold.ptr_eq(&embedding));
            if let Some(compiled) = &**last {
                return Ok(compiled.clone());
            }
        }

        let mut pipeline = Pipeline::new(model, manifold, layers.as_deref(), dtype, ambient)?;
        (pipeline.graph, pipeline.taps) = pipeline.graph.in_any_order(&pipeline.taps)?;
        let program = Program::new(&pipeline.graph, &pipeline.taps, streams, points)?;
        check_seams(manifold, &pipeline, &program)?;
        let multiply_adds = pipeline.graph.multiply_adds(&pipeline.taps);
        let compiled =
            Arc::new(Self { pipeline, program, multiply_adds, manifold: embedding, request });
        if let Some(last) = &mut last {
            **last = Some(compiled.clone());
        }
        Ok(compiled)
    }
}
