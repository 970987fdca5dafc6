//! Seeded random tensors and operations, for building graphs to test.

use pullback_graph::{Comparison, Function, Graph, NodeId, Result, Tensor};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct Builder {
    pub graph: Graph,
    pub rng: ChaCha8Rng,
}

impl Builder {
    pub fn new(coordinates: usize, seed: u64) -> Result<Self> {
        Ok(Self { graph: Graph::new(&[coordinates])?, rng: ChaCha8Rng::seed_from_u64(seed) })
    }

    /// `x` plus a product of two jets, which makes the planner take one point at a time.
    pub fn with_single_points(&mut self, x: NodeId) -> Result<NodeId> {
        let norm = self.graph.matmul(Graph::INPUT, Graph::INPUT)?;
        self.graph.add(x, norm)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.rng.random_range(0..bound)
    }

    /// Lengths on both sides of every vector width and tile height.
    pub fn length(&mut self) -> usize {
        [1, 2, 3, 5, 7, 8, 17, 32, 35][self.below(9)]
    }

    pub fn constant(&mut self, shape: &[usize]) -> Result<NodeId> {
        let values: Vec<f64> =
            (0..shape.iter().product()).map(|_| self.rng.random_range(-1.0..1.0)).collect();
        self.graph.constant(Tensor::new(shape, values)?)
    }

    /// A curved function of the input.
    pub fn jet(&mut self, shape: &[usize]) -> Result<NodeId> {
        let weights = self.constant(&[self.graph[Graph::INPUT].size(), shape.iter().product()])?;
        let angles = self.graph.matmul(Graph::INPUT, weights)?;
        let waves = self.graph.map(Function::Sin, angles)?;
        self.graph.reshape(waves, shape)
    }

    fn constant_or_jet(&mut self, shape: &[usize]) -> Result<NodeId> {
        match self.below(3) {
            0 => self.constant(shape),
            1 => self.jet(shape),
            _ => {
                let reversed = self.constant(&shape.iter().rev().copied().collect::<Vec<_>>())?;
                self.graph.transpose(reversed, &(0..shape.len()).rev().collect::<Vec<_>>())
            }
        }
    }

    /// Something that broadcasts to a shape.
    fn partner(&mut self, shape: &[usize]) -> Result<NodeId> {
        let first = self.below(shape.len() + 1);
        let own: Vec<_> = shape[first..].iter().map(|&len| [1, len, len][self.below(3)]).collect();
        self.constant_or_jet(&own)
    }

    fn group(&mut self, len: usize) -> Vec<usize> {
        (0..=self.below(6)).map(|_| self.below(len)).collect()
    }

    /// A random operation on a tensor of three axes.
    pub fn step(&mut self, x: NodeId) -> Result<NodeId> {
        let (shape, axis) = (self.graph.shape(x).to_vec(), self.below(3));
        let (partner, len, pick) = (self.partner(&shape)?, shape[axis], self.below(60));
        let (new_len, batch) = (self.length(), [1, shape[0]][pick % 2]);
        let groups: Vec<_> = (0..new_len.min(7)).map(|_| self.group(len)).collect();
        let mut other_shape = shape.clone();
        other_shape[axis] = new_len.min(3);
        let other = self.constant_or_jet(&other_shape)?;
        let right = self.constant_or_jet(&[batch, shape[2], new_len])?;
        let left = self.constant_or_jet(&[batch, new_len, shape[1]])?;
        let (operation, graph) = (self.below(23), &mut self.graph);
        match operation {
            0 => graph.transpose(x, &[[2, 0, 1], [0, 2, 1], [1, 0, 2]][pick % 3]),
            1 => graph.slice(x, axis, len - 1, -2, len.div_ceil(2)),
            2 => graph.concat(&[other, x, other], axis),
            3 => graph.combine(&[(0.5, partner), (1.0, x), (-1.5, partner)]),
            4 => graph.add(x, partner),
            5 => graph.mix(
                x,
                axis,
                groups
                    .iter()
                    .map(|group| group.iter().map(|&i| (i, 0.3 - i as f64 / 50.0)))
                    .collect(),
            ),
            6 => graph.map([Function::Tanh, Function::Gelu, Function::Cos][pick % 3], x),
            7 => graph.mul(partner, x),
            8 => graph.mul(x, x),
            9 => graph.matmul(x, right),
            10 => graph.matmul(left, x),
            11 => {
                let mask = graph.compare(
                    [Comparison::Greater, Comparison::GreaterOrEqual][pick % 2],
                    x,
                    partner,
                )?;
                graph.select(mask, partner, x, false)
            }
            12 => graph.max_of_groups(x, axis, groups),
            13 => graph.softmax(x, axis),
            14 => graph.standardise(x, axis, 0.1),
            15 => graph.scale(x, -0.7),
            16 => {
                let row = graph.slice(x, axis, pick % len, 1, 1)?;
                graph.mul(x, row)
            }
            17 => {
                let part = graph.slice(x, axis, len / 2, 1, len - len / 2)?;
                let bent = graph.map(Function::Sin, part)?;
                let inner = graph.concat(&[bent, part], axis)?;
                graph.concat(&[x, inner, bent], axis)
            }
            18 => {
                let part = graph.slice(x, axis, len - 1, -1, len.div_ceil(2))?;
                let &[a, b, c] = graph.shape(part) else { unreachable!() };
                let regrouped =
                    graph.reshape(part, &[[a * b, 1, c], [a, c, b], [b, a, c]][pick % 3])?;
                graph.transpose(regrouped, &[2, 0, 1])
            }
            19 => {
                let turned = graph.transpose(x, &[1, 2, 0])?;
                let start = pick % graph.shape(turned)[axis];
                graph.slice(turned, axis, start, -3, 1 + start / 3)
            }
            operation @ (20 | 21) => {
                let wave = graph.map(Function::Sin, partner)?;
                let level = graph.map(Function::Abs, wave)?;
                let level = graph.scale(level, 0.99 * len as f64)?;
                let places = graph.map(Function::Floor, level)?;
                let own = [&vec![1; 3 - graph.shape(places).len()], graph.shape(places)].concat();
                let places = graph.reshape(places, &own)?;
                if operation == 20 {
                    graph.take(x, places, axis)
                } else {
                    graph.scatter(x, places, axis, len)
                }
            }
            _ => {
                let bent = graph.map(Function::Tanh, x)?;
                graph.add(x, bent)
            }
        }
    }
}
