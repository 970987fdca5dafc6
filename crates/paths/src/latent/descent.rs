//! Lowering a polyline's energy by L-BFGS, with its nodes kept inside the chart.

use std::collections::VecDeque;

use ndarray::{Array1, Zip};
use pullback_geometry::Result;

use super::stiffness::Stiffness;
use crate::chart::Chart;
use crate::passes::{Ends, Tracer};

const MAX_STEPS: usize = 400;
/// The steps that are remembered.
const MEMORY: usize = 16;
/// How often a step that gains nothing is shortened.
const MAX_RETREATS: usize = 12;

pub(super) struct Descent<'a> {
    chart: Chart<'a>,
    ends: Ends,
    stiffness: Stiffness,
    /// The factor on the stiffness's moves that fits the latest step.
    scale: f64,
}

/// Inner nodes, and what the layer makes of them.
struct State {
    inner: Array1<f64>,
    chords: Vec<f64>,
    energy: f64,
    gradient: Array1<f64>,
}

/// A step s, the change y that it made in the gradient, and s·y.
struct Secant {
    step: Array1<f64>,
    change: Array1<f64>,
    curvature: f64,
}

impl<'a> Descent<'a> {
    pub fn new(chart: Chart<'a>, ends: Ends, stiffness: Stiffness) -> Self {
        Self { chart, ends, stiffness, scale: 0.5 }
    }

    /// Moves the inner nodes until the latest steps have gained less than a share of the length.
    /// Gives the chords, and an estimate of what further steps could still gain.
    pub fn relax(
        &mut self,
        tracer: &mut Tracer,
        nodes: &mut [f64],
        tolerance: f64,
    ) -> Result<(Vec<f64>, f64)> {
        let (k, len) = (self.chart.dimension(), nodes.len());
        let mut state = self.evaluate(tracer, nodes[k..len - k].to_vec().into())?;
        let (mut secants, mut energies) = (VecDeque::new(), vec![state.energy]);
        // The length goes as the root of the energy.
        let mut slack = 0.0;
        while state.energy.is_normal() && energies.len() <= MAX_STEPS {
            let Some(next) = self.step(tracer, &state, &secants)? else {
                // A kink spoils what was learned. If a fresh step fails too, this is the bottom.
                if std::mem::take(&mut secants).is_empty() {
                    slack = f64::min(slack, tolerance);
                    break;
                }
                continue;
            };
            let (step, change) = (&next.inner - &state.inner, &next.gradient - &state.gradient);
            let curvature = step.dot(&change);
            if curvature > 0.0 {
                self.scale = curvature / change.dot(&self.balancing(&change));
                secants.truncate(MEMORY - 1);
                secants.push_front(Secant { step, change, curvature });
            }
            state = next;
            energies.push(state.energy);
            // The slower the descent has been, the longer it must have stalled.
            let window = (energies.len() / 6).max(3);
            slack =
                (energies[energies.len().saturating_sub(window + 1)] / state.energy - 1.0) / 2.0;
            if energies.len() > window && slack <= tolerance {
                break;
            }
        }
        nodes[k..len - k].iter_mut().zip(&state.inner).for_each(|(node, x)| *node = *x);
        let slack = if state.energy > 0.0 { slack * state.chords.iter().sum::<f64>() } else { 0.0 };
        Ok((state.chords, slack))
    }

    fn evaluate(&self, tracer: &mut Tracer, inner: Array1<f64>) -> Result<State> {
        let mut inner = inner.to_vec();
        self.chart.confine(&mut inner);
        let (chords, gradient) = tracer.gradient(&inner, &self.ends)?;
        let energy = chords.iter().map(|chord| chord * chord / 2.0).sum();
        Ok(State { inner: inner.into(), chords, energy, gradient: gradient.into() })
    }

    fn balancing(&self, forces: &Array1<f64>) -> Array1<f64> {
        self.stiffness.solve(forces.as_slice().expect("a new array is contiguous")).into()
    }

    /// A state of less energy along the quasi-Newton direction, if there is one.
    fn step(
        &self,
        tracer: &mut Tracer,
        state: &State,
        secants: &VecDeque<Secant>,
    ) -> Result<Option<State>> {
        let direction = self.direction(state, secants);
        let (promise, mut share) = (direction.dot(&state.gradient), 1.0);
        for _ in 0..MAX_RETREATS {
            if promise.is_nan() || share * promise <= 1e-9 * state.energy {
                break;
            }
            let next = self.evaluate(tracer, &state.inner - &direction * share)?;
            if next.energy < state.energy {
                return Ok(Some(next));
            }
            // The bottom of the parabola through both energies, with the slope at the first.
            let bottom = share * promise / (2.0 * (next.energy - state.energy + share * promise));
            share *= bottom.max(0.1);
        }
        Ok(None)
    }

    /// The inverse Hessian times the gradient, by the two-loop recursion. A coordinate that is
    /// pressed against the end of its interval stays there.
    fn direction(&self, state: &State, secants: &VecDeque<Secant>) -> Array1<f64> {
        let places = state.inner.iter().zip(&state.gradient).zip(self.chart.0.iter().cycle());
        let is_held = Array1::from_iter(places.map(|((&x, &slope), c)| {
            !c.periodic && (x <= c.low && slope > 0.0 || x >= c.high && slope < 0.0)
        }));
        let free = |v: &Array1<f64>| {
            Zip::from(v).and(&is_held).map_collect(|&x, &is_held| if is_held { 0.0 } else { x })
        };
        let (mut forces, mut amounts) = (free(&state.gradient), Vec::new());
        for Secant { step, change, curvature } in secants {
            amounts.push(step.dot(&forces) / curvature);
            forces.scaled_add(-amounts[amounts.len() - 1], change);
        }
        let mut moves = free(&self.balancing(&free(&forces))) * self.scale;
        for (Secant { step, change, curvature }, amount) in secants.iter().zip(amounts).rev() {
            let correction = amount - change.dot(&moves) / curvature;
            moves.scaled_add(correction, step);
        }
        free(&moves)
    }
}
