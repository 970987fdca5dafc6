//! What the command shows. Results go to standard output, and all else to standard error.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pullback::Progress;
use pullback::text::{columns, printable};

/// Jobs shorter than this show no progress.
const QUIET: Duration = Duration::from_millis(700);
/// How often a log that is not a terminal gets a line of progress.
const LOG_INTERVAL: Duration = Duration::from_secs(15);

/// A reader that has gone, such as `head`, is no error.
fn show(mut stream: impl Write, text: impl Display) {
    let lines: Vec<_> = text.to_string().trim_end().lines().map(printable).collect();
    let _ = writeln!(stream, "{}", lines.join("\n"));
}

/// Prints a result.
pub fn print(text: impl Display) {
    show(std::io::stdout(), text);
}

/// Prints rows with their columns aligned on the left.
pub fn table<const N: usize>(rows: &[[String; N]]) {
    print(columns(rows, |_| false));
}

/// Prints a message.
pub fn note(text: impl Display) {
    show(std::io::stderr(), text);
}

pub fn wrote(paths: &[PathBuf]) {
    let names: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    note(format_args!("\nwrote {}", names.join(", ")));
}

/// A watcher that draws a bar on a terminal, and writes a line now and then to a log.
pub fn progress() -> impl FnMut(Progress) -> ControlFlow<()> {
    let style = ProgressStyle::with_template("{bar:30} {msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let (started, mut next_line) = (Instant::now(), 3 * QUIET);
    move |progress| {
        if std::io::stderr().is_terminal() && started.elapsed() > QUIET {
            bar.set_length(progress.total as u64);
            bar.set_position(progress.done as u64);
            bar.set_message(progress.to_string());
        } else if started.elapsed() > next_line {
            next_line = started.elapsed() + LOG_INTERVAL;
            note(progress);
        }
        ControlFlow::Continue(())
    }
}
