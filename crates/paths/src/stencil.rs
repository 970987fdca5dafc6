//! The steps that the edges of a lattice take.

use crate::chord::squared_norm;

/// The most coordinates for which there is a lattice.
pub(crate) const MAX_LATTICE_DIMENSION: usize = 3;

/// A position or an offset, in cells.
pub(crate) type Cells = [i32; MAX_LATTICE_DIMENSION];

/// All offsets of at most `reach` cells along each of k coordinates.
pub(crate) fn offsets(k: usize, reach: i32) -> impl Iterator<Item = Cells> {
    let side = 2 * reach + 1;
    (0..side.pow(k as u32)).map(move |n| {
        std::array::from_fn(|i| if i < k { n / side.pow(i as u32) % side - reach } else { 0 })
    })
}

/// The cells that an offset takes along the coordinate where it takes most.
pub(crate) fn extent(offset: Cells) -> i32 {
    offset.iter().fold(0, |most, n| n.abs().max(most))
}

/// One of each pair of opposite offsets that pass through no other vertex, the shortest first.
pub(crate) fn forward(k: usize, reach: i32) -> Vec<Cells> {
    let is_primitive = |o: &Cells| (2..=reach).all(|factor| o.iter().any(|n| n % factor != 0));
    let is_wanted = |o: &Cells| *o > Cells::default() && is_primitive(o);
    let mut forward = Vec::from_iter(offsets(k, reach).filter(is_wanted));
    forward.sort_by_key(|o| o.iter().map(|n| n * n).sum::<i32>());
    forward
}

/// The basis of the lattice whose vectors are shortest under a metric, by Lagrange's reduction,
/// and within some reach. Steps in it follow a valley that runs askew to the grid.
pub(crate) fn reduced_basis(
    k: usize,
    reach: i32,
    metric: impl Fn(usize, usize) -> f64,
) -> [Cells; MAX_LATTICE_DIMENSION] {
    let square = |offset: Cells| squared_norm(&offset.map(f64::from)[..k], &metric);
    let mut basis = std::array::from_fn(|i| std::array::from_fn(|j| i32::from(i == j)));
    loop {
        let before = basis;
        for (i, j, sign) in (0..2 * k * k).map(|n| (n / 2 / k, n / 2 % k, [1, -1][n % 2])) {
            let shorter: Cells = std::array::from_fn(|n| basis[i][n] + sign * basis[j][n]);
            if i != j && extent(shorter) <= reach && square(shorter) < 0.99 * square(basis[i]) {
                basis[i] = shorter;
            }
        }
        if basis == before {
            return basis;
        }
    }
}
