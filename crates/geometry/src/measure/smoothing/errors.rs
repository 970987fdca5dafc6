//! How far a blurred layer's geometry can be trusted, from the same geometry found in other ways.
//!
//! Every second sample alone shows the sampling error. Near an end, a cubic in place of a quadratic
//! shows how much hangs on what lies beyond. Each error is a share of the quantity itself, or of
//! its typical size in the layer if that is larger.

use ndarray::{ArrayViewMutD, Axis};

use super::lattice::Lattice;
use crate::measure::resolution::MOST_ADVISED;
use crate::statistics::weighted_median;
use crate::{Field, Layer, Resolution, Status};

/// The error that swamps a length, and the one that swamps a curvature.
pub(crate) const METRIC_TOLERANCE: f64 = 0.2;
const TOLERANCES: [f64; GAUGES] = [METRIC_TOLERANCE, 0.5, 0.5];
/// The share of the points that sampling error may swamp on a grid that resolves the layer.
const UNRESOLVED_SHARE: f64 = 0.05;
/// The sampling error of all samples over their difference from every second one, for 1, 2 and 3
/// coordinates. For white noise it is 1/√(2ᵏ − 1), and these leave a margin.
const COARSE_TO_FINE: [f64; 3] = [1.4, 0.6, 0.4];
/// The error at an end over the difference between the two continuations.
const BEYOND_THE_END: f64 = 1.6;
/// One difference can be small by chance, so an error is at least this many of its neighbours'.
const NEIGHBOURS: f64 = 1.5;
/// What cutting off the window may leave.
const LEAST_ERROR: f64 = 1e-6;
/// A direction that is stretched by less than this share is not there, if its own error
/// passes the second share too.
const COLLAPSED: f64 = 1e-3;
const DOUBT: f64 = 0.03;
/// The largest slope and bend that a wave of height 1 keeps under a Gaussian of width 1.
const PASSED: [f64; 2] = [0.61, 0.74];

/// The gauges: lengths, the curvature, and the mean curvature.
const GAUGES: usize = 3;
const BENDS: [Field; 2] = [Field::Curvature, Field::MeanCurvature];

/// One layer's geometry by each fit.
pub(super) struct Estimates<'a> {
    lattice: &'a Lattice<'a>,
    widths: &'a [f64],
    closes: &'a [bool],
    quadratic: Layer,
    coarse: Layer,
    cubic: Option<Layer>,
    /// The size that each gauge has in the layer.
    typical: [f64; GAUGES],
    /// A change of the layer's values that their rounding could make.
    rounding: f64,
}

impl<'a> Estimates<'a> {
    /// The layers are those of the quadratic, the coarse and any cubic fit.
    pub fn new(
        lattice: &'a Lattice<'a>,
        widths: &'a [f64],
        closes: &'a [bool],
        mut layers: Vec<Layer>,
        rounding: f64,
    ) -> Self {
        for point in (0..layers[0].status.len()).filter(|&n| !lattice.contains(lattice.cell(n))) {
            layers.iter_mut().for_each(|layer| layer.leave_out(point));
        }
        let (quadratic, coarse, cubic) = (layers.remove(0), layers.remove(0), layers.pop());
        let mut all = Self {
            lattice,
            widths,
            closes,
            quadratic,
            coarse,
            cubic,
            typical: [0.0; GAUGES],
            rounding,
        };
        let (layer, k) = (&all.quadratic, widths.len() as f64);
        let points = || 0..layer.status.len();
        let cell: f64 = (0..widths.len()).map(|axis| lattice.step(axis)).product();
        let area = cell * points().map(|n| volume(layer, n)).filter(|x| x.is_finite()).sum::<f64>();
        let usual = |field: Field| {
            let values = layer.fields.get(&field).into_iter().flat_map(|values| values.iter());
            weighted_median(values.enumerate().map(|(n, x)| (x.abs(), volume(layer, n))))
        };
        all.typical = [
            weighted_median(points().map(|n| all.size(layer, n)).map(|size| (size, size)))
                .max(rounding),
            usual(BENDS[0]).max(area.powf(-2.0 / k)),
            usual(BENDS[1]).max(area.powf(-1.0 / k)),
        ];
        all
    }

    /// The metric at a point with each coordinate in units of its smoothing, which makes them comparable.
    fn metric(&self, layer: &Layer, point: usize) -> impl Iterator<Item = f64> {
        let (k, widths) = (self.widths.len(), self.widths);
        let entries = layer.fields[&Field::Metric][point * k * k..][..k * k].iter().enumerate();
        entries.map(move |(n, g)| g * widths[n / k] * widths[n % k])
    }

    /// √tr g in those units.
    fn size(&self, layer: &Layer, point: usize) -> f64 {
        self.metric(layer, point).step_by(self.widths.len() + 1).sum::<f64>().sqrt()
    }

    /// About the smallest stretch in those units.
    fn least(&self, layer: &Layer, point: usize) -> f64 {
        let others = self.size(layer, point).powi(self.widths.len() as i32 - 1);
        share(volume(layer, point) * self.widths.iter().product::<f64>(), others)
    }

    /// What the error of each gauge is a share of.
    fn yardsticks(&self, point: usize) -> [f64; GAUGES] {
        let [curvature, mean] = BENDS.map(|field| bend(&self.quadratic, field, point).abs());
        let own = [self.size(&self.quadratic, point), curvature, mean];
        std::array::from_fn(|gauge| own[gauge].max(self.typical[gauge]))
    }

    /// How far another fit is from the quadratic one. It is NaN where either has no value.
    fn differences(&self, other: &Layer, point: usize) -> [f64; GAUGES] {
        let (layer, mut yardsticks) = (&self.quadratic, self.yardsticks(point));
        let entries = self.metric(layer, point).zip(self.metric(other, point));
        let apart = entries.map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
        let lengths = share(apart, self.size(layer, point) + self.size(other, point));
        yardsticks[0] = yardsticks[0].max(self.size(other, point));
        let [curvature, mean] =
            BENDS.map(|x| (bend(layer, x, point) - bend(other, x, point)).abs());
        std::array::from_fn(|gauge| share([lengths, curvature, mean][gauge], yardsticks[gauge]))
    }

    /// Marks the points whose smallest stretch may be nothing but error.
    fn mark_collapsed(&mut self) {
        let points = 0..self.quadratic.status.len();
        let least = Vec::from_iter(points.clone().map(|n| self.least(&self.quadratic, n)));
        let change = |n: usize| {
            let others = self.cubic.iter().chain([&self.coarse]);
            others.map(|other| (self.least(other, n) - least[n]).powi(2)).sum::<f64>()
        };
        let own = Vec::from_iter(points.clone().map(change));
        let mut pooled = own.clone();
        self.pool(&mut pooled);
        for point in points {
            let is_slight =
                least[point] <= self.rounding.max(COLLAPSED * self.yardsticks(point)[0]);
            let is_in_doubt = own[point].max(pooled[point]).sqrt() >= DOUBT * least[point];
            if self.quadratic.status_at(point) == Status::Ok && is_slight && is_in_doubt {
                self.quadratic.mark(point, Status::Singular);
            }
        }
    }

    /// The errors that another fit shows, at each point or among its neighbours.
    fn errors(&self, other: &Layer, factor: f64) -> Vec<[f64; GAUGES]> {
        let points = 0..other.status.len();
        let mut errors = Vec::from_iter(points.map(|point| self.differences(other, point)));
        for gauge in 0..GAUGES {
            // A huge error, as at a fold, must not swamp all that is near it.
            let most = 2.0 * TOLERANCES[gauge] / factor;
            let mut squares =
                Vec::from_iter(errors.iter().map(|own| own[gauge].clamp(0.0, most).powi(2)));
            self.pool(&mut squares);
            for (own, square) in errors.iter_mut().zip(squares) {
                own[gauge] = match own[gauge] {
                    error if error.is_nan() => f64::INFINITY,
                    error => factor * error.max(NEIGHBOURS * square.sqrt()),
                };
            }
        }
        errors
    }

    /// Replaces numbers by the mean of those within half a standard deviation, leaving NaN out.
    fn pool(&self, numbers: &mut [f64]) {
        let mut numbers = ArrayViewMutD::from_shape(&self.lattice.grid[..], numbers)
            .expect("there is a number for each point");
        for (axis, &count) in self.lattice.grid.iter().enumerate() {
            let reach = (0.5 * self.widths[axis] / self.lattice.step(axis)).ceil() as usize;
            for mut line in numbers.lanes_mut(Axis(axis)) {
                let before = line.to_vec();
                for (place, mean) in line.iter_mut().enumerate() {
                    let near = match self.closes[axis] {
                        true => place + count - reach..place + count + reach + 1,
                        false => place.saturating_sub(reach)..count.min(place + reach + 1),
                    };
                    let known = near.map(|n| before[n % count]).filter(|x| !x.is_nan());
                    let (sum, count) = known.fold((0.0, 0.0), |(sum, n), x| (sum + x, n + 1.0));
                    *mean = sum / count;
                }
            }
        }
    }

    /// The errors that `hidden` detail can cause, if the grid takes it for a slow wave.
    fn aliasing(&self, hidden: f64, point: usize) -> [f64; GAUGES] {
        let layer = &self.quadratic;
        let [mut curvature, mut mean] = [0.0; 2];
        if layer.fields.contains_key(&BENDS[1]) && layer.units > self.widths.len() {
            mean = share(PASSED[1] * hidden, self.least(layer, point).powi(2));
        }
        if self.widths.len() > 1 {
            curvature = mean * (mean + 2.0 * bend(layer, BENDS[1], point));
        }
        let (errors, yardsticks) = ([PASSED[0] * hidden, curvature, mean], self.yardsticks(point));
        std::array::from_fn(|gauge| share(errors[gauge], yardsticks[gauge]))
    }

    /// The layer with its errors, its marks and the verdict on its grid.
    pub fn judged(mut self, hidden: f64) -> Layer {
        let count = self.quadratic.status.len();
        self.mark_collapsed();
        let of_sampling = self.errors(&self.coarse, COARSE_TO_FINE[self.widths.len() - 1]);
        let of_ends = self.cubic.as_ref().map(|cubic| self.errors(cubic, BEYOND_THE_END));
        let (mut metric_errors, mut excesses, mut is_aliased) = (Vec::new(), Vec::new(), false);
        for point in 0..count {
            let status = self.quadratic.status_at(point);
            if matches!(status, Status::Overflow | Status::Outside) {
                metric_errors.push(f64::NAN);
                continue;
            }
            // A singular point has only its metric to lose.
            let gauges = if status == Status::Ok { GAUGES } else { 1 };
            let excess = |errors: [f64; GAUGES]| {
                (0..gauges).map(|gauge| errors[gauge] / TOLERANCES[gauge]).fold(0.0, f64::max)
            };
            let aliasing = self.aliasing(hidden, point);
            let sampling = std::array::from_fn(|n| of_sampling[point][n].hypot(aliasing[n]));
            let ends = of_ends.as_ref().map_or([0.0; GAUGES], |errors| errors[point]);
            let total = std::array::from_fn(|n| sampling[n].hypot(ends[n]).max(LEAST_ERROR));
            let curvature_error = total[1] * self.yardsticks(point)[1];
            is_aliased |= excess(aliasing) > 1.0;
            metric_errors.push(total[0].min(1.0));

            // The cubic is the better guess on a smooth layer, and the wilder on a rough one.
            let layer = &mut self.quadratic;
            if let Some(cubic) = self.cubic.as_ref().filter(|_| excess(total) <= 1.0)
                && (status, cubic.status_at(point)) == (Status::Ok, Status::Ok)
            {
                for ((field, own), other) in layer.fields.iter_mut().zip(cubic.fields.values()) {
                    let width = field.width(layer.dimension);
                    own[point * width..][..width].copy_from_slice(&other[point * width..][..width]);
                }
            }
            if let Some(errors) = layer.fields.get_mut(&Field::CurvatureError) {
                errors[point] += if layer.dimension > 1 { curvature_error } else { 0.0 };
            }
            let is_at_edge = excess(ends) > excess(sampling).min(1.0);
            if excess(total) > 1.0 {
                layer.mark(point, if is_at_edge { Status::Edge } else { Status::Unresolved });
            }
            if layer.status_at(point) != Status::Singular {
                excesses.push(if is_at_edge { 0.0 } else { excess(total) });
            }
        }
        self.quadratic.fields.insert(Field::MetricError, metric_errors.into());
        self.quadratic.resolution = Some(self.advice(excesses, is_aliased));
        self.quadratic
    }

    /// A finer grid, if sampling error swamps many points. Behind jumps it falls with the cells' width.
    fn advice(&self, mut excesses: Vec<f64>, is_aliased: bool) -> Resolution {
        excesses.sort_unstable_by(|a, b| b.total_cmp(a));
        let allowed = (UNRESOLVED_SHARE * excesses.len() as f64) as usize;
        let Some(&excess) = excesses.get(allowed).filter(|&&excess| excess > 1.0) else {
            return Resolution::default();
        };
        let factor = (excess.ceil().min(4.0) as usize).next_power_of_two();
        // A multiple of the grid may alias with the same detail.
        let finer = self.lattice.grid.iter().map(|cells| cells * factor + usize::from(is_aliased));
        if finer.clone().map(|cells| cells as f64).product::<f64>() <= MOST_ADVISED {
            return Resolution { try_grid: Some(finer.collect()), ..Resolution::default() };
        }
        let wider = self.widths.iter().map(|width| width * factor as f64);
        Resolution { try_smoothing: Some(wider.collect()), ..Resolution::default() }
    }
}

/// √det g
fn volume(layer: &Layer, point: usize) -> f64 {
    layer.fields[&Field::Stretches][point * layer.dimension..][..layer.dimension].iter().product()
}

/// A curvature, which is 0 if it was not measured.
fn bend(layer: &Layer, field: Field, point: usize) -> f64 {
    layer.fields.get(&field).map_or(0.0, |values| values[point])
}

/// A part over its whole. Nothing is no share, even of nothing.
fn share(part: f64, whole: f64) -> f64 {
    if part == 0.0 { 0.0 } else { part / whole }
}
