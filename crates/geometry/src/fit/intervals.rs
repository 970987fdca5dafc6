//! Bootstrap intervals. Groups of trials are resampled within each half, so the halves stay apart.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Fit;
use super::trials::GROUPS;
use crate::resources::ensure_memory;
use crate::{Field, Geometry, Result, Settings, Workers};

/// The share of the bootstrap samples on each side of an interval.
const TAIL: f64 = 0.025;

impl Fit {
    pub(super) fn add_intervals(
        &self,
        geometry: &mut Geometry,
        settings: &Settings,
        workers: &mut Workers,
    ) -> Result<()> {
        let (count, layer) = (self.options.bootstrap, &mut geometry.layers[0]);
        let fields: Vec<_> = layer
            .fields()
            .filter(|field| matches!(field, Field::Metric | Field::Trace | Field::Curvature))
            .collect();
        let numbers = layer.status.len()
            * fields.iter().map(|field| field.width(layer.dimension)).sum::<usize>();
        ensure_memory((count * numbers * size_of::<f64>()) as f64, "the bootstrap", |_| {
            "use a coarser grid".into()
        })?;

        let settings = Settings { fields: Vec::new(), ..settings.clone() };
        let mut samples = vec![Vec::<Vec<f64>>::new(); count];
        let operations =
            (12 * count * layer.status.len()) as f64 * (self.estimate.pooled.len() + 1000) as f64;
        workers.run("resampling", operations, samples.iter_mut().enumerate(), |queue| {
            for (index, sample) in queue {
                let mut rng = ChaCha8Rng::seed_from_u64(self.options.seed);
                rng.set_stream(1 + index as u64);
                let mut halves = self.estimate.halves.clone();
                for (half, coefficients) in halves.iter_mut().enumerate() {
                    let mut extra = [-1.0; GROUPS];
                    (0..GROUPS).for_each(|_| extra[rng.random_range(0..GROUPS)] += 1.0);
                    let influences = self.estimate.influences.outer_iter().skip(half * GROUPS);
                    extra
                        .iter()
                        .zip(influences)
                        .for_each(|(&extra, influence)| coefficients.scaled_add(extra, &influence));
                }
                let resampled =
                    self.measure_halves(&halves, &settings, &mut Workers::new(Some(1)))?;
                let values = |&field: &Field| {
                    Ok(resampled.layers[0].field(field)?.iter().copied().collect())
                };
                *sample = fields.iter().map(values).collect::<Result<_>>()?;
            }
            Ok(())
        })?;

        for (n, &field) in fields.iter().enumerate() {
            let estimates: Vec<_> = layer.field(field)?.iter().copied().collect();
            let (mut ends, mut values) = (vec![f64::NAN; 2 * estimates.len()], Vec::new());
            for at in (0..estimates.len()).filter(|&at| !estimates[at].is_nan()) {
                values.clear();
                values.extend(
                    samples.iter().map(|sample| sample[n][at]).filter(|value| !value.is_nan()),
                );
                values.sort_by(f64::total_cmp);
                // A sample whose metric is not positive could have any curvature, on either side.
                let outside = ((TAIL * (count + 1) as f64) as usize)
                    .checked_sub(1 + (count - values.len()).div_ceil(2));
                (ends[at], ends[estimates.len() + at]) = match outside {
                    Some(outside) => (values[outside], values[values.len() - 1 - outside]),
                    None => (f64::NEG_INFINITY, f64::INFINITY),
                };
            }
            layer.intervals.insert(field, ends.into());
        }
        Ok(())
    }
}
