//! Directions as a NumPy `.npz` file. See `docs/file-format.md`.

use std::path::Path;

use ndarray::{Array1, ArrayD, aview1};
use pullback_geometry::{Error, Npz, Result, ensure, read_named_numbers};
use serde::{Deserialize, Serialize};

use crate::{Direction, Directions, Input, Provenance};

const FORMAT: &str = "pullback-directions";
const FORMAT_VERSION: u32 = 1;
/// The array of JSON, by which the file is known.
const DESCRIPTION: &str = "description";

#[derive(Serialize, Deserialize)]
struct Description {
    format: String,
    format_version: u32,
    has_picture: bool,
    #[serde(flatten)]
    provenance: Provenance,
}

impl Directions {
    /// Writes a `.npz` file. If that fails, a file that was there stays as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Npz::save(path.as_ref(), &|npz| self.add_arrays(npz))
    }

    fn add_arrays(&self, npz: &mut Npz) -> std::io::Result<()> {
        let description = Description {
            format: FORMAT.into(),
            format_version: FORMAT_VERSION,
            has_picture: self.input.picture.is_some(),
            provenance: self.provenance.clone(),
        };
        let json = serde_json::to_vec_pretty(&description).expect("its keys are text");
        npz.bytes(DESCRIPTION, aview1(&json).into_dyn())?;
        npz.numbers("input", self.input.values.view())?;
        if let Some(picture) = &self.input.picture {
            npz.numbers("picture", picture.view().into_dyn())?;
        }
        npz.numbers("vectors", self.vectors.view())?;
        let each = aview1(&self.each).into_dyn();
        npz.numbers("stretches", each.map(|x| x.stretch).view())?;
        npz.numbers("residuals", each.map(|x| x.residual).view())?;
        npz.flags("converged", each.map(|x| x.converged).view())?;
        npz.flags("unique", each.map(|x| x.unique).view())?;
        npz.flags("below_rounding", each.map(|x| x.below_rounding).view())
    }

    /// The file of directions that a path names, if it names one, or a folder with no other result.
    pub fn file_at(path: &Path) -> Option<std::path::PathBuf> {
        let is_folder = path.is_dir() && !pullback_geometry::result_file(path).exists();
        let file = if is_folder { path.join("directions.npz") } else { path.into() };
        (file.is_file() && read_named_numbers(&file, DESCRIPTION).is_ok()).then_some(file)
    }

    /// Reads a file that [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref())
    }

    fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let damaged = |cause: &dyn std::fmt::Display| {
            let message = format!("{name} does not hold directions, or is damaged: {cause}");
            Error::invalid(message, "give the directions.npz that a search wrote")
        };
        let read = |key| {
            read_named_numbers(path, key).map_err(|error| match error {
                Error::Invalid { message, .. } => damaged(&message),
                other => other,
            })
        };
        let json = Vec::from_iter(read(DESCRIPTION)?.iter().map(|&byte| byte as u8));
        let Description { format, format_version, has_picture, provenance } =
            serde_json::from_slice(&json).map_err(|cause| damaged(&cause))?;
        ensure!(
            format == FORMAT && format_version <= FORMAT_VERSION,
            "{name} has the format {format} {format_version}, and this Pullback reads {FORMAT} up to {FORMAT_VERSION}",
            "upgrade Pullback"
        );
        let (values, vectors) = (read("input")?, read("vectors")?);
        let picture = has_picture.then(|| read("picture")).transpose()?;
        let picture =
            picture.map(ArrayD::into_dimensionality).transpose().map_err(|x| damaged(&x))?;
        let count = vectors.shape().first().copied().unwrap_or(0);
        if vectors.is_empty() || vectors.shape().get(1..) != Some(values.shape()) {
            return Err(damaged(&"its vectors do not have the shape of its input"));
        }
        let column = |key| -> Result<Array1<f64>> {
            read(key)?
                .into_shape_with_order(count)
                .map_err(|_| damaged(&format!("{key} has the wrong length")))
        };
        let (stretches, residuals) = (column("stretches")?, column("residuals")?);
        let marks = [column("converged")?, column("unique")?, column("below_rounding")?];
        let direction = |n: usize| {
            let [converged, unique, below_rounding] = marks.each_ref().map(|mark| mark[n] != 0.0);
            Direction {
                stretch: stretches[n],
                residual: residuals[n],
                converged,
                unique,
                below_rounding,
            }
        };
        let each = (0..count).map(direction).collect();
        Ok(Self { input: Input { values, picture }, vectors, each, provenance })
    }
}
