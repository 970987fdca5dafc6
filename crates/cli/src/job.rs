//! One measurement of a command.

use std::path::Path;

use pullback::{
    Checkpoint, Geometry, Manifold, Measurement, Model, Result, Settings, Workers, measure_with,
};

pub enum Job<'a> {
    Exact(Box<Measurement>),
    /// Each of its points needs its neighbours' values, so it keeps no finished blocks.
    Blurred(Option<&'a Model>, &'a Manifold, Box<Settings>),
}

impl<'a> Job<'a> {
    pub fn new(
        model: Option<&'a Model>,
        manifold: &'a Manifold,
        settings: Settings,
        workers: &mut Workers,
    ) -> Result<Self> {
        if settings.blur().is_some() {
            return Ok(Self::Blurred(model, manifold, settings.into()));
        }
        let measurement = Measurement::planned_by(model, manifold, settings, workers)?;
        measurement.check_memory(workers)?;
        Ok(Self::Exact(measurement.into()))
    }

    /// The result, and the file of its `blocks` if it keeps any.
    pub fn run(
        self,
        blocks: &Path,
        workers: &mut Workers,
    ) -> Result<(Geometry, Option<Checkpoint>)> {
        match self {
            Self::Exact(measurement) => {
                let (geometry, blocks) = measurement.run_resumably(blocks, workers)?;
                Ok((geometry, Some(blocks)))
            }
            Self::Blurred(model, manifold, settings) => {
                Ok((measure_with(model, manifold, &settings, workers)?, None))
            }
        }
    }
}
