//! Writes a graph for one sample, while showing operators the shapes of the model's whole batch.
//!
//! A model exported with a fixed batch has that number baked into its constants, so its shapes must
//! be followed as they are. Each term therefore knows where the batch lies within its shape, and
//! its node holds the first sample alone. Whatever would mix samples is refused.

mod arithmetic;
mod constants;
mod layout;
mod patterns;
mod routing;

use std::collections::{BTreeSet, HashSet};

use pullback_graph::{Graph, NodeId};

use crate::error::ensure;
use crate::{Error, Result, Selection, is_plain_reshape};

/// The most axes that a tensor may have.
const MAX_RANK: usize = 16;
/// The most elements that lowering may itself compute or index, over the whole model.
const MAX_WORK: usize = 1 << 26;
/// The most tensors that lowering may make.
const MAX_TERMS: usize = 1 << 21;

/// A tensor of the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Id(usize);

/// Where a batch of n lies: position p along `axis` belongs to sample (p / `inner`) mod n.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Place {
    axis: usize,
    inner: usize,
}

struct Term {
    node: NodeId,
    shape: Vec<usize>,
    /// `None` for constants, and for everything in a batch of one.
    place: Option<Place>,
}

pub(crate) struct Builder {
    graph: Graph,
    terms: Vec<Term>,
    batch: usize,
    work: usize,
    /// The constants that lowering leaves to the graph, and how many nodes were looked at for them.
    opaque: (HashSet<NodeId>, usize),
    /// The named weights that lowering had to read all the same.
    read_weights: BTreeSet<String>,
}

impl Builder {
    /// A graph whose input has the shape `sample`, and the model's input of the shape `whole`.
    pub fn new(sample: &[usize], whole: &[usize], batch_axis: Option<usize>) -> Result<(Self, Id)> {
        let batch = batch_axis.map_or(1, |axis| whole[axis]);
        let mut builder = Self {
            graph: Graph::new(sample)?,
            terms: Vec::new(),
            batch,
            work: 0,
            opaque: Default::default(),
            read_weights: BTreeSet::new(),
        };
        ensure!(checked_size(whole)? > 0, "the input is empty");
        let place = batch_axis.filter(|_| batch > 1).map(|axis| Place { axis, inner: 1 });
        let node = builder.graph.reshape(Graph::INPUT, &builder.reduced(whole, place))?;
        let input = builder.push(node, place)?;
        Ok((builder, input))
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The node of a term, without its batch axis. In a batch of one, that is taken to be the first
    /// axis of length 1, which is also right for (time, batch, units).
    pub fn sample(&mut self, x: Id, batched: bool) -> Result<NodeId> {
        let mut shape = self.graph.shape(self.node(x)).to_vec();
        let axis = match self.place(x) {
            Some(place) => Some(place.axis).filter(|&axis| shape[axis] == 1),
            None => shape.iter().position(|&len| len == 1).filter(|_| batched),
        };
        if let Some(axis) = axis {
            shape.remove(axis);
        }
        Ok(self.graph.reshape(self.node(x), &shape)?)
    }

    pub fn part_shape(&mut self, whole: NodeId, part: &Selection) -> Result<Vec<usize>> {
        part.part_shape(&mut self.graph, whole)
    }

    /// `x`, with the graph's input in place of a part.
    pub fn vary(&mut self, x: Id, part: &Selection, batched: bool) -> Result<Id> {
        let whole = self.sample(x, batched)?;
        let (expected, given) = (self.part_shape(whole, part)?, self.graph.shape(Graph::INPUT));
        if !is_plain_reshape(given, &expected) {
            let (name, expected) = (part.name.clone(), format!("{expected:?}"));
            return Err(Error::InputShape { name, expected, given: given.to_vec() });
        }
        let filled = part.replace(&mut self.graph, whole, Graph::INPUT)?;
        let node = self.graph.reshape(filled, &self.shape(x))?;
        self.push(node, None)
    }

    pub fn read_weights(&self) -> BTreeSet<String> {
        self.read_weights.clone()
    }

    /// The graph with only what `outputs` need, and where they are in it.
    pub fn finish(self, outputs: &[NodeId]) -> Result<(Graph, Vec<NodeId>)> {
        let mut pruned = Graph::new(self.graph.shape(Graph::INPUT))?;
        let outputs = pruned.append(&self.graph, Graph::INPUT, outputs)?;
        self.check_constants(&pruned)?;
        Ok((pruned, outputs))
    }

    pub fn shape(&self, x: Id) -> Vec<usize> {
        self.terms[x.0].shape.clone()
    }

    pub fn rank(&self, x: Id) -> usize {
        self.terms[x.0].shape.len()
    }

    pub fn size(&self, x: Id) -> usize {
        self.terms[x.0].shape.iter().product()
    }

    pub fn varies(&self, x: Id) -> bool {
        self.graph[self.node(x)].varies
    }

    /// Counts elements that are about to be computed or indexed against the limit.
    pub fn spend(&mut self, count: usize) -> Result<()> {
        let work = self.work.saturating_add(count);
        ensure!(work <= MAX_WORK, "shapes, masks and indices take more than {MAX_WORK} elements");
        self.work = work;
        Ok(())
    }

    fn node(&self, x: Id) -> NodeId {
        self.terms[x.0].node
    }

    fn place(&self, x: Id) -> Option<Place> {
        self.terms[x.0].place
    }

    fn push(&mut self, node: NodeId, place: Option<Place>) -> Result<Id> {
        ensure!(self.terms.len() < MAX_TERMS, "the model makes more than {MAX_TERMS} tensors");
        self.note_opaque();
        let mut shape = self.graph.shape(node).to_vec();
        if let Some(place) = place {
            shape[place.axis] = shape[place.axis].saturating_mul(self.batch);
        }
        // An empty tensor depends on nothing.
        if checked_size(&shape)? == 0 && self.graph[node].varies {
            return self.tensor(&shape, Vec::new());
        }
        self.terms.push(Term { node, shape, place });
        Ok(Id(self.terms.len() - 1))
    }

    /// The shape of one sample's share of a tensor.
    fn reduced(&self, shape: &[usize], place: Option<Place>) -> Vec<usize> {
        let mut shape = shape.to_vec();
        if let Some(place) = place {
            shape[place.axis] /= self.batch;
        }
        shape
    }

    fn mixed(&self) -> Error {
        Error::MixedBatch(self.batch)
    }

    /// The nodes of operands that meet element by element, with their last axes aligned, and where
    /// the batch lies in the result. A constant that spans the batch is cut to its first sample.
    fn align(&mut self, operands: &[Id]) -> Result<(Vec<NodeId>, Option<Place>)> {
        let rank = operands.iter().map(|&x| self.rank(x)).max().unwrap_or(0);
        let mut places = operands.iter().filter_map(|&x| {
            self.place(x).map(|place| Place { axis: place.axis + rank - self.rank(x), ..place })
        });
        let Some(place) = places.next() else {
            return Ok((operands.iter().map(|&x| self.node(x)).collect(), None));
        };
        if places.any(|other| other != place) {
            return Err(self.mixed());
        }
        let share = |&x: &Id| match (place.axis + self.rank(x)).checked_sub(rank) {
            Some(axis) if self.place(x).is_none() && self.shape(x)[axis] > 1 => {
                self.first_sample(x, Place { axis, ..place })
            }
            _ => Ok(self.node(x)),
        };
        Ok((operands.iter().map(share).collect::<Result<_>>()?, Some(place)))
    }

    fn first_sample(&mut self, x: Id, place: Place) -> Result<NodeId> {
        let (shape, period) = (self.shape(x), self.batch * place.inner);
        if !shape[place.axis].is_multiple_of(period) {
            return Err(self.mixed());
        }
        let run = place.inner * shape[place.axis + 1..].iter().product::<usize>();
        let rows = self.size(x).checked_div(self.batch * run).unwrap_or(0);
        let split = self.graph.reshape(self.node(x), &[rows, self.batch, run])?;
        let first = self.graph.slice(split, 1, 0, 1, 1)?;
        Ok(self.graph.reshape(first, &self.reduced(&shape, Some(place)))?)
    }
}

/// The number of elements of a shape, if it is small enough that index arithmetic cannot overflow.
pub(crate) fn checked_size(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, "a tensor has more than {MAX_RANK} axes");
    let bound: f64 = shape.iter().map(|&axis| axis.max(1) as f64).product();
    ensure!(bound <= (1_u64 << 40) as f64, "a tensor of shape {shape:?} is too large");
    Ok(shape.iter().product())
}
