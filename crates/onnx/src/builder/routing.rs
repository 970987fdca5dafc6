//! Moving elements to and from places that the graph itself computes.

use pullback_graph::Comparison;

use super::{Builder, Id};
use crate::Result;
use crate::error::{ensure, refusal};

/// The longest axis whose places single precision tells apart.
const LONGEST: usize = 1 << 24;

impl Builder {
    /// Indices into `len` positions as places, which are not counted from the end.
    pub fn places(&mut self, indices: Id, len: usize) -> Result<Id> {
        if self.is_known(indices) {
            let (indices, len) = (self.integers(indices)?, len as i64);
            if let Some(index) = indices.iter().find(|index| !(-len..len).contains(index)) {
                return Err(refusal!("index {index} is past a length of {len}"));
            }
        }
        let zero = self.scalar(0.0)?;
        let is_from_end = self.compare(Comparison::Greater, zero, indices)?;
        let turn = self.scale(is_from_end, len as f64)?;
        self.add(indices, turn)
    }

    /// `x` at some places along an axis. The other axes broadcast.
    pub fn take(&mut self, x: Id, places: Id, axis: usize) -> Result<Id> {
        ensure!(self.shape(x)[axis] <= LONGEST, "it chooses among more than {LONGEST} places");
        let (nodes, place) = match (self.place(x), self.place(places)) {
            (Some(place), _) if place.axis == axis => return Err(self.mixed()),
            // Each sample looks up the same table.
            (None, Some(place)) if place.axis == axis => {
                (vec![self.node(x), self.node(places)], Some(place))
            }
            _ => self.align(&[x, places])?,
        };
        let node = self.graph.take(nodes[0], nodes[1], axis)?;
        self.push(node, place)
    }

    /// Zeros with `len` positions along an axis, to which each element of `x` is added at its place.
    pub fn scatter(&mut self, x: Id, places: Id, axis: usize, len: usize) -> Result<Id> {
        ensure!(len <= LONGEST, "it chooses among more than {LONGEST} places");
        let (nodes, place) = self.align(&[x, places])?;
        if place.is_some_and(|place| place.axis == axis) {
            return Err(self.mixed());
        }
        let node = self.graph.scatter(nodes[0], nodes[1], axis, len)?;
        self.push(node, place)
    }
}
