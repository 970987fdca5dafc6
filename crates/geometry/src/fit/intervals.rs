//! Bootstrap intervals. Groups of trials are resampled within each half, so the halves stay apart.

use ndarray::Axis;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Fit;
use super::estimate::Estimate;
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
        let settings = Settings { fields: Vec::new(), ..settings.clone() };
        let (count, layer) = (self.options.bootstrap, &mut geometry.layers[0]);
        let fields: Vec<_> = layer
            .fields()
            .filter(|field| matches!(field, Field::Metric | Field::Trace | Field::Curvature))
            .collect();
        let numbers = layer.fields.values().map(|values| values.len()).sum::<usize>();
        ensure_memory((count * numbers * size_of::<f64>()) as f64, "the bootstrap", |_| {
            "use a coarser grid".into()
        })?;

        // To first order, a resampled half is that half plus each group's influence for each extra draw.
        let Estimate { halves, influences, .. } = &self.estimate;
        let influences = influences.axis_chunks_iter(Axis(0), GROUPS);
        let tables = halves.iter().zip(influences).flat_map(|(half, influences)| {
            std::iter::once(half.view()).chain(influences.into_outer_iter())
        });
        let draw = |index: usize| {
            let mut rng = ChaCha8Rng::seed_from_u64(self.options.seed);
            rng.set_stream(1 + index as u64);
            [(); 2].map(|()| {
                let mut weights = [&[1.0], &[-1.0; GROUPS][..]].concat();
                (0..GROUPS).for_each(|_| weights[1 + rng.random_range(0..GROUPS)] += 1.0);
                weights
            })
        };
        let (tables, pairs): (Vec<_>, Vec<_>) = (tables.collect(), (0..count).map(draw).collect());
        let resampled = self.measure_between(&tables, &pairs, &settings, workers)?;

        for field in fields {
            let samples = resampled.layers.iter().map(|layer| layer.field(field));
            let samples = samples.collect::<Result<Vec<_>>>()?;
            let mut samples: Vec<_> = samples.iter().map(|sample| sample.iter()).collect();
            let estimates: Vec<_> = layer.field(field)?.iter().copied().collect();
            let (mut ends, mut values) = (vec![f64::NAN; 2 * estimates.len()], Vec::new());
            for at in 0..estimates.len() {
                values.clear();
                values.extend(
                    samples
                        .iter_mut()
                        .filter_map(Iterator::next)
                        .filter(|value| !value.is_nan())
                        .copied(),
                );
                if estimates[at].is_nan() {
                    continue;
                }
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
