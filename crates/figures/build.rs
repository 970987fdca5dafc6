//! Finds plotly.js, which the `plotly` crate ships with its licence notice. Cargo fetches that crate
//! and checks it against the lock file, but never compiles it, which would take a minute.

use std::path::Path;
use std::process::{Command, Stdio};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut cargo = Command::new(std::env::var("CARGO")?);
    let listing =
        cargo.args(["metadata", "--format-version=1"]).stderr(Stdio::inherit()).output()?;
    let listing = String::from_utf8(listing.stdout)?;
    let manifests =
        listing.split("\"manifest_path\":\"").skip(1).flat_map(|rest| rest.split('"').next());
    let script = manifests
        .map(|manifest| Path::new(manifest).with_file_name("resource/plotly.min.js"))
        .find(|script| script.exists())
        .ok_or("cannot find plotly.js; if this machine is offline, run `cargo fetch` beforehand")?;
    println!("cargo::rustc-env=PLOTLY_JS={}", script.display());
    println!("cargo::rerun-if-changed={}", script.display());
    Ok(())
}
