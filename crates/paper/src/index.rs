//! A page with the claims and the figures of one run.

mod captions;

use std::io::Write;
use std::path::Path;

use pullback::figures::significant;
use pullback::{Result, write_atomically};

use crate::{Claim, Verdict};

/// The claims about the sign of K, which rests on a convention.
const ABOUT_THE_SIGN: [&str; 3] = ["2d-sign", "S2f-sign", "3b"];
const CAVEAT: &str = r##"<p class="caveat">This depends on <a href="#sign">the sign of K</a>, and the paper may use the opposite convention.</p>"##;

/// Writes `index.html`, which shows the named figures from the files beside it.
pub(crate) fn write(folder: &Path, seed: u32, figures: &[&str], claims: &[Claim]) -> Result<()> {
    let page = format!(
        include_str!("index/page.html"),
        style = include_str!("index/page.css"),
        seed = seed,
        version = env!("CARGO_PKG_VERSION"),
        only = figures.join(","),
        claims = claims.iter().map(row).collect::<String>(),
        figures = figures.iter().copied().map(figure).collect::<String>(),
    );
    Ok(write_atomically(&folder.join("index.html"), |file| file.write_all(page.as_bytes()))?)
}

fn row(claim: &Claim) -> String {
    let median = |(name, &value): (&String, &f64)| {
        format!("<li>{}: {}</li>", escape(name), significant(value, 3))
    };
    let needs_caveat = claim.verdict != Verdict::Holds && ABOUT_THE_SIGN.contains(&claim.id);
    format!(
        include_str!("index/claim.html"),
        caveat = if needs_caveat { CAVEAT } else { "" },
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
    let (title, caption) = captions::of(name).unwrap_or_default();
    format!(include_str!("index/figure.html"), name = name, title = title, caption = caption)
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
