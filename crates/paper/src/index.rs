//! A page with the claims and the figures of one run.

use std::io::Write;
use std::path::Path;

use pullback::figures::significant;
use pullback::{Result, write_atomically};

use crate::Claim;

/// Writes `index.html`, which shows the named figures from the files beside it.
pub(crate) fn write(folder: &Path, figures: &[&str], claims: &[Claim]) -> Result<()> {
    let page = format!(
        include_str!("index/page.html"),
        style = include_str!("index/page.css"),
        claims = claims.iter().map(row).collect::<String>(),
        figures = figures.iter().copied().map(figure).collect::<String>(),
    );
    Ok(write_atomically(&folder.join("index.html"), |file| file.write_all(page.as_bytes()))?)
}

fn row(claim: &Claim) -> String {
    let median = |(name, &value): (&String, &f64)| {
        format!("<li>{}: {}</li>", escape(name), significant(value, 3))
    };
    format!(
        include_str!("index/claim.html"),
        id = escape(claim.id),
        verdict = claim.verdict.name(),
        agreeing = claim.agreeing,
        seeds = claim.seeds,
        claim = escape(claim.claim),
        check = escape(claim.check),
        medians = claim.measured.iter().map(median).collect::<String>(),
    )
}

fn figure(name: &str) -> String {
    format!(include_str!("index/figure.html"), name = name)
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
