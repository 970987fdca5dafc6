//! Moving elements, and following the batch as they move.

use super::{Builder, Id, Place, checked_size};
use crate::Result;
use crate::error::{ensure, refusal};

impl Builder {
    /// The number of an axis, which may be counted from the end.
    pub fn axis(&self, x: Id, axis: i64) -> Result<usize> {
        let rank = self.rank(x) as i64;
        ensure!((-rank..rank).contains(&axis), "the shape {:?} has no axis {axis}", self.shape(x));
        Ok(axis.rem_euclid(rank) as usize)
    }

    /// The shape of a term that must have `N` axes.
    pub fn dims<const N: usize>(&self, x: Id) -> Result<[usize; N]> {
        let shape = self.shape(x);
        shape.try_into().map_err(|shape| refusal!("{N} axes are needed, not the shape {shape:?}"))
    }

    pub fn reshape(&mut self, x: Id, shape: &[usize]) -> Result<Id> {
        let old = self.shape(x);
        ensure!(checked_size(shape)? == self.size(x), "{old:?} cannot be reshaped to {shape:?}");
        let locate = |Place { axis, inner }| {
            let run = inner * old[axis + 1..].iter().product::<usize>();
            let mut places = (0..shape.len()).filter_map(|axis| {
                let stride: usize = shape[axis + 1..].iter().product();
                let holds = (stride * shape[axis]).is_multiple_of(run * self.batch);
                (holds && run.is_multiple_of(stride)).then(|| Place { axis, inner: run / stride })
            });
            places.next().ok_or_else(|| self.mixed())
        };
        let place = self.place(x).map(locate).transpose()?;
        let node = self.graph.reshape(self.node(x), &self.reduced(shape, place))?;
        self.push(node, place)
    }

    /// `x` with the axes from `first` on made into one.
    pub fn flatten_from(&mut self, x: Id, first: usize) -> Result<Id> {
        let shape = self.shape(x);
        ensure!(first <= shape.len(), "the shape {shape:?} has too few axes");
        self.reshape(x, &[&shape[..first], &[shape[first..].iter().product()]].concat())
    }

    /// `x` with a new axis of length 1.
    pub fn unsqueeze(&mut self, x: Id, axis: usize) -> Result<Id> {
        let mut shape = self.shape(x);
        ensure!(axis <= shape.len(), "the shape {shape:?} has too few axes");
        shape.insert(axis, 1);
        self.reshape(x, &shape)
    }

    /// `x` without those of `axes` that it has, each of length 1.
    pub fn squeeze(&mut self, x: Id, axes: &[usize]) -> Result<Id> {
        let kept = self.shape(x).into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
        self.reshape(x, &kept.map(|(_, len)| len).collect::<Vec<_>>())
    }

    pub fn transpose(&mut self, x: Id, axes: &[usize]) -> Result<Id> {
        let node = self.graph.transpose(self.node(x), axes)?;
        let moved = |place: Place| {
            Some(Place { axis: axes.iter().position(|&axis| axis == place.axis)?, ..place })
        };
        self.push(node, self.place(x).and_then(moved))
    }

    pub fn slice(
        &mut self,
        x: Id,
        axis: usize,
        start: usize,
        step: isize,
        len: usize,
    ) -> Result<Id> {
        let place = self.place(x);
        let mut share = 1;
        if let Some(place) = place.filter(|place| place.axis == axis) {
            let period = place.inner * self.batch;
            if step != 1 || !start.is_multiple_of(period) || !len.is_multiple_of(period) {
                return Err(self.mixed());
            }
            share = self.batch;
        }
        let node = self.graph.slice(self.node(x), axis, start / share, step, len / share)?;
        self.push(node, place)
    }

    /// One position along an axis, without that axis.
    pub fn index(&mut self, x: Id, axis: usize, position: usize) -> Result<Id> {
        let slice = self.slice(x, axis, position, 1, 1)?;
        self.squeeze(slice, &[axis])
    }

    pub fn broadcast(&mut self, x: Id, shape: &[usize]) -> Result<Id> {
        let old = self.shape(x);
        checked_size(shape)?;
        let mut pairs = old.iter().rev().zip(shape.iter().rev());
        let fits = old.len() <= shape.len() && pairs.all(|(&old, &new)| old == new || old == 1);
        ensure!(fits, "{old:?} does not broadcast to {shape:?}");
        let moved = |place: Place| Place { axis: place.axis + shape.len() - old.len(), ..place };
        let place = self.place(x).map(moved);
        let node = self.graph.broadcast(self.node(x), &self.reduced(shape, place))?;
        self.push(node, place)
    }

    /// The shape to which two terms broadcast.
    pub fn common_shape(&mut self, a: Id, b: Id) -> Result<Vec<usize>> {
        let sum = self.add(a, b)?;
        Ok(self.shape(sum))
    }

    pub fn concat(&mut self, parts: &[Id], axis: usize) -> Result<Id> {
        self.spend(parts.len())?;
        let mut filled: Vec<_> = parts.iter().copied().filter(|&x| self.size(x) > 0).collect();
        if filled.is_empty() {
            filled = parts.to_vec();
        }
        let (nodes, place) = self.align(&filled)?;
        let lone = |x: &Id, place: Place| self.shape(*x).get(place.axis) == Some(&1);
        if place.is_some_and(|place| filled.iter().any(|x| lone(x, place))) {
            return Err(self.mixed());
        }
        let node = self.graph.concat(&nodes, axis)?;
        self.push(node, place)
    }

    /// The parts, joined along a new axis.
    pub fn stack(&mut self, parts: &[Id], axis: usize) -> Result<Id> {
        let parts: Result<Vec<_>> = parts.iter().map(|&x| self.unsqueeze(x, axis)).collect();
        self.concat(&parts?, axis)
    }

    /// `count` copies along an axis: of `each` position in turn, or else of the whole axis.
    pub fn repeat(&mut self, x: Id, axis: usize, count: usize, each: bool) -> Result<Id> {
        let (mut shape, new) = (self.shape(x), axis + usize::from(each));
        let spread = self.unsqueeze(x, new)?;
        let mut wide = self.shape(spread);
        wide[new] = count;
        let copies = self.broadcast(spread, &wide)?;
        shape[axis] *= count;
        self.reshape(copies, &shape)
    }

    /// Consecutive parts of an axis, which their lengths must fill.
    pub fn split(&mut self, x: Id, axis: usize, lengths: &[usize]) -> Result<Vec<Id>> {
        let (len, mut start) = (self.shape(x)[axis], 0);
        ensure!(lengths.iter().sum::<usize>() == len, "the parts do not fill a length of {len}");
        let part = |&len: &usize| {
            start += len;
            self.slice(x, axis, start - len, 1, len)
        };
        lengths.iter().map(part).collect()
    }
}
