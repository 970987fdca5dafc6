//! The memory of a field, which the next measurement of the same size takes over.
//!
//! On a small network, having the system map in a fresh result takes half as long again as
//! computing it, and sweeps over seeds or checkpoints ask for the same sizes many times.

use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use pullback_cpu::zeros;

use crate::Result;

/// How many numbers are kept at most (48 MiB), and the fewest that are worth keeping together.
const MOST_KEPT: usize = 6 << 20;
const FEWEST_KEPT: usize = 1 << 14;

/// The fields of dropped results, the oldest first. Its lock is never waited for, since in a
/// forked child the holder may be gone.
static SPARE: Mutex<Vec<Vec<f64>>> = Mutex::new(Vec::new());

#[derive(Debug, Clone)]
pub(crate) struct Numbers(Vec<f64>);

impl Numbers {
    /// Room for `len` numbers, every one of which the caller must set.
    pub fn to_overwrite(len: usize) -> Result<Self> {
        let spare = SPARE.try_lock().ok().and_then(|mut spare| {
            let fitting = spare.iter().rposition(|numbers| numbers.len() == len)?;
            Some(spare.remove(fitting))
        });
        Ok(Self(spare.map_or_else(|| zeros(len), Ok)?))
    }
}

impl Drop for Numbers {
    fn drop(&mut self) {
        if (FEWEST_KEPT..=MOST_KEPT).contains(&self.0.len())
            && let Ok(mut spare) = SPARE.try_lock()
        {
            spare.push(std::mem::take(&mut self.0));
            while spare.iter().map(Vec::len).sum::<usize>() > MOST_KEPT {
                spare.remove(0);
            }
        }
    }
}

impl From<Vec<f64>> for Numbers {
    fn from(numbers: Vec<f64>) -> Self {
        Self(numbers)
    }
}

impl Deref for Numbers {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.0
    }
}

impl DerefMut for Numbers {
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.0
    }
}
