//! The data files beside a model, which hold its larger weights.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use pullback_graph::Tensor;

use crate::proto::{TensorProto, entry};
use crate::{Error, Result};

/// Tied weights may share bytes, but a small file must not unfold into a huge model.
const MAX_PASSES: u64 = 8;

type Cause = Box<dyn std::error::Error>;

/// By default there are none.
#[derive(Default)]
pub(crate) struct DataFiles {
    folder: Option<PathBuf>,
    bytes_read: HashMap<PathBuf, u64>,
    /// The weights that are in memory already, by their names.
    pub given: HashMap<String, Tensor>,
}

impl DataFiles {
    pub fn in_memory(given: HashMap<String, Tensor>) -> Self {
        Self { given, ..Self::default() }
    }

    pub fn beside(model: &Path) -> Self {
        Self { folder: Some(Path::new(".").join(model).with_file_name("")), ..Self::default() }
    }

    /// The `size` bytes of a tensor.
    pub fn read(&mut self, tensor: &TensorProto, size: usize) -> Result<Vec<u8>> {
        let file = entry(&tensor.external_data, "location").unwrap_or_default();
        let bytes = self.locate(file).and_then(|path| self.read_from(path, tensor, size));
        bytes.map_err(|cause| Error::ExternalData { file: file.into(), cause: cause.to_string() })
    }

    /// The real path of a file, which must lie within the folder.
    fn locate(&self, file: &str) -> std::result::Result<PathBuf, Cause> {
        let folder = self.folder.as_ref().ok_or("a model given as bytes has no folder")?;
        let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if Path::new(file).components().all(descends) {
            let path = folder.join(file).canonicalize()?;
            if path.starts_with(folder.canonicalize()?) {
                return Ok(path);
            }
        }
        Err("it is outside the model's folder".into())
    }

    fn read_from(
        &mut self,
        path: PathBuf,
        tensor: &TensorProto,
        size: usize,
    ) -> std::result::Result<Vec<u8>, Cause> {
        let number = |key| entry(&tensor.external_data, key).map(str::parse::<u64>).transpose();
        let (offset, length) = (number("offset")?.unwrap_or(0), size as u64);
        if number("length")?.is_some_and(|stated| stated != length) {
            return Err(format!("the length of {:?} does not fit its shape", tensor.name).into());
        }
        let metadata = path.metadata()?;
        if !metadata.is_file() || metadata.len() < offset.saturating_add(length) {
            return Err(format!("it is too short to hold {:?}", tensor.name).into());
        }
        let total = self.bytes_read.entry(path.clone()).or_default();
        *total += length;
        if *total / MAX_PASSES > metadata.len() {
            return Err(format!("its tensors overlap more than {MAX_PASSES} times over").into());
        }
        let (mut file, mut bytes) = (File::open(path)?, vec![0; size]);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}
