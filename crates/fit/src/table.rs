//! Reading tables as people save them.

use std::collections::HashMap;

use ndarray::Array2;
use pullback_geometry::{Coordinate, Error, Result, ensure};

use crate::columns::{Columns, folded};

const DELIMITERS: [u8; 4] = *b",;\t ";
/// The header must be among the first rows.
const TITLE_ROWS: usize = 20;
const MISSING: [&str; 9] = ["", "na", "nan", "n/a", "#n/a", "<na>", "null", "none", "-"];

pub(crate) struct Table {
    pub points: Array2<f64>,
    pub responses: Array2<f64>,
    pub groups: Option<Vec<usize>>,
    pub units: Vec<String>,
}

/// The rows that are not blank, each with the number of its line.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, csv::StringRecord)> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let numbered = move |row: csv::StringRecord| {
        let line = row.position().map_or(0, csv::Position::line);
        // Spaces come in runs, where columns are lined up.
        (
            line,
            if delimiter == b' ' {
                row.iter().filter(|cell| !cell.is_empty()).collect()
            } else {
                row
            },
        )
    };
    // Text in memory with rows of any length has no errors to give.
    let rows = reader.into_records().flatten();
    rows.filter(|row| row.iter().any(|cell| !cell.trim().is_empty())).map(numbered)
}

/// A row's cells as names. `numpy.savetxt` writes its header as a comment.
fn names(row: &csv::StringRecord, delimiter: u8) -> Vec<String> {
    let mut names: Vec<_> = row.iter().map(|cell| cell.trim().to_owned()).collect();
    match names[0].strip_prefix('#').map(str::trim) {
        Some("") if delimiter == b' ' => drop(names.remove(0)),
        Some(name) => names[0] = name.into(),
        None => {}
    }
    names
}

/// The delimiter of the rows, the names of the columns, and the line that has those.
fn header(text: &str, coordinates: &[Coordinate]) -> Result<(u8, Vec<String>, u64)> {
    let wanted: Vec<_> = coordinates.iter().map(|coordinate| folded(&coordinate.name)).collect();
    let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
        let first_rows = rows(text, delimiter).take(TITLE_ROWS);
        first_rows.map(move |(line, row)| (names(&row, delimiter), line, delimiter))
    });
    let mut headers = candidates.filter(|(names, ..)| {
        names.len() > 1 && wanted.iter().all(|name| names.iter().any(|cell| folded(cell) == *name))
    });
    let found = headers.find_map(|(mut names, line, own)| {
        let below = |delimiter| rows(text, delimiter).skip_while(move |row| row.0 <= line);
        // A header that was typed for `numpy.savetxt` need not have the delimiter of the rows.
        let width = |delimiter| below(delimiter).next().map_or(0, |row| row.1.len());
        let fits = |&delimiter: &u8| width(delimiter) == names.len();
        let delimiter =
            DELIMITERS.into_iter().find(fits).filter(|_| width(own) == 1).unwrap_or(own);
        // R's `write.table` starts every row with a name of its own, and the header with none.
        let mut seen = std::collections::HashSet::new();
        let is_named = |(_, row): (u64, csv::StringRecord)| {
            row.len() == names.len() + 1
                && !row[names.len()].trim().is_empty()
                && !row[0].contains(['.', ','])
                && seen.insert(row[0].to_owned())
        };
        if below(delimiter).all(is_named) {
            names.insert(0, String::new());
        }
        // Any sentence has words between spaces, and "a" is one.
        (own != b' ' || width(delimiter) == names.len()).then_some((delimiter, names, line))
    });
    let help = "name the coordinates' columns so, or give a manifold whose coordinates have your names and ranges; put commas, semicolons, tabs or spaces between columns";
    found.ok_or_else(|| {
        Error::invalid(
            format!("the table has no header with the columns {}", wanted.join(", ")),
            help,
        )
    })
}

pub(crate) fn read_table(
    text: &str,
    coordinates: &[Coordinate],
    columns: &Columns,
) -> Result<Table> {
    // Rows are told apart by their lines, which the reader counts by line feeds.
    let text = &text.replace("\r\n", "\n").replace('\r', "\n");
    let (delimiter, header, header_line) = header(text, coordinates)?;
    let places = columns.locate(&header, coordinates)?;
    let mut numbers = Numbers { delimiter, mark: None, unclear: None };
    let (mut points, mut responses, mut groups) = (Vec::new(), Vec::new(), Vec::new());
    let (mut labels, last) =
        (HashMap::new(), header.iter().rposition(|name| !name.is_empty()).unwrap_or(0));
    for (line, row) in rows(text, delimiter).skip_while(|row| row.0 <= header_line) {
        // `numpy.savetxt` writes its footer as a comment too.
        if row[0].starts_with("# ") || (delimiter == b' ' && &row[0] == "#") {
            continue;
        }
        let (cells, width) = (row.len(), header.len());
        ensure!(
            cells > last && row.iter().skip(last + 1).all(|cell| cell.trim().is_empty()),
            "line {line} has {cells} cells, and the header has {width}",
            "give each row one cell for each column; with decimal commas, separate cells by semicolons"
        );
        for (wanted, values) in
            [(&places.coordinates, &mut points), (&places.units, &mut responses)]
        {
            for &column in wanted {
                values.push(numbers.parse(row[column].trim(), line, &header[column])?);
            }
        }
        if let Some(column) = places.groups {
            let (label, next) = (folded(&row[column]), labels.len());
            let is_lost = points[points.len() - coordinates.len()..].iter().any(|x| x.is_nan());
            ensure!(
                is_lost || !MISSING.contains(&label.as_str()),
                "line {line} has no group",
                "give every trial a label, or remove the rows that belong to no group"
            );
            groups.push(*labels.entry(label).or_insert(next));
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
    let units: Vec<_> = places.units.iter().map(|&n| header[n].clone()).collect();
    let (points, responses) = (table(points, coordinates.len()), table(responses, units.len()));
    columns.check_units(&units, responses.view())?;
    Ok(Table { points, responses, groups: places.groups.map(|_| groups), units })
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
