//! The steps of a fit, in order.

use ndarray::Array1;
use pullback_geometry::{Manifold, Model, Result, Workers, ensure};

use crate::data::Data;
use crate::estimate::{Estimate, Residuals};
use crate::fitted::{self, Fit, FitOptions};
use crate::marks::Findings;
use crate::smoothness::Ladder;
use crate::split::{Split, Strands};
use crate::support::Support;
use crate::trials::{Design, Trials};
use crate::{permutation, serial, variance, whiten};

/// Along a path, noise that the halves share looks like ever finer tuning. So the fit takes no more
/// functions than these, in turn, until the blocks are known to be long enough.
const LIMITS: [usize; 3] = [400, 800, usize::MAX];

/// Fits responses at known coordinates of a manifold, whose embedding is not used.
pub fn fit(
    manifold: &Manifold,
    trials: Trials,
    options: &FitOptions,
    workers: &mut Workers,
) -> Result<Fit> {
    let samples = options.bootstrap;
    ensure!(
        samples == 0 || (40..=10_000).contains(&samples),
        "the bootstrap has {samples} samples",
        "use 40 to 10,000, or 0 for no intervals"
    );
    let design = Design::new(&manifold.coordinates, trials)?;
    let (data, strands) = (Data::new(trials, &design)?, Strands::new(&design, trials.groups)?);
    let weights = if options.whiten { data.inverse_spreads() } else { Array1::ones(data.units()) };
    let mut limits = &LIMITS[if design.is_path() { 0 } else { LIMITS.len() - 1 }..];

    // The blocks grow until the residuals of one are not correlated with those of the next.
    let (mut blocks, layers) = (strands.count, trials.layers());
    let (split, errors, test, curves) = loop {
        let split = Split::new(&design, &strands, blocks, options.seed);
        let mut ladder = Ladder::new(&data, &split, workers)?;
        let mut choice = ladder.climb(limits[0], workers)?;
        let mut residuals = Residuals::new(&ladder, &choice, &weights, workers)?;
        let independent = serial::independent_blocks(&design, &strands, &residuals.series);
        if independent < blocks {
            blocks = independent;
            continue;
        }
        if !ladder.has_settled(&choice) {
            if blocks < strands.count {
                // The tuning really is finer, and what the limit left of it may have passed for noise.
                (blocks, limits) = (strands.count, &limits[1..]);
                continue;
            }
            choice = ladder.climb(usize::MAX, workers)?;
            residuals = Residuals::new(&ladder, &choice, &weights, workers)?;
        }
        let test = permutation::against_no_tuning(&ladder.sums, &layers, options.seed, workers)?;
        let curves = Estimate::new(&ladder, &choice, residuals, workers)?;
        break (split, choice.errors, test, curves);
    };

    let tuning = fitted::model_of(&curves, &data.means, &layers)?;
    let (estimate, model) = match options.whiten {
        true => whitened(&data, &split, curves, workers)?,
        false => (curves, tuning.clone()),
    };
    let explained = |units: std::ops::Range<usize>| {
        let units = ndarray::s![units];
        1.0 - errors.slice(units).sum() / data.squares.slice(units).sum()
    };
    let findings = layers.into_iter().zip(&test.layers).map(|((name, units), &(_, p_value))| {
        Findings::new(name, units.clone(), &design, &estimate, p_value, explained(units))
    });
    let cutoff = estimate.cutoffs.iter().copied().fold(0.0, f64::max);
    let cutoff = cutoff.min(estimate.basis.highest_frequency());
    Ok(Fit {
        manifold: manifold.clone(),
        options: options.clone(),
        support: Support::new(&design, trials.points, cutoff),
        layers: findings.collect(),
        estimate,
        model,
        tuning,
        test,
        variance_explained: explained(0..data.units()),
        unit_variance_explained: (0..data.units()).map(|unit| explained(unit..unit + 1)).collect(),
        cutoff,
        lost: trials.points.nrows() - design.rows.len(),
        block_length: design.rows.len() as f64 / blocks as f64,
        is_correlated: blocks < strands.count,
        missing: data.missing,
    })
}

/// The fit again, in units whose noise is independent and has variance 1, and its model.
fn whitened(
    data: &Data,
    split: &Split,
    curves: Estimate,
    workers: &mut Workers,
) -> Result<(Estimate, Model)> {
    let responses = variance::stabilised(data, split, &curves, workers)?;
    drop(curves);
    let data =
        Data::new(Trials { responses: responses.view(), ..data.trials.reborrow() }, data.design)?;
    let mut ladder = Ladder::new(&data, split, workers)?;
    let choice = ladder.climb(usize::MAX, workers)?;
    let residuals = Residuals::new(&ladder, &choice, &Array1::ones(data.units()), workers)?;
    let (mut estimate, layers) =
        (Estimate::new(&ladder, &choice, residuals, workers)?, data.trials.layers());
    for (_, units) in &layers {
        whiten::decorrelate(&data, split, &mut estimate, units.clone(), workers)?;
    }
    let model = fitted::model_of(&estimate, &Array1::zeros(data.units()), &layers)?;
    Ok((estimate, model))
}
