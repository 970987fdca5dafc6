//! Reading and writing files.

mod archive;
mod atomic;
mod folder;
mod npy;
mod npz;
mod settings;
mod signature;
mod watched;

pub use archive::result_file;
pub use atomic::{abandon_writes, check_writable, write_atomically};
pub use folder::Folder;
pub use npy::{read_named_numbers, read_numbers};
pub use npz::{Npz, save_arrays};
pub use settings::read_toml;
pub use signature::{holds_arrays, is_signed, write_signed_png};
pub use watched::Watched;
