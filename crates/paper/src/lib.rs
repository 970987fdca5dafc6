//! "The representational geometry of discrete computations on continuous manifolds", reproduced
//! from scratch. This crate knows the paper's networks, figures and claims, and uses only what
//! any user of [`pullback`] can.

mod claim;
mod cohort;
mod curvature;
mod figures;
mod index;
mod lab;
mod numbers;
mod plot;
mod shaping;
mod statistics;

use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;

pub use claim::{Claim, Verdict};
use figures::STUDIES;
use lab::Lab;
use pullback::{Figure, Folder, GeometryError, Result, Workers, write_atomically};

const INDEX_FILES: [&str; 2] = ["claims.json", "index.html"];

/// The names of the figures, in the paper's order, and then that of the study of penalties.
pub fn figure_names() -> Vec<&'static str> {
    STUDIES.iter().map(|study| study.name).chain([shaping::NAME]).collect()
}

/// Trains the networks of some figures, or of all the paper's if none is named, and tests their
/// claims. `shaping` takes longer than all the others, and is made only if it is named.
///
/// Each figure goes into `folder` as PNG, SVG and PDF, with its numbers as JSON, and the claims go
/// into `claims.json`; `index.html` shows both. Different values of `seed` share no network.
/// An earlier reproduction with other figures is first moved to `earlier-N` inside the folder.
pub fn reproduce(
    only: &[String],
    seed: u32,
    folder: &Path,
    workers: &mut Workers,
) -> Result<Vec<Claim>> {
    let names = choose(only)?;
    let owned = Folder::claim(folder)?;
    let [claims_file, _] = owned.prepare(INDEX_FILES)?;
    clear(&owned, &names)?;

    let mut claims = make_studies(&names, seed, folder, workers)?;
    if names.contains(&shaping::NAME) {
        claims.extend(save(shaping::NAME, shaping::run(seed, workers)?, folder)?);
    }
    write_atomically(&claims_file, |file| {
        serde_json::to_writer_pretty(&mut *file, &claims)?;
        writeln!(file)
    })?;
    index::write(folder, seed, &names, &claims)?;
    Ok(claims)
}

/// A figure as PNG, SVG and PDF, and its numbers.
fn figure_files(name: &str) -> [String; 4] {
    ["png", "svg", "pdf", "json"].map(|extension| format!("figure-{name}.{extension}"))
}

/// Makes way for some figures. An earlier reproduction that has others is set aside whole.
fn clear(folder: &Folder, names: &[&str]) -> Result<()> {
    let mut earlier = figure_names();
    earlier.retain(|name| figure_files(name).iter().all(|file| folder.path().join(file).is_file()));
    if earlier.iter().any(|name| !names.contains(name)) {
        let figures = earlier.into_iter().flat_map(figure_files);
        folder.set_aside(INDEX_FILES.map(String::from).into_iter().chain(figures))?;
    }
    for name in names {
        folder.prepare(figure_files(name).each_ref().map(String::as_str))?;
    }
    Ok(())
}

fn make_studies(
    names: &[&str],
    seed: u32,
    folder: &Path,
    workers: &mut Workers,
) -> Result<Vec<Claim>> {
    let studies = Vec::from_iter(STUDIES.iter().filter(|study| names.contains(&study.name)));
    if studies.is_empty() {
        return Ok(Vec::new());
    }
    let cohorts = studies.iter().flat_map(|study| (study.cohorts)());
    let trained = lab::train(cohorts, seed, workers)?;

    let outcomes: Vec<_> = studies.iter().map(|_| OnceLock::new()).collect();
    // The later figures take the longest, so they start first.
    let tasks = studies.iter().zip(&outcomes).rev();
    workers.run("drawing", f64::INFINITY, tasks, |queue| {
        let lab = Lab { trained: &trained, stop: queue.stop };
        for (study, outcome) in queue {
            outcome.get_or_init(|| save(study.name, (study.run)(&lab)?, folder));
        }
        Ok(())
    })?;
    let outcomes = outcomes.into_iter().filter_map(OnceLock::into_inner);
    Ok(outcomes.collect::<Result<Vec<_>>>()?.concat())
}

fn choose(only: &[String]) -> Result<Vec<&'static str>> {
    let known = figure_names();
    let is = |known: &str, name: &String| known.eq_ignore_ascii_case(name.trim());
    if let Some(name) = only.iter().find(|name| !known.iter().any(|known| is(known, name))) {
        return Err(GeometryError::unknown("the paper", "figure", name, known).into());
    }
    let is_wanted = |known: &&str| match only {
        [] => *known != shaping::NAME,
        _ => only.iter().any(|name| is(known, name)),
    };
    Ok(known.into_iter().filter(is_wanted).collect())
}

fn save(name: &str, (figure, claims): (Figure, Vec<Claim>), folder: &Path) -> Result<Vec<Claim>> {
    let [pictures @ .., numbers] = figure_files(name).map(|file| folder.join(file));
    pictures.iter().try_for_each(|path| figure.save(path))?;
    write_atomically(&numbers, |file| Ok(serde_json::to_writer(file, &numbers::of(&figure))?))?;
    Ok(claims)
}
