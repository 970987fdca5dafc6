//! Text for a terminal.

/// One line with no control characters from a user's file for the terminal to obey.
pub fn printable(line: &str) -> String {
    line.replace('\t', " ").replace(char::is_control, "\u{fffd}")
}

/// Rows as lines of printable, aligned cells. Some columns are flush right, and the rest flush left.
pub fn columns<Row: AsRef<[String]>>(rows: &[Row], is_right: impl Fn(usize) -> bool) -> String {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.as_ref().get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let count = rows.iter().map(|row| row.as_ref().len()).max().unwrap_or(0);
    let widths: Vec<_> = (0..count).map(width).collect();
    let line = |row: &Row| {
        let cells = row.as_ref().iter().enumerate().map(|(column, cell)| {
            let (cell, width) = (printable(cell), widths[column]);
            let padding = " ".repeat(width - cell.chars().count());
            if is_right(column) { padding + &cell } else { cell + &padding }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_name_cannot_break_a_table() {
    let rows = [["layer", "∫K"], ["a\n\x1b[2J", "1"]].map(|row| row.map(String::from));
    assert_eq!(columns(&rows, |column| column == 1), "layer   ∫K\na\u{fffd}\u{fffd}[2J   1");
}
