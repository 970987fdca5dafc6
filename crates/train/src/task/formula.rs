//! Boolean formulas and gates, as truth tables.

use pullback_geometry::{Error, Result, ensure};

/// The most bits that a task may have.
pub(super) const MAX_BITS: usize = 4;
/// The most words and signs in a formula, which also bounds its nesting.
const MAX_TOKENS: usize = 512;
const SYNTAX: &str = "join the coordinates' names with not, and, xor, or (or ~ & ^ |) and brackets";

/// Bit p is the target for the pattern p, whose own bit i is that of coordinate i.
pub(super) type TruthTable = u16;

fn tabulate(target: impl Fn(u32) -> bool) -> TruthTable {
    (0..1 << MAX_BITS).map(|pattern| u16::from(target(pattern)) << pattern).sum()
}

/// The gate of this name, over all of `bits` bits.
pub(super) fn gate(name: &str, bits: u32) -> Result<TruthTable> {
    type Gate = fn(u32, u32) -> bool;
    const GATES: [(&str, Gate); 7] = [
        ("and", |ones, bits| ones == bits),
        ("or", |ones, _| ones > 0),
        ("xor", |ones, _| ones % 2 == 1),
        ("nand", |ones, bits| ones < bits),
        ("nor", |ones, _| ones == 0),
        ("xnor", |ones, _| ones % 2 == 0),
        ("majority", |ones, bits| 2 * ones > bits),
    ];
    let (_, gate) = (GATES.iter().find(|gate| gate.0.eq_ignore_ascii_case(name.trim())))
        .ok_or_else(|| Error::unknown("Pullback", "gate", name, GATES.map(|gate| gate.0)))?;
    Ok(tabulate(|pattern| gate(pattern.count_ones(), bits)))
}

/// The table of a formula in the bits with these names.
pub(super) fn parse(formula: &str, names: &[&str]) -> Result<TruthTable> {
    let spaced: String = (formula.chars())
        .flat_map(|c| if c.is_alphanumeric() || c == '_' { vec![c] } else { vec![' ', c, ' '] })
        .collect();
    let tokens: Vec<_> = spaced.split_whitespace().collect();
    ensure!(
        tokens.len() <= MAX_TOKENS,
        "the formula has more than {MAX_TOKENS} words and signs",
        "shorten it"
    );
    let mut parser = Parser { formula, names, rest: &tokens };
    let table = parser.binary(0)?;
    if parser.rest.is_empty() { Ok(table) } else { Err(parser.unexpected()) }
}

struct Parser<'a> {
    formula: &'a str,
    names: &'a [&'a str],
    rest: &'a [&'a str],
}

impl Parser<'_> {
    fn binary(&mut self, level: usize) -> Result<TruthTable> {
        type Join = fn(TruthTable, TruthTable) -> TruthTable;
        const LOOSEST_FIRST: [([&str; 2], Join); 3] = [
            (["or", "|"], |a, b| a | b),
            (["xor", "^"], |a, b| a ^ b),
            (["and", "&"], |a, b| a & b),
        ];
        let Some((spellings, join)) = LOOSEST_FIRST.get(level) else { return self.operand() };
        let mut table = self.binary(level + 1)?;
        while self.accept(spellings) {
            table = join(table, self.binary(level + 1)?);
        }
        Ok(table)
    }

    fn operand(&mut self) -> Result<TruthTable> {
        if self.accept(&["not", "~", "!"]) {
            return Ok(!self.operand()?);
        }
        if self.accept(&["("]) {
            let table = self.binary(0)?;
            return if self.accept(&[")"]) { Ok(table) } else { Err(self.unexpected()) };
        }
        let word = self.rest.first().filter(|word| word.starts_with(char::is_alphanumeric));
        let bit = self.names.iter().position(|name| Some(name) == self.rest.first());
        let bit = bit.ok_or_else(|| match word {
            Some(word) => Error::unknown("the manifold", "coordinate", word, self.names),
            None => self.unexpected(),
        })?;
        self.rest = &self.rest[1..];
        Ok(tabulate(|pattern| pattern >> bit & 1 == 1))
    }

    fn accept(&mut self, spellings: &[&str]) -> bool {
        let next = self.rest.first().copied().unwrap_or_default();
        let found = spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(next));
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn unexpected(&self) -> Error {
        let problem = match self.rest.first() {
            Some(token) => format!("has an unexpected {token:?}"),
            None => "ends too early".into(),
        };
        Error::invalid(format!("the formula {:?} {problem}", self.formula), SYNTAX)
    }
}
