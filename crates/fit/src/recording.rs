//! Reading trials from files.

use std::path::Path;

use ndarray::{Array2, ArrayD, Axis};
use pullback_geometry::{Coordinate, Error, Result, ensure, read_named_numbers, read_numbers};

use crate::columns::Columns;
use crate::table::{Table, read_table};
use crate::trials::Trials;

/// Trials that were read from files. The fields are those of [`Trials`].
#[derive(Debug, Clone, PartialEq)]
pub struct Recording {
    /// With shape (trials, k).
    pub points: Array2<f64>,
    /// With shape (trials, units), or (trials, time steps × units).
    pub responses: Array2<f64>,
    /// How many time steps a row holds, if it has any.
    pub times: Option<usize>,
    /// The group of each trial.
    pub groups: Option<Vec<usize>>,
    /// The names of the units, if a table gave any.
    pub units: Vec<String>,
}

impl Recording {
    /// Reads a table with one trial to a row and a column for each coordinate, or a `.npz` file with
    /// the arrays `points` and `responses`, and the one that `columns` names as the groups.
    pub fn load(path: &Path, coordinates: &[Coordinate], columns: &Columns) -> Result<Self> {
        let name = path.display();
        match extension(path)?.as_str() {
            "npz" => {
                ensure!(
                    columns.units.is_empty() && columns.ignore.is_empty(),
                    "{name} has no names for its columns",
                    "leave out units and ignore, and save only the units that you want"
                );
                let array = |key: &str| read_named_numbers(path, key);
                let labels = columns.groups.as_deref().map(array).transpose()?;
                let number = |label: &f64| (label + 0.0).to_bits() as usize;
                Ok(Self {
                    groups: labels.map(|labels| labels.iter().map(number).collect()),
                    ..Self::from_arrays(array("points")?, array("responses")?)?
                })
            }
            "npy" => Err(Error::invalid(
                format!("{name} holds only one array"),
                "give the points and the responses, each in a file",
            )),
            _ => {
                let unreadable = |cause: std::io::Error| match cause.kind() {
                    std::io::ErrorKind::InvalidData => Error::invalid(
                        format!("{name} is not UTF-8 text"),
                        "save the table as CSV UTF-8",
                    ),
                    _ => Error::file("read", path)(cause),
                };
                let text = std::fs::read_to_string(path).map_err(unreadable)?;
                let Table { points, responses, groups, units } =
                    read_table(&text, coordinates, columns)?;
                Ok(Self { points, responses, times: None, groups, units })
            }
        }
    }

    /// Reads two `.npy` files.
    pub fn load_arrays(points: &Path, responses: &Path) -> Result<Self> {
        let read = |path| extension(path).and_then(|_| read_numbers(path));
        Self::from_arrays(read(points)?, read(responses)?)
    }

    fn from_arrays(points: ArrayD<f64>, mut responses: ArrayD<f64>) -> Result<Self> {
        let mut times = None;
        if let [trials, steps, units] = *responses.shape() {
            let rows =
                responses.to_shape((trials, steps * units)).expect("it has that many numbers");
            (responses, times) = (rows.into_owned().into_dyn(), Some(steps));
        }
        let matrix = |array: ArrayD<f64>| {
            let message = format!("an array of trials has the shape {:?}", array.shape());
            let array = if array.ndim() == 1 { array.insert_axis(Axis(1)) } else { array };
            array
                .into_dimensionality()
                .map_err(|_| Error::invalid(message, "give one trial to a row"))
        };
        let (points, responses) = (matrix(points)?, matrix(responses)?);
        Ok(Self { points, responses, times, groups: None, units: Vec::new() })
    }

    /// The trials, to fit.
    pub fn trials(&self) -> Trials<'_> {
        let plain = Trials::new(self.points.view(), self.responses.view());
        Trials { times: self.times, groups: self.groups.as_deref(), ..plain }
    }
}

/// A file's extension in lower case, unless it is of a format that another program must open.
fn extension(path: &Path) -> Result<String> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let (kind, help) = match extension.as_str() {
        "mat" => (
            "a MATLAB file",
            "load it in Python with scipy.io.loadmat, or with h5py if it is of version 7.3, and give pb.fit its arrays with one trial to a row; or save a table with writetable",
        ),
        "nwb" => (
            "an NWB file",
            "pip install 'pullback[pynapple]', open it with data = pynapple.load_file(path), and call pb.fit(manifold, data[\"position\"], data[\"units\"], bin_width=0.1) with the names that print(data) lists",
        ),
        "xls" | "xlsx" | "ods" => (
            "a spreadsheet",
            "save it as CSV UTF-8, or give pb.fit the table that pandas.read_excel makes of it",
        ),
        _ => return Ok(extension),
    };
    Err(Error::invalid(
        format!("{} is {kind}, which Pullback does not read itself", path.display()),
        help,
    ))
}
