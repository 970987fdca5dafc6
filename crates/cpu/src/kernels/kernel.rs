//! What every kernel is to the planner.

use super::memory::Arena;

/// One step of a program: a primitive with its shapes, places and weights worked out.
pub(crate) trait Kernel: Send + Sync {
    /// How much of [`Arena::scratch`] it uses.
    fn scratch_bytes(&self) -> usize {
        0
    }

    fn run(&self, arena: Arena);
}

impl Kernel for Vec<Box<dyn Kernel>> {
    fn run(&self, arena: Arena) {
        self.iter().for_each(|kernel| kernel.run(arena));
    }
}
