//! Reading trials from files: NumPy arrays, and tables as people save them.

use std::path::Path;

use ndarray::{Array2, ArrayD, Axis};

use super::Trials;
use crate::files::{read_named_numbers, read_numbers};
use crate::{Coordinate, Error, Result, ensure};

const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];
/// The header must be among the first rows.
const TITLE_ROWS: usize = 20;
const MISSING: [&str; 8] = ["", "na", "nan", "n/a", "#n/a", "null", "none", "-"];
/// Names of columns that are seldom a unit's.
const BOOKKEEPING: [&str; 10] = [
    "trial",
    "index",
    "id",
    "time",
    "timestamp",
    "session",
    "block",
    "repeat",
    "repetition",
    "condition",
];

/// Which columns of a table are units. By default, all that are not coordinates.
#[derive(Debug, Clone, Default)]
pub struct Columns {
    /// The units, if only these are.
    pub units: Vec<String>,
    /// Columns to leave out, such as a trial number.
    pub ignore: Vec<String>,
}

/// Trials that were read from files.
#[derive(Debug, Clone, PartialEq)]
pub struct Recording {
    /// With shape (trials, k).
    pub points: Array2<f64>,
    /// With shape (trials, units).
    pub responses: Array2<f64>,
}

impl Recording {
    /// Reads a CSV or TSV table with one trial to a row and a column for each coordinate, or a
    /// `.npz` file with the arrays `points` and `responses`.
    pub fn load(path: &Path, coordinates: &[Coordinate], columns: &Columns) -> Result<Self> {
        let name = path.display();
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "npz" => Self::from_arrays(
                read_named_numbers(path, "points")?,
                read_named_numbers(path, "responses")?,
            ),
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
                read_table(
                    &std::fs::read_to_string(path).map_err(unreadable)?,
                    coordinates,
                    columns,
                )
            }
        }
    }

    /// Reads two `.npy` files.
    pub fn load_arrays(points: &Path, responses: &Path) -> Result<Self> {
        Self::from_arrays(read_numbers(points)?, read_numbers(responses)?)
    }

    fn from_arrays(points: ArrayD<f64>, responses: ArrayD<f64>) -> Result<Self> {
        let matrix = |array: ArrayD<f64>| {
            let message = format!("an array of trials has the shape {:?}", array.shape());
            let array = if array.ndim() == 1 { array.insert_axis(Axis(1)) } else { array };
            array
                .into_dimensionality()
                .map_err(|_| Error::invalid(message, "give one trial to a row"))
        };
        Ok(Self { points: matrix(points)?, responses: matrix(responses)? })
    }

    /// The trials, to fit.
    pub fn trials(&self) -> Trials<'_> {
        Trials { points: self.points.view(), responses: self.responses.view() }
    }
}

/// The rows that are not blank.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = csv::StringRecord> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // Text in memory with rows of any length has no errors to give.
    reader.into_records().flatten().filter(|row| row.iter().any(|cell| !cell.trim().is_empty()))
}

fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

fn read_table(text: &str, coordinates: &[Coordinate], columns: &Columns) -> Result<Recording> {
    let names: Vec<_> = coordinates.iter().map(|coordinate| folded(&coordinate.name)).collect();
    let is_header = |row: &csv::StringRecord| {
        row.len() > 1 && names.iter().all(|name| row.iter().any(|cell| folded(cell) == *name))
    };
    let found = DELIMITERS.into_iter().find_map(|delimiter| {
        Some((delimiter, rows(text, delimiter).take(TITLE_ROWS).position(|row| is_header(&row))?))
    });
    let help = "name the coordinates' columns so, or give a manifold whose coordinates have your names and ranges; put commas, semicolons or tabs between columns";
    let (delimiter, titles) = found.ok_or_else(|| {
        Error::invalid(
            format!("the table has no header with the columns {}", names.join(", ")),
            help,
        )
    })?;
    let mut rows = rows(text, delimiter).skip(titles);
    let header: Vec<_> = rows.next().unwrap_or_default().iter().map(folded).collect();
    let axes = names.iter().map(|name| column_of(&header, name)).collect::<Result<Vec<_>>>()?;
    let units = unit_columns(&header, &axes, columns)?;

    let mut numbers = Numbers { delimiter, mark: None, unclear: None };
    let (mut points, mut responses, last) =
        (Vec::new(), Vec::new(), header.iter().rposition(|name| !name.is_empty()).unwrap_or(0));
    for row in rows {
        let (line, cells, width) =
            (row.position().map_or(0, csv::Position::line), row.len(), header.len());
        ensure!(
            cells > last && row.iter().skip(last + 1).all(|cell| cell.trim().is_empty()),
            "line {line} has {cells} cells, and the header has {width}",
            "give each row one cell for each column; with decimal commas, separate cells by semicolons"
        );
        for (wanted, values) in [(&axes, &mut points), (&units, &mut responses)] {
            for &column in wanted {
                values.push(numbers.parse(row[column].trim(), line, &header[column])?);
            }
        }
        for (name, value) in names.iter().zip(&points[points.len() - axes.len()..]) {
            ensure!(
                value.is_finite(),
                "line {line} has no value for the coordinate {name:?}",
                "remove the rows that are not trials at known coordinates"
            );
        }
    }
    if let Some(cell) = numbers.unclear {
        return Err(Error::invalid(
            format!("the comma in {cell:?} could mark decimals or thousands"),
            "write numbers with a decimal point and no separators",
        ));
    }
    let table = |values: Vec<f64>, width: usize| {
        Array2::from_shape_vec((values.len() / width, width), values).expect("rows are whole")
    };
    let (points, responses) = (table(points, axes.len()), table(responses, units.len()));
    for (values, name) in responses.columns().into_iter().zip(units.iter().map(|&n| &header[n])) {
        ensure!(
            values.is_empty() || !values.iter().all(|value| value.is_nan()),
            "the column {name:?} has no responses",
            "list it under ignore"
        );
    }
    Ok(Recording { points, responses })
}

fn column_of(header: &[String], name: &str) -> Result<usize> {
    let count = header.iter().filter(|cell| **cell == folded(name)).count();
    ensure!(count < 2, "the table has {count} columns named {name:?}", "keep one");
    header
        .iter()
        .position(|cell| *cell == folded(name))
        .ok_or_else(|| Error::unknown("the table", "column", name, header))
}

fn unit_columns(header: &[String], axes: &[usize], columns: &Columns) -> Result<Vec<usize>> {
    let named = |names: &[String]| {
        names.iter().map(|name| column_of(header, name)).collect::<Result<Vec<_>>>()
    };
    let (mut units, ignored) = (named(&columns.units)?, named(&columns.ignore)?);
    if units.is_empty() {
        // A column with no name is the row index that pandas and R write.
        let is_unit = |&n: &usize| {
            !(axes.contains(&n)
                || ignored.contains(&n)
                || header[n].is_empty()
                || header[n].starts_with("unnamed:"))
        };
        units = (0..header.len()).filter(is_unit).collect();
        for name in units.iter().map(|&n| &header[n]) {
            let first_word = name.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
            ensure!(
                !BOOKKEEPING.contains(&first_word),
                "the column {name:?} would be taken for a unit",
                "list it under ignore, or name the units"
            );
        }
    }
    ensure!(
        !units.is_empty(),
        "the table has no columns of responses",
        "give one column for each unit"
    );
    Ok(units)
}

/// Reads numbers, and holds a table to one decimal mark.
struct Numbers {
    delimiter: u8,
    mark: Option<char>,
    /// A cell such as "1,234", as long as no other has shown what the comma means.
    unclear: Option<String>,
}

impl Numbers {
    fn parse(&mut self, cell: &str, line: u64, column: &str) -> Result<f64> {
        let number =
            cell.parse().or_else(|_| cell.replace(',', ".").replace('−', "-").parse::<f64>());
        let Ok(number) = number else {
            ensure!(
                MISSING.contains(&cell.to_lowercase().as_str()),
                "line {line} has {cell:?} in the column {column:?}",
                "write a plain number, or nothing where it is missing; list columns that are not units under ignore"
            );
            return Ok(f64::NAN);
        };
        if let Some(at) = cell.find(['.', ',']) {
            let mark = char::from(cell.as_bytes()[at]);
            let could_group = mark == ','
                && self.delimiter != b';'
                && cell.len() - at == 4
                && at <= 4
                && number.abs() >= 1.0;
            self.unclear = if self.mark.is_none() {
                could_group.then(|| cell.into())
            } else {
                self.unclear.take().filter(|_| could_group)
            };
            ensure!(
                *self.mark.get_or_insert(mark) == mark,
                "line {line} has {cell:?}, where earlier numbers use the other decimal mark",
                "write numbers with one decimal mark and no separators for thousands"
            );
        }
        Ok(number)
    }
}
