//! Reading and writing files.

mod archive;
mod atomic;
mod npy;
mod settings;

pub use atomic::{abandon_writes, check_writable, write_atomically};
pub(crate) use npy::read_named_numbers;
pub use npy::read_numbers;
pub use settings::read_toml;
