//! Reading the TOML files that people type.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// The contents of a TOML file. A mistake is shown in its line, with `example` as the help.
pub fn read_toml<T: DeserializeOwned>(path: &Path, example: &str) -> Result<T> {
    let text = std::fs::read_to_string(path).map_err(Error::file("read", path))?;
    toml::from_str(&text).map_err(|error| {
        Error::invalid(format!("{}: {}", path.display(), error.to_string().trim_end()), example)
    })
}
