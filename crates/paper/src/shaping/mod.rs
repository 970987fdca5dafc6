//! Beyond the paper: can a penalty on the metric give a lazy network the virtues of a rich one?

mod figure;
mod remedy;
mod trial;

use pullback::{Figure, Result, Workers};
use remedy::Remedy;
use trial::{Goal, Trial};

use crate::claim::{Claim, Hypothesis};
use crate::statistics::across;

pub(crate) const NAME: &str = "shaping";

pub(crate) fn run(seed: u32, workers: &mut Workers) -> Result<(Figure, Vec<Claim>)> {
    let unseen = Trial::run(Goal::Generalise, seed, workers)?;
    let noisy = Trial::run(Goal::ResistNoise, seed, workers)?;
    let generalisation = claims(
        &unseen,
        ("shaping-a", "A penalty makes lazy networks generalise as rich ones do"),
        ("shaping-b", "A penalty generalises better than weight decay and noise in training"),
    );
    let robustness = claims(
        &noisy,
        ("shaping-c", "A penalty makes lazy networks resist noise as rich ones do"),
        ("shaping-d", "A penalty resists noise better than weight decay and noise in training"),
    );
    Ok((figure::draw(&unseen, &noisy)?, [generalisation, robustness].concat()))
}

/// The id and the words of a claim.
type Wording = (&'static str, &'static str);

fn claims(trial: &Trial, as_rich: Wording, as_best: Wording) -> [Claim; 2] {
    let penalty = &trial.best(Remedy::is_penalty).scores;
    let against = |other: &[f64]| Vec::from_iter(penalty.iter().zip(other).map(|(&a, &b)| [a, b]));
    let reaches = Hypothesis {
        id: as_rich.0,
        claim: as_rich.1,
        check: "with the penalty that won the search, accuracy is within 0.02 of rich, or above",
        quantities: ["best penalty", "rich"],
        passes: |[penalty, rich]| penalty > rich - 0.02,
    };
    let beats = Hypothesis {
        id: as_best.0,
        claim: as_best.1,
        check: "the penalty that won the search is more accurate than the rival that won it",
        quantities: ["best penalty", "best rival"],
        passes: |[penalty, rival]| penalty > rival,
    };
    let reaches = reaches.test(&against(&trial.rich.scores));
    let beats = beats.test(&against(&trial.best(|remedy| !remedy.is_penalty()).scores));
    let with_all = trial.remedies.iter().fold(beats, |claim, (search, tested)| {
        let name = search.remedy.name();
        let claim = claim.noting(&format!("{name} at {}", search.best().0), tested.scores.clone());
        claim.noting(&format!("{name}, plain accuracy"), across(&tested.runs, |run| run.accuracy))
    });
    [reaches.noting("lazy", trial.lazy.scores.clone()), with_all]
}
