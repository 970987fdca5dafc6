//! Reading and writing files.

mod archive;
mod atomic;
mod folder;
mod npy;
mod settings;
mod signature;
mod watched;

pub use atomic::{abandon_writes, check_writable, write_atomically};
pub use folder::Folder;
pub use npy::{read_named_numbers, read_numbers};
pub use settings::read_toml;
pub use signature::{holds_arrays, is_signed, write_signed_png};
pub use watched::Watched;
