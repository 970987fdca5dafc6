//! "The representational geometry of discrete computations on continuous manifolds", reproduced
//! from scratch. This crate knows the paper's networks, figures and claims, and uses only what
//! any user of [`pullback`] can.

mod claim;
mod cohort;
mod curvature;
mod figures;
mod lab;
mod numbers;
mod plot;
mod statistics;

use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;

pub use claim::{Claim, Verdict};
use figures::{STUDIES, Study};
use lab::Lab;
use pullback::{GeometryError, Result, Workers, check_writable, write_atomically};

/// The names of the figures, in the paper's order.
pub fn figure_names() -> Vec<&'static str> {
    STUDIES.iter().map(|study| study.name).collect()
}

/// Trains the networks of some figures, or of all if none is named, and tests their claims.
///
/// Each figure goes into `folder` as PNG, SVG and PDF, with its numbers as JSON, and the claims go
/// into `claims.json`. Different values of `seed` share no network.
pub fn reproduce(
    only: &[String],
    seed: u32,
    folder: &Path,
    workers: &mut Workers,
) -> Result<Vec<Claim>> {
    let studies = choose(only)?;
    let claims_file = folder.join("claims.json");
    std::fs::create_dir_all(folder).map_err(GeometryError::file("create the folder", folder))?;
    check_writable(&claims_file)?;

    let cohorts = studies.iter().flat_map(|study| (study.cohorts)());
    let trained = lab::train(cohorts, seed, workers)?;

    let outcomes: Vec<_> = studies.iter().map(|_| OnceLock::new()).collect();
    // The later figures take the longest, so they start first.
    let tasks = studies.iter().zip(&outcomes).rev();
    workers.run("drawing", f64::INFINITY, tasks, |queue| {
        let lab = Lab { trained: &trained, stop: queue.stop };
        for (study, outcome) in queue {
            outcome.get_or_init(|| carry_out(study, &lab, folder));
        }
        Ok(())
    })?;
    let outcomes = outcomes.into_iter().filter_map(OnceLock::into_inner);
    let claims = outcomes.collect::<Result<Vec<_>>>()?.concat();
    write_atomically(&claims_file, |file| {
        serde_json::to_writer_pretty(&mut *file, &claims)?;
        writeln!(file)
    })?;
    Ok(claims)
}

fn choose(only: &[String]) -> Result<Vec<&'static Study>> {
    let names = |study: &Study, name: &String| study.name.eq_ignore_ascii_case(name.trim());
    if let Some(name) = only.iter().find(|name| !STUDIES.iter().any(|study| names(study, name))) {
        return Err(GeometryError::unknown("the paper", "figure", name, figure_names()).into());
    }
    let is_wanted = |study: &&Study| only.is_empty() || only.iter().any(|name| names(study, name));
    Ok(STUDIES.iter().filter(is_wanted).collect())
}

fn carry_out(study: &Study, lab: &Lab, folder: &Path) -> Result<Vec<Claim>> {
    let (figure, claims) = (study.run)(lab)?;
    let path = |extension| folder.join(format!("figure-{}.{extension}", study.name));
    for extension in ["png", "svg", "pdf"] {
        figure.save(path(extension))?;
    }
    write_atomically(&path("json"), |file| {
        Ok(serde_json::to_writer(file, &numbers::of(&figure))?)
    })?;
    Ok(claims)
}
