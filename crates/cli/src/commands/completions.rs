use clap::{Args, CommandFactory};
use clap_complete::Shell;
use pullback::Result;

use crate::arguments::Arguments;
use crate::terminal;

/// Print the script that completes this command in a shell
#[derive(Args)]
#[command(after_help = "Example:\n  source <(pullback completions bash)")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "pullback", &mut script);
        terminal::print(String::from_utf8_lossy(&script));
        Ok(())
    }
}
