//! The `pullback` command.

fn main() -> std::process::ExitCode {
    pullback_cli::run(std::env::args_os()).into()
}
