//! A claim of the paper, and how the networks of one run answer it.

use indexmap::IndexMap;
use serde::Serialize;

use crate::statistics::median;

/// A claim with its evidence.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Claim {
    /// The panel or appendix that makes it.
    pub id: &'static str,
    /// What the paper says, in other words.
    pub claim: &'static str,
    /// What a seed must show to agree.
    pub check: &'static str,
    /// What the share of agreeing seeds says.
    pub verdict: Verdict,
    /// The seeds that pass the check.
    pub agreeing: usize,
    /// The seeds that converged and were checked.
    pub seeds: usize,
    /// The median of each quantity.
    pub measured: IndexMap<String, f64>,
    /// Each quantity in each seed.
    pub per_seed: IndexMap<String, Vec<f64>>,
}

/// Whether the measurements bear a claim out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// In 70% of the seeds or more.
    Holds,
    /// In between.
    Mixed,
    /// In 10% or fewer.
    Differs,
}

impl Verdict {
    /// One word for it.
    pub fn name(self) -> &'static str {
        ["holds", "mixed", "differs"][self as usize]
    }

    fn of(agreeing: usize, seeds: usize) -> Self {
        match 10 * agreeing {
            _ if seeds == 0 => Self::Mixed,
            tenths if tenths >= 7 * seeds => Self::Holds,
            tenths if tenths <= seeds => Self::Differs,
            _ => Self::Mixed,
        }
    }
}

/// A claim that is yet to be tested.
pub(crate) struct Hypothesis<const N: usize> {
    pub id: &'static str,
    pub claim: &'static str,
    pub check: &'static str,
    pub quantities: [&'static str; N],
    pub passes: fn([f64; N]) -> bool,
}

impl<const N: usize> Hypothesis<N> {
    /// Tests it on the quantities of each seed.
    pub fn test(self, trials: &[[f64; N]]) -> Claim {
        let agreeing = trials.iter().filter(|&&trial| (self.passes)(trial)).count();
        let claim = Claim {
            id: self.id,
            claim: self.claim,
            check: self.check,
            verdict: Verdict::of(agreeing, trials.len()),
            agreeing,
            seeds: trials.len(),
            measured: IndexMap::new(),
            per_seed: IndexMap::new(),
        };
        (0..N).fold(claim, |claim, n| {
            claim.noting(self.quantities[n], trials.iter().map(|trial| trial[n]))
        })
    }
}

impl Claim {
    /// Adds a quantity that the verdict does not depend on.
    pub(crate) fn noting(mut self, name: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let values = Vec::from_iter(values);
        self.measured.insert(name.into(), median(&values));
        self.per_seed.insert(name.into(), values);
        self
    }
}

#[test]
fn verdicts_turn_at_one_and_seven_tenths() {
    let verdicts = [0, 1, 2, 6, 7, 10].map(|agreeing| Verdict::of(agreeing, 10).name());
    assert_eq!(verdicts, ["differs", "differs", "mixed", "mixed", "holds", "holds"]);
}
