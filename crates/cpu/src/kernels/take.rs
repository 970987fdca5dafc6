//! Reading or adding at places that another tensor holds.

use pullback_graph::shape::{broadcast_strides, offsets};
use pullback_graph::{Op, Result};

use super::kernel::Kernel;
use super::lanes::Real;
use super::memory::Arena;
use super::operand::{Operand, Place};
use super::task::Task;

/// Each element of a **list** belongs to one place along an axis of a **table**. Taking reads the
/// list from the table, and scattering adds it to the table.
pub(super) struct ByPlace<T> {
    source: Operand<T>,
    places: Operand<T>,
    result: Place,
    scatters: bool,
    streams: usize,
    points: usize,
    /// The numbers in a stream of the result.
    result_len: usize,
    list: Vec<usize>,
    /// The steps through the places and through the table, along each axis of the list.
    strides: [Vec<isize>; 2],
    /// The length of the table's axis, and the step along it.
    len: usize,
    step: usize,
}

impl<T: Real> ByPlace<T> {
    pub fn new(task: &Task, axis: usize, scatters: bool) -> Result<Self> {
        let (source, places) = (task.operands[0].1, task.operands[1].1);
        let (list, table) = if scatters { (source, task.shape) } else { (task.shape, source) };
        let mut strides = [places, table].map(|shape| broadcast_strides(shape, list.len()));
        Ok(Self {
            source: task.operand(0)?,
            places: task.operand(1)?,
            result: task.result,
            scatters,
            streams: task.streams.count(),
            points: task.points,
            result_len: task.shape.iter().product::<usize>() * task.points,
            list: list.to_vec(),
            len: table[axis],
            step: std::mem::take(&mut strides[1][axis]) as usize,
            strides,
        })
    }
}

impl<T: Real> Kernel for ByPlace<T> {
    fn run(&self, arena: Arena) {
        let (points, last) = (self.points, self.list.len() - 1);
        // The steps through an operand from one element to the next, and from one point to the next.
        let steps = |operand: &Operand<T>| if operand.varies() { (points, 1) } else { (1, 0) };
        let (in_source, in_places) = (steps(&self.source), steps(&self.places));
        let (places, width) = (self.places.stream(arena, 0), self.list[last]);
        let [place_step, line_step] = self.strides.each_ref().map(|steps| steps[last] as usize);
        for stream in 0..self.streams {
            let out =
                &self.result.cells::<T>(arena)[stream * self.result.stride..][..self.result_len];
            out.iter().for_each(|cell| cell.set(T::default()));
            if stream > 0 && !self.source.varies() {
                continue;
            }
            let source = self.source.stream(arena, stream);
            let [first_places, first_lines] =
                self.strides.each_ref().map(|steps| offsets(&self.list[..last], steps, 0));
            for (row, (place, line)) in first_places.zip(first_lines).enumerate() {
                for point in 0..points {
                    for n in 0..width {
                        let at = (place + n * place_step) * in_places.0 + point * in_places.1;
                        let place = Op::place(places.get(at).to_f64(), self.len);
                        let (in_list, in_table) =
                            (row * width + n, line + n * line_step + place * self.step);
                        let (from, to) =
                            if self.scatters { (in_list, in_table) } else { (in_table, in_list) };
                        let cell = &out[to * points + point];
                        cell.set(cell.get() + source.get(from * in_source.0 + point * in_source.1));
                    }
                }
            }
        }
    }
}
