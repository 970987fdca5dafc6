//! The `pullback` command: arguments, progress and messages. It computes nothing itself, and is a
//! library so that the Python package can offer the same command.

mod arguments;
mod commands;
mod job;
mod options;
mod settings;
mod terminal;

use std::ffi::OsString;

use arguments::Arguments;
use clap::Parser;

/// The exit status of a program that Ctrl-C has ended.
const INTERRUPTED: i32 = 130;

/// Runs the command, and returns its exit status. The first argument is the program's name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    // This fails only if the process has run the command before, and then the handler is there.
    let _ = ctrlc::set_handler(|| {
        pullback::abandon_writes();
        terminal::note("\ninterrupted");
        std::process::exit(INTERRUPTED);
    });
    match command.run() {
        Ok(()) => 0,
        Err(error) => {
            terminal::note(format_args!("error: {error}"));
            error.help().inspect(|help| terminal::note(format_args!(" help: {help}")));
            1
        }
    }
}
