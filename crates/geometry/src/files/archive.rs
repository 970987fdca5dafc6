//! The result file: a NumPy `.npz` archive with a JSON manifest. See `docs/file-format.md`.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::io::{BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use ndarray::{ArrayD, aview1};
use ndarray_npy::ReadableElement;
use pullback_graph::Precision;
use serde::{Deserialize, Serialize};
use zip::ZipArchive;

use super::npy::Source;
use super::signature::open_archive;
use super::{Npz, Watched, npy};
use crate::resources::ensure_memory;
use crate::{
    Embedding, Error, Field, Geometry, Layer, ManifoldInfo, Result, Sampling, Status, Survey,
    check_interrupt, ensure,
};

const FORMAT: &str = "pullback-geometry";
const FORMAT_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Version {
    format: String,
    format_version: u32,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    #[serde(flatten)]
    version: Version,
    written_by: String,
    model: Option<String>,
    manifold: ManifoldInfo,
    settings: RecordedSettings,
    layers: Vec<LayerEntry>,
}

#[derive(Serialize, Deserialize)]
struct RecordedSettings {
    grid: Option<Vec<usize>>,
    dtype: Precision,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    device: Option<String>,
    curvature: bool,
    scale: Option<Vec<f64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    smoothing: Option<Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
struct LayerEntry {
    #[serde(flatten)]
    layer: Layer,
    /// What the names of its arrays begin with. A layer's own name can be any text.
    prefix: String,
    fields: Vec<Field>,
    /// The fields that also have an interval.
    #[serde(default)]
    intervals: Vec<Field>,
}

impl Geometry {
    /// Writes a `.npz` file. If that fails, a file that was there stays as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.ensure_room_to_save()?;
        Npz::save(path.as_ref(), &|npz| self.add_arrays(npz, ""))
    }

    /// The points, and each derived field, are made while they are written.
    fn ensure_room_to_save(&self) -> Result<()> {
        let numbers = self.sampling.count() as f64 * (self.manifold.dimension() + 1) as f64;
        ensure_memory(8.0 * numbers, "saving the result", |_| "free some memory".into())
    }

    /// Reads a file that [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        read_file(path.as_ref(), Self::read)
    }

    /// The earliest format that can hold this result.
    fn format_version(&self) -> u32 {
        match self.manifold.embedding {
            Embedding::Array { .. } | Embedding::Simplex { .. } | Embedding::Spline { .. } => 2,
            _ if self.layers.iter().flat_map(Layer::fields).any(Field::is_of_values) => 2,
            _ if self.smoothing.is_some() => 2,
            _ => 1,
        }
    }

    /// The manifest of the result's file, as JSON.
    pub fn manifest(&self) -> String {
        let entry = |(index, layer): (usize, &Layer)| LayerEntry {
            layer: layer.without_arrays(),
            prefix: format!("layer{index}/"),
            fields: layer.fields().collect(),
            intervals: layer.intervals.keys().copied().collect(),
        };
        let manifest = Manifest {
            version: Version { format: FORMAT.into(), format_version: self.format_version() },
            written_by: concat!("pullback ", env!("CARGO_PKG_VERSION")).into(),
            model: self.model.clone(),
            manifold: self.manifold.clone(),
            settings: RecordedSettings {
                grid: self.sampling.grid().map(Vec::from),
                dtype: self.dtype,
                device: self.device.clone(),
                curvature: self.layers[0].fields.contains_key(&Field::Curvature),
                scale: self.requested_scale.clone(),
                smoothing: self.smoothing.clone(),
            },
            layers: self.layers.iter().enumerate().map(entry).collect(),
        };
        serde_json::to_string_pretty(&manifest).expect("a manifest has only text for keys")
    }

    /// Writes the bytes of the result's file.
    pub fn write_to(&self, mut writer: impl Write + Seek) -> std::io::Result<()> {
        Npz::write(&mut writer, &|npz| self.add_arrays(npz, ""))
    }

    /// Adds its arrays to an archive, under names that begin with `folder`.
    fn add_arrays(&self, npz: &mut Npz, folder: &str) -> std::io::Result<()> {
        let manifest = self.manifest();
        npz.bytes(&format!("{folder}manifest"), aview1(manifest.as_bytes()).into_dyn())?;
        npz.numbers(&format!("{folder}points"), self.points().view())?;
        if let Some((name, array)) = self.manifold.embedding.array() {
            npz.numbers(&format!("{folder}{name}"), array)?;
        }
        for (index, layer) in self.layers.iter().enumerate() {
            let prefix = format!("{folder}layer{index}/");
            for field in layer.fields() {
                let values = layer.field(field).map_err(std::io::Error::other)?;
                npz.numbers(&format!("{prefix}{field}"), values.view())?;
            }
            for &field in layer.intervals.keys() {
                let ends = layer.interval(field).map_err(std::io::Error::other)?;
                npz.numbers(&format!("{prefix}{field}_interval"), ends)?;
            }
            npz.bytes(&format!("{prefix}status"), layer.status())?;
        }
        Ok(())
    }

    /// Reads the bytes of a result's file. Errors call it by `name`.
    pub fn read_from(mut reader: impl Read + Seek, name: &str) -> Result<Self> {
        Self::read(&mut reader, name)
    }

    fn read(source: &mut dyn Source, name: &str) -> Result<Self> {
        let mut reader = Reader::new(source, name)?;
        ensure!(
            !has_result(&reader.archive, 0),
            "{name} holds a survey, and not a single result",
            "load it in Python, and save the result that you want"
        );
        reader.geometry()
    }
}

impl<G: Borrow<Geometry>> Survey<G> {
    /// Writes a `.npz` file that holds the arrays of each result, under `result0/` and so on.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.first().ensure_room_to_save()?;
        Npz::save(path.as_ref(), &|npz| {
            let mut results = self.results().iter().map(G::borrow).enumerate();
            results.try_for_each(|(n, result)| result.add_arrays(npz, &folder_of(n)))
        })
    }
}

impl Survey {
    /// Whether a file holds a survey.
    pub fn is_in(path: &Path) -> bool {
        open_archive(path).is_some_and(|archive| has_result(&archive, 0))
    }

    /// Reads a file that [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        read_file(path.as_ref(), Self::read)
    }

    fn read(source: &mut dyn Source, name: &str) -> Result<Self> {
        let (mut reader, mut results) = (Reader::new(source, name)?, Vec::new());
        while results.is_empty() || has_result(&reader.archive, results.len()) {
            reader.folder = folder_of(results.len());
            results.push(reader.geometry()?);
        }
        Self::new(results).map_err(|cause| damaged(name, cause))
    }
}

/// The file of a result, which may be given by the folder that the command wrote it to.
pub fn result_file(path: &Path) -> PathBuf {
    if path.is_dir() { path.join("geometry.npz") } else { path.into() }
}

fn folder_of(result: usize) -> String {
    format!("result{result}/")
}

fn has_result(archive: &ZipArchive<impl Read + Seek>, result: usize) -> bool {
    archive.index_for_name(&(folder_of(result) + "manifest.npy")).is_some()
}

fn read_file<T>(path: &Path, read: fn(&mut dyn Source, &str) -> Result<T>) -> Result<T> {
    let file = std::fs::File::open(path).map_err(Error::file("read", path))?;
    read(&mut BufReader::new(Watched::new(&file)), &path.display().to_string())
        .map_err(|error| check_interrupt().err().unwrap_or(error))
}

fn damaged(name: &str, cause: impl std::fmt::Display) -> Error {
    let message = format!("{name} is not a Pullback result, or is damaged: {cause}");
    Error::invalid(message, "give the geometry.npz that a measurement wrote")
}

struct Reader<'a> {
    archive: ZipArchive<&'a mut dyn Source>,
    name: &'a str,
    /// What the names of the arrays begin with, in a survey.
    folder: String,
    /// Each array is read once, so that the archive's size bounds the time and the memory.
    read: HashSet<String>,
}

impl<'a> Reader<'a> {
    fn new(reader: &'a mut dyn Source, name: &'a str) -> Result<Self> {
        let archive = ZipArchive::new(reader).map_err(|cause| damaged(name, cause))?;
        let bytes = archive.decompressed_size().unwrap_or(0) as f64;
        ensure_memory(bytes, name, |_| "read single arrays with numpy.load".into())?;
        Ok(Self { archive, name, folder: String::new(), read: HashSet::new() })
    }

    fn geometry(&mut self) -> Result<Geometry> {
        let name = self.name;
        let json = self.array::<u8>("manifest")?.into_iter().collect::<Vec<_>>();
        let Version { format, format_version } =
            serde_json::from_slice(&json).map_err(|cause| damaged(name, cause))?;
        ensure!(
            format == FORMAT && format_version <= FORMAT_VERSION,
            "{name} has the format {format} {format_version}, and this Pullback reads {FORMAT} up to {FORMAT_VERSION}",
            "upgrade Pullback"
        );
        let Manifest { model, mut manifold, settings, layers, .. } =
            serde_json::from_slice(&json).map_err(|cause| damaged(name, cause))?;
        manifold.check().map_err(|cause| damaged(name, cause))?;
        if let Some((key, _)) = manifold.embedding.array()
            && !manifold.embedding.restore(self.array(key)?)
        {
            return Err(damaged(name, "its manifold has no inputs"));
        }
        let sampling = match settings.grid {
            Some(grid) => Sampling::Grid(grid),
            None => Sampling::Points(
                self.array("points")?
                    .into_dimensionality()
                    .map_err(|cause| damaged(name, cause))?,
            ),
        };
        let k = manifold.dimension();
        let sampling = sampling.checked(k).map_err(|cause| damaged(name, cause))?;
        let layers = layers.into_iter().map(|entry| self.layer(entry, sampling.shape(), k));
        let layers = layers.collect::<Result<Vec<_>>>()?;
        if layers.is_empty() {
            return Err(damaged(name, "it has no layers"));
        }
        let is_width = |width: &f64| *width > 0.0;
        if settings.smoothing.as_ref().is_some_and(|x| x.len() != k || !x.iter().all(is_width)) {
            return Err(damaged(name, "its smoothing is not a width for each coordinate"));
        }
        Ok(Geometry {
            model,
            manifold,
            sampling: sampling.into(),
            dtype: settings.dtype,
            device: settings.device,
            requested_scale: settings.scale,
            smoothing: settings.smoothing,
            layers,
        })
    }

    fn layer(&mut self, entry: LayerEntry, shape: &[usize], k: usize) -> Result<Layer> {
        let LayerEntry { mut layer, prefix, fields, intervals } = entry;
        (layer.shape, layer.dimension) = (shape.to_vec(), k);
        let mut needed = vec![Field::Metric, Field::Stretches];
        if fields.iter().any(|field| field.needs_curvature()) {
            needed.extend([Field::Curvature, Field::MeanCurvature, Field::CurvatureError]);
        }
        needed.extend(fields.iter().filter(|field| !field.is_derived()));
        for field in std::collections::BTreeSet::from_iter(needed) {
            let shape = [shape, &vec![k; field.rank()]].concat();
            layer.fields.insert(field, self.values(&format!("{prefix}{field}"), &shape)?.into());
        }
        for field in intervals {
            let shape = [&[2], shape, &vec![k; field.rank()]].concat();
            layer
                .intervals
                .insert(field, self.values(&format!("{prefix}{field}_interval"), &shape)?.into());
        }
        layer.status = self.values(&format!("{prefix}status"), shape)?;
        let known_codes = layer.status.iter().all(|&code| usize::from(code) < Status::ALL.len());
        if !known_codes || layer.scale.as_ref().is_some_and(|scale| scale.len() != k) {
            return Err(damaged(
                self.name,
                format!("the layer {:?} has an unknown status or scale", layer.name),
            ));
        }
        Ok(layer)
    }

    fn values<T: ReadableElement + Copy>(&mut self, key: &str, shape: &[usize]) -> Result<Vec<T>> {
        let array = self.array::<T>(key)?;
        if array.shape() != shape {
            return Err(damaged(
                self.name,
                format!("{key} has the shape {:?}, not {shape:?}", array.shape()),
            ));
        }
        Ok(if array.is_standard_layout() {
            array.into_raw_vec_and_offset().0
        } else {
            array.iter().copied().collect()
        })
    }

    fn array<T: ReadableElement>(&mut self, key: &str) -> Result<ArrayD<T>> {
        let key = &format!("{}{key}", self.folder);
        if !self.read.insert(key.into()) {
            return Err(damaged(self.name, format!("it lists {key} twice")));
        }
        let array = npy::entry(&mut self.archive, key).and_then(|bytes| Ok(npy::parse(&bytes)?));
        array.map_err(|cause| damaged(self.name, format!("{key}: {cause}")))
    }
}
