//! Numbers as a paper prints them: real minus signs, superscript exponents and fractions of π.

use std::f64::consts::PI;

/// Magnitudes that are written without an exponent.
pub(crate) const PLAIN: std::ops::Range<f64> = 0.999e-3..0.999e5;

/// A value rounded to a number of significant digits, without trailing zeros.
pub fn significant(value: f64, digits: usize) -> String {
    let digits = digits.max(1);
    let rounded = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    if rounded == 0.0 || PLAIN.contains(&rounded.abs()) {
        with_minus(&(rounded + 0.0).to_string())
    } else {
        scientific(rounded, digits)
    }
}

/// A value with a fixed number of decimals.
pub(crate) fn fixed(value: f64, decimals: usize) -> String {
    if value == 0.0 { "0".into() } else { with_minus(&format!("{value:.decimals$}")) }
}

/// A value as m×10ⁿ, where m has at most `digits` digits and is left out if it is 1.
pub(crate) fn scientific(value: f64, digits: usize) -> String {
    let text = format!("{:.*e}", digits - 1, value.abs());
    let Some((mantissa, exponent)) = text.split_once('e').filter(|_| value != 0.0) else {
        return fixed(value, 0);
    };
    let sign = if value < 0.0 { "−" } else { "" };
    let exponent = superscript(exponent);
    match mantissa.trim_end_matches('0').trim_end_matches('.') {
        "1" => format!("{sign}10{exponent}"),
        mantissa => format!("{sign}{mantissa}×10{exponent}"),
    }
}

/// An angle as a fraction of π in lowest terms, if it is one with a small denominator.
pub(crate) fn fraction_of_pi(angle: f64) -> Option<String> {
    (1..=32).find_map(|denominator| {
        let exact = angle / PI * f64::from(denominator);
        let numerator = exact.round();
        ((exact - numerator).abs() < 1e-9).then(|| {
            let multiple = match numerator {
                0.0 => "0".into(),
                1.0 => "π".into(),
                -1.0 => "−π".into(),
                _ => format!("{}π", fixed(numerator, 0)),
            };
            if denominator == 1 { multiple } else { format!("{multiple}/{denominator}") }
        })
    })
}

fn with_minus(text: &str) -> String {
    text.replace('-', "−")
}

/// An integer in raised digits.
pub(crate) fn superscript(integer: impl ToString) -> String {
    respell(integer, ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'], '⁻')
}

/// An integer in lowered digits.
pub(crate) fn subscript(integer: impl ToString) -> String {
    respell(integer, ['₀', '₁', '₂', '₃', '₄', '₅', '₆', '₇', '₈', '₉'], '₋')
}

fn respell(integer: impl ToString, digits: [char; 10], minus: char) -> String {
    let respelled =
        |symbol: char| symbol.to_digit(10).map_or(minus, |digit| digits[digit as usize]);
    integer.to_string().chars().map(respelled).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_in_print() {
        assert_eq!(significant(27.0, 0), "30");
        assert_eq!(significant(-0.012345, 3), "−0.0123");
        assert_eq!(significant(27.0, 0), "30");
        assert_eq!(significant(-0.0, 3), "0");
        assert_eq!(significant(9.996e-7, 3), "10⁻⁶");
        assert_eq!(significant(-2.5e10, 3), "−2.5×10¹⁰");
        assert_eq!(fraction_of_pi(-1.5 * PI).as_deref(), Some("−3π/2"));
        assert_eq!(fraction_of_pi(1.0), None);
    }
}
