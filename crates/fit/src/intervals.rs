//! 95% intervals from bootstrap samples.

use pullback_geometry::{Field, Geometry, Result, Status, Summary};

/// The share of the bootstrap samples on each side of an interval.
const TAIL: f64 = 0.025;

/// Gives the one layer of a result intervals from the layers of another. They say nothing of tuning
/// that the conditions miss, so they are unbounded if there is any.
pub(crate) fn add(
    geometry: &mut Geometry,
    samples: &Geometry,
    is_undersampled: bool,
) -> Result<()> {
    if !is_undersampled {
        let summaries: Vec<_> =
            samples.layers().iter().map(|layer| samples.summary(layer)).collect();
        let summary = geometry.summary(&geometry.layers()[0]);
        // Noise biases an integral of roots or ratios, and biases the samples again, by somewhat less.
        // So the margin is the distance within which most samples lie, plus their shift.
        let interval = |integral: fn(&Summary) -> Option<f64>| {
            let (estimate, count) = (integral(&summary)?, summaries.len());
            let offset = |sample| integral(sample).unwrap_or(0.0) - estimate;
            let mut offsets: Vec<_> = summaries.iter().map(offset).collect();
            let shift = offsets.select_nth_unstable_by(count / 2, f64::total_cmp).1.abs();
            offsets.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
            let margin = offsets[count - outside(2.0 * TAIL, count)].abs() + shift;
            margin.is_finite().then_some((estimate - margin, estimate + margin))
        };
        let layer = &mut geometry.layers_mut()[0];
        // The area leaves out the indefinite points, which may have as much of it as the others.
        let counted =
            1.0 - layer.share(Status::Indefinite) / (1.0 - layer.share(Status::Unsupported));
        let area = interval(|of| of.area)
            .map(|(low, high)| (low.max(0.0), high / counted))
            .filter(|ends| ends.1.is_finite());
        layer.set_integral_intervals(area, interval(|of| of.total_curvature));
    }

    let layer = &mut geometry.layers_mut()[0];
    for field in Vec::from_iter(layer.fields().filter(|&field| field != Field::CurvatureError)) {
        let is_size =
            matches!(field, Field::VolumeElement | Field::Stretches | Field::MeanCurvature);
        let unbounded = (if is_size { 0.0 } else { f64::NEG_INFINITY }, f64::INFINITY);
        let tables = samples.layers().iter().map(|sample| sample.field(field));
        let tables = tables.collect::<Result<Vec<_>>>()?;
        let tables: Vec<_> = tables.iter().filter_map(|table| table.as_slice()).collect();
        let estimates: Vec<_> = layer.field(field)?.iter().copied().collect();
        let (mut ends, mut values) = (vec![f64::NAN; 2 * estimates.len()], Vec::new());
        for at in (0..estimates.len()).filter(|&at| !estimates[at].is_nan()) {
            values.clear();
            for (table, sample) in tables.iter().zip(samples.layers()) {
                match (table[at].is_nan(), field) {
                    (false, _) => values.push(table[at]),
                    // These are roots, and the sample's square is negative.
                    (true, Field::VolumeElement) => values.push(0.0),
                    (true, Field::MeanCurvature) if sample.status_at(at) == Status::Ok => {
                        values.push(0.0)
                    }
                    (true, _) => {}
                }
            }
            values.sort_unstable_by(f64::total_cmp);
            // A sample whose metric is not positive could have any curvature, on either side.
            let skipped = outside(TAIL, tables.len())
                .checked_sub(1 + (tables.len() - values.len()).div_ceil(2))
                .filter(|_| !is_undersampled);
            (ends[at], ends[estimates.len() + at]) = skipped
                .map_or(unbounded, |skipped| (values[skipped], values[values.len() - 1 - skipped]));
        }
        layer.set_interval(field, ends);
    }
    Ok(())
}

/// The rank, from 1, of the sample that has a share of the distribution beyond it.
fn outside(share: f64, samples: usize) -> usize {
    (share * (samples + 1) as f64) as usize
}
