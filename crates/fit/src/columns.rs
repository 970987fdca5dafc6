//! Which columns of a table are coordinates, and which are units.

use ndarray::{ArrayView1, ArrayView2};
use pullback_geometry::{Coordinate, Error, Result, ensure};

/// First words of the names of columns that are seldom a unit's.
const BOOKKEEPING: &str = "block clock condition day epoch frame frames id index lap laps repeat \
    repetition run sample session t time times timestamp timestamps trial trials";

/// Which columns of a table are units. By default, all that are not coordinates or groups.
#[derive(Debug, Clone, Default)]
pub struct Columns {
    /// The units, if only these are.
    pub units: Vec<String>,
    /// Columns to leave out, such as a trial number.
    pub ignore: Vec<String>,
    /// The column that labels trials which may share noise, such as the lap.
    pub groups: Option<String>,
}

/// The places of a table's columns, from 0.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Positions {
    /// In the order of the manifold's coordinates.
    pub coordinates: Vec<usize>,
    /// The units.
    pub units: Vec<usize>,
    /// The groups, if there are any.
    pub groups: Option<usize>,
}

pub(crate) fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

impl Columns {
    /// The place of the column with a name. Case matters only where two differ by nothing else.
    pub fn position(header: &[String], name: &str) -> Result<usize> {
        let mut found =
            Vec::from_iter((0..header.len()).filter(|&n| folded(&header[n]) == folded(name)));
        if found.iter().any(|&n| header[n].trim() == name.trim()) {
            found.retain(|&n| header[n].trim() == name.trim());
        }
        let count = found.len();
        ensure!(count < 2, "the table has {count} columns named {name:?}", "keep one");
        found.pop().ok_or_else(|| Error::unknown("the table", "column", name, header))
    }

    /// Finds the columns among a table's names.
    pub fn locate(&self, header: &[String], coordinates: &[Coordinate]) -> Result<Positions> {
        let position = |name: &String| Self::position(header, name);
        let axes = coordinates.iter().map(|coordinate| position(&coordinate.name));
        let axes = axes.collect::<Result<Vec<_>>>()?;
        let groups = self.groups.as_ref().map(position).transpose()?;
        let ignored = self.ignore.iter().map(position).collect::<Result<Vec<_>>>()?;
        let mut units = self.units.iter().map(position).collect::<Result<Vec<_>>>()?;
        if units.is_empty() {
            let is_unit = |n: &usize| {
                // The row index that pandas and R write has no name, until it is read and saved again.
                let name = folded(&header[*n]);
                let is_index = name.is_empty() || name.starts_with("unnamed:") || name == "...1";
                !(is_index || axes.contains(n) || ignored.contains(n) || groups == Some(*n))
            };
            units = (0..header.len()).filter(is_unit).collect();
        }
        ensure!(
            !units.is_empty(),
            "the table has no columns of responses",
            "give one column for each unit"
        );
        Ok(Positions { coordinates: axes, units, groups })
    }

    /// Checks that the columns which were taken for units hold responses, and not a counter or a clock.
    pub fn check_units(&self, names: &[String], responses: ArrayView2<f64>) -> Result<()> {
        for (name, values) in names.iter().map(|name| folded(name)).zip(responses.columns()) {
            ensure!(
                values.is_empty() || !values.iter().all(|value| value.is_nan()),
                "the column {name:?} has no responses",
                "list it under ignore"
            );
            let first_word = name.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
            ensure!(
                !self.units.is_empty()
                    || !(BOOKKEEPING.split(' ').any(|word| word == first_word) || counts(values)),
                "the column {name:?} looks like a counter or a clock, and would be taken for a unit",
                "list it under ignore, give it as the groups, or name the units"
            );
        }
        Ok(())
    }
}

/// Whether a column moves as a counter or a clock does, and as no noisy response would.
fn counts(values: ArrayView1<f64>) -> bool {
    let mut values: Vec<_> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    let steps = |rising: bool| {
        let moves =
            values.windows(2).filter(|pair| pair[0] != pair[1] && (pair[0] < pair[1]) == rising);
        Vec::from_iter(moves.map(|pair| (pair[1] - pair[0], pair[1])))
    };
    let (ups, downs) = (steps(true), steps(false));
    values.sort_by(f64::total_cmp);
    let levels: Vec<_> = values.chunk_by(|a, b| a == b).collect();
    let commonest = levels.iter().map(|level| level.len()).max().unwrap_or(0);
    // A unit that is all but silent can fire in the last row alone.
    if values.len() < 12 || commonest + 3 > values.len() {
        return false;
    }
    let are_equal = |gaps: &[f64]| gaps.iter().all(|gap| (gap / gaps[0] - 1.0).abs() < 0.02);
    let goes_one_way = ups.is_empty() || ups.len() > 9 * downs.len();
    let starts_again = ups.len() >= 2 * downs.len()
        && downs.len() > 2
        && downs.iter().all(|&(_, end)| end == values[0])
        && are_equal(&Vec::from_iter(ups.iter().map(|up| up.0)));
    // In a table that was sorted by something else, a counter still takes every value equally often.
    let gaps: Vec<_> = levels.windows(2).map(|pair| pair[1][0] - pair[0][0]).collect();
    let is_even = levels.len() >= 4
        && values.len() >= 40
        && are_equal(&gaps)
        && levels[..levels.len() - 1].iter().all(|level| level.len() == commonest);
    let is_numbering = commonest == 1
        && values.len() >= 40
        && values.iter().all(|value| value.fract() == 0.0)
        && values[values.len() - 1] - values[0] < 4.0 * values.len() as f64;
    goes_one_way || starts_again || is_even || is_numbering
}
