//! One module for each figure, with the claims that rest on it.

mod depth;
mod gates;
mod noise;
mod regimes;
mod rich_and_lazy;
mod robustness;
mod scaling;
mod supplement;

use pullback::{Figure, Result};

use crate::Claim;
use crate::cohort::Cohort;
use crate::lab::Lab;

pub(crate) struct Study {
    pub name: &'static str,
    /// The networks that it needs.
    pub cohorts: fn() -> Vec<Cohort>,
    pub run: fn(&Lab) -> Findings,
}

type Findings = Result<(Figure, Vec<Claim>)>;

pub(crate) const STUDIES: [Study; 6] = [
    Study { name: "1", cohorts: gates::cohorts, run: gates::run },
    Study { name: "scaling", cohorts: scaling::cohorts, run: scaling::run },
    Study { name: "S1", cohorts: depth::cohorts, run: depth::run },
    Study { name: "2", cohorts: rich_and_lazy::cohorts, run: rich_and_lazy::run },
    Study { name: "3", cohorts: noise::cohorts, run: noise::run },
    Study { name: "S2", cohorts: supplement::cohorts, run: supplement::run },
];
