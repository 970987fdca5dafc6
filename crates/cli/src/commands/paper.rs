use clap::Args;
use pullback::Result;
use pullback::figures::significant;
use pullback_paper::{Claim, Verdict, reproduce};

use crate::options::{OutputFolder, Threads};
use crate::terminal;

/// The most quantities that are printed for one claim.
const PRINTED: usize = 4;

/// Reproduce the paper: train its networks, draw its figures and test its claims
///
/// Writes each figure as PNG, SVG and PDF with its numbers as JSON, claims.json, and index.html, which
/// shows them all. Prints the verdict on each claim.
#[derive(Args)]
#[command(after_help = "Example:\n  pullback paper --out paper --only 2,S2")]
pub struct Paper {
    /// The figures to make, with their claims: 1, 2, 3, S1, S2, scaling, shaping [default: all but shaping]
    #[arg(long, value_name = "FIGURES", value_delimiter = ',')]
    only: Vec<String>,
    /// Chooses the networks' seeds; no two choices share a network
    #[arg(long, default_value_t = 0)]
    seed: u32,
    #[command(flatten)]
    out: OutputFolder,
    #[command(flatten)]
    threads: Threads,
}

impl Paper {
    pub fn run(self) -> Result<()> {
        let claims = reproduce(&self.only, self.seed, &self.out.out, &mut self.threads.workers())?;
        let mut rows = vec![["id", "verdict", "seeds", "claim, and medians"].map(String::from)];
        for claim in &claims {
            let seeds = format!("{}/{}", claim.agreeing, claim.seeds);
            rows.push([claim.id.into(), claim.verdict.name().into(), seeds, claim.claim.into()]);
            rows.push([String::new(), String::new(), String::new(), medians(claim)]);
        }
        terminal::table(&rows);
        let counts = [Verdict::Holds, Verdict::Mixed, Verdict::Differs].map(|verdict| {
            let count = claims.iter().filter(|claim| claim.verdict == verdict).count();
            format!("{}: {count}", verdict.name())
        });
        terminal::print(format_args!("\n{}", counts.join(", ")));
        if claims.iter().any(|claim| claim.verdict == Verdict::Differs) {
            terminal::print(
                "K is +1 for the unit sphere here. The paper may take the opposite sign, so \"differs\" on \
                 a claim about the sign of K does not show that it is wrong.",
            );
        }
        terminal::wrote(
            &["index.html", "claims.json", "figure-*"].map(|name| self.out.out.join(name)),
        );
        Ok(())
    }
}

fn medians(claim: &Claim) -> String {
    let first = claim.measured.iter().take(PRINTED);
    let values = first.map(|(name, &value)| format!("{name}: {}", significant(value, 3)));
    format!("  {}", values.collect::<Vec<_>>().join("; "))
}
