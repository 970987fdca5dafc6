//! Sharing out the arena, so that a block of points stays in cache through all layers.

/// Hands out ranges of cache lines, and reuses those that are given back.
#[derive(Default)]
pub(super) struct Allocator {
    /// Free ranges as (first line, lines), in order, with neighbours merged.
    free: Vec<(usize, usize)>,
    /// The size of the arena.
    pub lines: usize,
}

impl Allocator {
    /// The first line of a free range: the tightest that fits, or else the arena's end.
    pub fn take(&mut self, lines: usize) -> usize {
        let fits = self.free.iter_mut().filter(|range| range.1 >= lines);
        if let Some(range) = fits.min_by_key(|range| range.1) {
            *range = (range.0 + lines, range.1 - lines);
            return range.0 - lines;
        }
        let at_end = self.free.pop_if(|range| range.0 + range.1 == self.lines);
        let first = at_end.map_or(self.lines, |range| range.0);
        self.lines = first + lines;
        first
    }

    pub fn give_back(&mut self, first: usize, lines: usize) {
        self.free.push((first, lines));
        self.free.retain(|range| range.1 > 0);
        self.free.sort_unstable();
        self.free.dedup_by(|next, range| {
            let touches = range.0 + range.1 == next.0;
            if touches {
                range.1 += next.1;
            }
            touches
        });
    }
}
