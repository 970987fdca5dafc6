//! Arrays in about a byte a number. `page/data.js` reads them.
//!
//! A number is rounded to a few decimal digits, so the page shows exactly what rounding the result
//! would, at any magnitude. The decimals are numbered in order, and what is kept of each is its
//! difference from a guess by its three earlier neighbours on the grid.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::ZlibEncoder};
use serde_json::{Value, json};

/// More digits than this would not fit a code of 32 bits.
pub(super) const MAX_DIGITS: i32 = 6;
/// Added to a decimal exponent, it gives a positive number.
const BIAS: i32 = 330;
const MISSING: i32 = i32::MIN;

/// Bytes, compressed, as text.
pub(super) fn bytes(bytes: &[u8]) -> String {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(4));
    let compressed = encoder.write_all(bytes).and_then(|()| encoder.finish());
    BASE64_STANDARD.encode(compressed.expect("writing to memory cannot fail"))
}

/// Numbers to some significant digits. `row` is the length of the grid's last axis.
pub(super) fn numbers(numbers: &[f64], row: usize, digits: i32) -> Value {
    let codes: Vec<_> = numbers.iter().map(|&number| code(number, digits)).collect();
    let before = |n: usize, steps: usize| n.checked_sub(steps).map_or(0, |n| codes[n]);
    // The first bytes of all numbers come first, and so on; the later planes are mostly zero.
    let mut planes = vec![0; 4 * codes.len()];
    for (n, code) in codes.iter().enumerate() {
        let guess = before(n, 1).wrapping_add(before(n, row)).wrapping_sub(before(n, row + 1));
        let miss = code.wrapping_sub(guess);
        let zigzag = (miss << 1) ^ (miss >> 31);
        for (plane, byte) in zigzag.to_le_bytes().into_iter().enumerate() {
            planes[plane * codes.len() + n] = byte;
        }
    }
    json!({ "planes": bytes(&planes), "row": row, "digits": digits })
}

/// Positions as offsets from the place in their range that is nearest zero, so that they stay
/// apart where that range is narrow and far from it.
pub(super) fn positions(positions: &[f64], row: usize, digits: i32) -> Value {
    let finite = positions.iter().filter(|position| position.is_finite());
    let [low, high] = finite.fold([f64::NAN; 2], |[low, high], &x| [low.min(x), high.max(x)]);
    let origin = low.max(0.0).min(high);
    let offsets: Vec<_> = positions.iter().map(|position| position - origin).collect();
    let mut packed = numbers(&offsets, row, digits);
    packed["origin"] = json!(origin);
    packed
}

/// A number's place among the decimals with so many digits, counted from zero.
fn code(number: f64, digits: i32) -> i32 {
    if !number.is_finite() {
        return MISSING;
    }
    if number == 0.0 {
        return 0;
    }
    let (least, exponent) = (10_i32.pow(digits as u32 - 1), number.abs().log10().floor() as i32);
    // In two steps, neither power overflows.
    let shift = digits - 1 - exponent;
    let mantissa = number.abs() * 10_f64.powi(shift / 2) * 10_f64.powi(shift - shift / 2);
    ((exponent + BIAS) * 9 * least + mantissa.round() as i32 - least) * number.signum() as i32
}

#[test]
fn codes_count_the_decimals_in_order() {
    assert_eq!(code(10.0, 4) - code(9.999, 4), 1);
    assert_eq!(code(9.9996, 4), code(10.0, 4));
    assert_eq!(code(-1.2344e-300, 4), -code(1.234e-300, 4));
    assert!(0 < code(5e-324, MAX_DIGITS) && code(5e-324, MAX_DIGITS) < code(f64::MAX, MAX_DIGITS));
}
