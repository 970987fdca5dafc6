//! Arguments that several commands share.

use std::cell::OnceCell;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use pullback::ndarray::{Array2, ArrayD, Axis, arr0, arr1};
use pullback::{
    Ambient, Directions, Folder, Geometry, GeometryError, Manifold, Model, Precision, Result,
    Workers, evaluate_constant, is_signed, read_numbers,
};

use crate::terminal;

/// A model over a manifold.
#[derive(Args)]
pub struct Subject {
    #[command(flatten)]
    pub model: ModelOptions,
    /// circle, torus, plane, sphere, a TOML file, or directions.npz for the plane of the first two
    #[arg(long, value_name = "NAME|FILE")]
    manifold: String,
}

/// A model, and how it is run.
#[derive(Args)]
pub struct ModelOptions {
    /// An ONNX file; leave it out for the manifold alone
    model: Option<PathBuf>,
    /// float32 or float64 [default: float64 for small networks, and the weights' type for large]
    #[arg(long, value_name = "TYPE")]
    pub dtype: Option<Precision>,
    /// How the last layer is measured: euclidean, or for logits fisher or fisher-sigmoid
    #[arg(long, value_name = "METRIC", default_value = "euclidean")]
    pub ambient: Ambient,
    #[command(flatten)]
    inputs: InputOptions,
}

impl Subject {
    pub fn load(&self) -> Result<(Option<Model>, Manifold)> {
        let manifold = match Directions::file_at(self.manifold.as_ref()) {
            Some(file) if Manifold::named(&self.manifold).is_err() => {
                Directions::load(file)?.manifold(&[0, 1], None)?
            }
            _ => Manifold::named_or_loaded(&self.manifold)?,
        };
        Ok((self.model.load()?, manifold))
    }
}

impl ModelOptions {
    pub fn load(&self) -> Result<Option<Model>> {
        self.model.as_deref().map(|path| self.inputs.load(path)).transpose()
    }
}

/// What to do with a model's inputs, if it has several.
#[derive(Args)]
pub struct InputOptions {
    /// The input, layer or part of a layer that the manifold varies, as in 'blocks.5[-1]' [default:
    /// the first floating-point input]
    #[arg(long, value_name = "NAME", requires = "model")]
    vary: Option<String>,
    /// Fix an input to a number, a list or a .npy file, as in ids=464,3139,286 or mask=mask.npy
    #[arg(long = "input", value_name = "NAME=VALUE", requires = "model")]
    fixed: Vec<Assignment>,
}

impl InputOptions {
    pub fn load(&self, path: &Path) -> Result<Model> {
        let value = |Assignment { name, value }: &Assignment| {
            let numbers = value.split(',').map(|number| number.trim().parse().ok());
            let array = match numbers.collect::<Option<Vec<f64>>>().as_deref() {
                Some(&[number]) => arr0(number).into_dyn(),
                Some(numbers) => arr1(numbers).into_dyn(),
                None => read_numbers(value.as_ref())?,
            };
            Ok((name.clone(), array))
        };
        let fixed = self.fixed.iter().map(value).collect::<Result<Vec<_>>>()?;
        Ok(Model::load(path)?.with_inputs(self.vary.as_deref(), fixed)?)
    }
}

#[derive(Args)]
pub struct Threads {
    /// The number of threads, on which no result depends [default: one for each core]
    #[arg(long, value_name = "COUNT")]
    threads: Option<NonZeroUsize>,
}

impl Threads {
    /// Workers that show the progress of long jobs.
    pub fn workers(&self) -> Workers<'static> {
        Workers::new(self.threads.map(usize::from)).watched_by(terminal::progress())
    }
}

#[derive(Args)]
pub struct OutputFolder {
    /// The folder to write to
    #[arg(long, short, value_name = "DIR", default_value = "out")]
    #[arg(value_parser = PathBufValueParser::new().try_map(folder))]
    pub out: PathBuf,
    #[arg(skip)]
    owned: OnceCell<Folder>,
}

/// Refuses to make a folder whose name is that of a figure or a result.
fn folder(path: PathBuf) -> std::result::Result<PathBuf, String> {
    const FILES: [&str; 8] = ["png", "svg", "pdf", "html", "npz", "npy", "json", "onnx"];
    let extension = path.extension().unwrap_or_default();
    if path.is_dir() || !FILES.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
        return Ok(path);
    }
    Err(format!(
        "that names a file, and this command writes its files into a folder\n help: give a folder, \
         such as {:?}; `pullback plot` then draws a measured result under any name",
        path.with_extension("")
    ))
}

impl OutputFolder {
    /// The folder, which this command owns from now until it ends.
    pub fn claim(&self) -> Result<&Folder> {
        if let Some(folder) = self.owned.get() {
            return Ok(folder);
        }
        let folder = Folder::claim(&self.out)?;
        Ok(self.owned.get_or_init(|| folder))
    }

    /// Claims the folder for these files. A page of the explorer goes with the result that it shows.
    pub fn prepare<const N: usize>(&self, names: [&str; N]) -> Result<[PathBuf; N]> {
        if names.contains(&"geometry.npz") {
            self.retire("geometry.html", is_signed)?;
        }
        Ok(self.claim()?.prepare(names)?)
    }

    /// Has a file that this run will not write removed with the earlier results, if it is ours.
    pub fn retire(&self, name: &str, is_ours: impl Fn(&Path) -> bool) -> Result<()> {
        let (folder, path) = (self.claim()?, self.out.join(name));
        if is_ours(&path) {
            folder.outdate(path);
        } else if path.exists() {
            terminal::note(format_args!("note: {} is not from this run", path.display()));
        }
        Ok(())
    }
}

/// Names separated by commas. A comma in brackets belongs to its name, as in `conv[:,mean,mean]`.
#[derive(Clone)]
pub struct NameList(Vec<String>);

impl NameList {
    pub fn join(lists: Vec<Self>) -> Vec<String> {
        lists.into_iter().flat_map(|list| list.0).collect()
    }
}

impl FromStr for NameList {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let mut depth = 0;
        let names = text.split(|c| {
            depth += i32::from(c == '[') - i32::from(c == ']');
            c == ',' && depth <= 0
        });
        Ok(Self(names.map(|name| name.trim().into()).collect()))
    }
}

#[derive(Args)]
pub struct ClassNames {
    /// Names for the classes at a decision boundary, in order and separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    classes: Vec<String>,
}

impl ClassNames {
    pub fn numbered(self) -> pullback::figures::Classes {
        self.classes.into_iter().enumerate().collect()
    }
}

/// One count, or one for each coordinate: `64,128`, or `64x128` and `64×128` as a summary advises.
#[derive(Clone)]
pub struct Counts(Vec<usize>);

impl Counts {
    pub fn join(lists: Vec<Self>) -> Vec<usize> {
        lists.into_iter().flat_map(|list| list.0).collect()
    }
}

impl std::ops::Deref for Counts {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl FromStr for Counts {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let counts = text.split([',', 'x', '×']).map(|count| count.trim().parse().ok());
        counts.collect::<Option<_>>().map(Self).ok_or("give whole numbers, as in 128 or 64,128")
    }
}

/// `NAME=VALUE`
#[derive(Clone)]
pub struct Assignment {
    pub name: String,
    pub value: String,
}

impl FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
        Ok(Self { name: name.trim().into(), value: value.trim().into() })
    }
}

/// A result with the path of its file, which may be given by its folder.
pub fn load_result(path: &Path) -> Result<(Geometry, PathBuf)> {
    let path = pullback::result_file(path);
    Ok((Geometry::load(&path)?, path))
}

/// Holds the folder of a command's result while a view of it is put beside it under its name, so
/// that no new result arrives in between.
pub fn hold_folder(result: &Path, out: Option<&Path>) -> Result<Option<Folder>> {
    let result = pullback::result_file(result);
    let is_beside = out.is_none() && result.ends_with("geometry.npz") && result.is_file();
    Ok(is_beside
        .then(|| Folder::claim(&Path::new(".").join(result).with_file_name("")))
        .transpose()?)
}

/// Whether an argument ends as the name of a file does, and not as a number or a formula.
pub fn names_a_file(text: &str) -> bool {
    let is_word = |end: &str| end.len() > 2 && end.chars().all(char::is_alphabetic);
    Path::new(text).is_file() || text.rsplit_once('.').is_some_and(|(_, end)| is_word(end))
}

/// The array in a `.npy` file, or numbers and constant formulas that are separated by commas.
pub fn numbers(text: &str) -> Result<ArrayD<f64>> {
    if names_a_file(text) {
        return Ok(read_numbers(text.as_ref())?);
    }
    let numbers = text.split(',').map(|number| Ok(evaluate_constant(number)?));
    Ok(arr1(&numbers.collect::<Result<Vec<_>>>()?).into_dyn())
}

/// The points in a `.npy` file, one to a row. On a curve, a list of numbers will do.
pub fn read_points(path: &Path, k: usize) -> Result<Array2<f64>> {
    let mut points = read_numbers(path)?;
    if points.ndim() == 1 {
        points.insert_axis_inplace(Axis(usize::from(k == 1)));
    }
    let message = format!("{} has the shape {:?}", path.display(), points.shape());
    let help = format!("give an array of shape (points, {k})");
    Ok(points.into_dimensionality().map_err(|_| GeometryError::invalid(message, help))?)
}
