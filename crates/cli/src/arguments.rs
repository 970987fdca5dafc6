//! The list of commands.

use clap::{Parser, Subcommand};
use pullback::Result;

use crate::commands::*;

/// Shows how a neural network bends the space of its inputs.
#[derive(Parser)]
#[command(name = "pullback", bin_name = "pullback", version, max_term_width = 100)]
#[command(
    after_help = "Example:\n  pullback measure model.onnx --manifold torus --grid 128 --out out"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

macro_rules! commands {
    ($($name:ident in $module:ident,)*) => {
        #[derive(Subcommand)]
        pub enum Command {
            $($name($module::$name),)*
        }

        impl Command {
            pub fn run(self) -> Result<()> {
                match self {
                    $(Self::$name(command) => command.run(),)*
                }
            }
        }
    };
}

commands! {
    Measure in measure,
    Survey in survey,
    Scales in scales,
    Layers in layers,
    Plot in plot,
    Report in report,
    Train in train,
    Paper in paper,
    Directions in directions,
    Geodesic in geodesic,
    Compare in compare,
    Fit in fit,
    Completions in completions,
}
