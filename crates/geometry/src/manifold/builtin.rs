//! The manifolds that have names.

use std::f64::consts::{PI, TAU};

use super::{Coordinate, Manifold};
use crate::{Error, Result};

impl Manifold {
    /// The names that [`named`](Self::named) knows.
    pub const NAMES: [&str; 4] = ["circle", "torus", "plane", "sphere"];

    /// One of the manifolds in [`NAMES`](Self::NAMES).
    pub fn named(name: &str) -> Result<Self> {
        let all = [Self::circle, Self::torus, Self::plane, Self::sphere];
        let position = Self::NAMES.iter().position(|known| known.eq_ignore_ascii_case(name));
        position
            .map(|n| all[n]())
            .ok_or_else(|| Error::unknown("Pullback", "manifold", name, Self::NAMES))
    }

    /// (cos a, sin a) on [0, 2π).
    pub fn circle() -> Self {
        Self::builtin("circle", vec![turn("a")], &["cos(a)", "sin(a)"]).closed(0)
    }

    /// The flat torus (cos a, sin a, cos b, sin b) on [0, 2π)².
    pub fn torus() -> Self {
        Self::builtin(
            "torus",
            vec![turn("a"), turn("b")],
            &["cos(a)", "sin(a)", "cos(b)", "sin(b)"],
        )
        .closed(0)
    }

    /// (x, y) on [−1, 1]².
    pub fn plane() -> Self {
        Self::builtin(
            "plane",
            ["x", "y"].map(|name| Coordinate::interval(name, -1.0, 1.0)).into(),
            &["x", "y"],
        )
    }

    /// The unit sphere, by its polar angle and its azimuth.
    pub fn sphere() -> Self {
        let coordinates = vec![Coordinate::interval("polar", 0.0, PI), turn("azimuth")];
        let formulas = ["sin(polar) * cos(azimuth)", "sin(polar) * sin(azimuth)", "cos(polar)"];
        Self::builtin("sphere", coordinates, &formulas).closed(2)
    }

    fn builtin(name: &str, coordinates: Vec<Coordinate>, formulas: &[&str]) -> Self {
        let mut manifold =
            Self::from_formulas(coordinates, formulas).expect("the built-in formulas are valid");
        manifold.info.name = name.into();
        manifold
    }
}

fn turn(name: &str) -> Coordinate {
    Coordinate::periodic(name, 0.0, TAU)
}
