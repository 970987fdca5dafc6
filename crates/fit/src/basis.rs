//! The functions that responses are expanded in: products of waves along periodic coordinates, and
//! of Legendre polynomials along intervals. They are orthonormal for evenly spread trials.

use ndarray::Array2;
use pullback_cpu::Program;
use pullback_geometry::{Coordinate, Result};
use pullback_graph::{Function, Graph, NodeId, Streams, Tensor};

use crate::trials::Design;

/// The most functions in a basis, and along one coordinate.
const MAX_FUNCTIONS: usize = 1500;
const MAX_ALONG_AXIS: usize = 201;
/// Past this many times the cutoff, the penalty leaves under 7% of a signal.
const REACH: f64 = 1.4;

/// The functions up to some frequency, the slowest first. A smaller basis is the start of a larger.
pub(crate) struct Basis {
    /// From the coordinates to all functions.
    graph: Graph,
    output: NodeId,
    program: Program,
    /// Each function's frequency, in cycles over the range of the coordinates, and the number of
    /// its factor along each.
    pub functions: Vec<(f64, Vec<usize>)>,
}

/// The frequency of the n-th function along a coordinate. A polynomial of degree n has n zeros.
pub(crate) fn frequency(coordinate: &Coordinate, n: usize) -> f64 {
    if coordinate.periodic { n.div_ceil(2) as f64 } else { n as f64 / 2.0 }
}

impl Basis {
    /// The functions that a fit with this cutoff needs, as far as the trials can tell them apart.
    /// Each is its frequency and its factor along each coordinate.
    pub fn functions(design: &Design, cutoff: f64) -> Vec<(f64, Vec<usize>)> {
        let mut functions = vec![(0.0_f64, Vec::new())];
        for (coordinate, &levels) in design.coordinates.iter().zip(&design.levels) {
            let count = levels.min(MAX_ALONG_AXIS);
            let extend = |(earlier, factors): (f64, Vec<usize>)| {
                (0..count).map(move |n| {
                    (earlier.hypot(frequency(coordinate, n)), [&factors[..], &[n]].concat())
                })
            };
            let fastest = Self::reach(cutoff).min([100.0, 23.0, 8.0][design.coordinates.len() - 1]);
            functions = functions
                .into_iter()
                .flat_map(extend)
                .filter(|function| function.0 <= fastest)
                .collect();
        }
        functions.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Each half must have trials to spare. Functions of one frequency stay or go together.
        let most = MAX_FUNCTIONS.min(design.conditions).min(design.rows.len() / 4);
        if let Some(&(first_left_out, _)) = functions.get(most) {
            functions.retain(|function| function.0 < first_left_out || function.0 <= 1.0);
        }
        functions
    }

    /// Those [`functions`](Self::functions), ready to evaluate.
    pub fn new(design: &Design, cutoff: f64) -> Result<Self> {
        let functions = Self::functions(design, cutoff);
        let mut graph = Graph::new(&[design.coordinates.len()])?;
        let mut output = graph.scalar(1.0)?;
        for axis in 0..design.coordinates.len() {
            let wanted: Vec<_> = functions.iter().map(|function| function.1[axis]).collect();
            let along = along_axis(
                &mut graph,
                axis,
                design,
                wanted.iter().max().map_or(1, |last| last + 1),
            )?;
            let factors = graph.gather(along, 0, &wanted)?;
            output = graph.mul(factors, output)?;
        }
        Ok(Self {
            program: Program::new(&graph, &[output], Streams::VALUE, design.rows.len())?,
            graph,
            output,
            functions,
        })
    }

    /// Second derivatives need the functions up to 1.5 whatever the cutoff.
    fn reach(cutoff: f64) -> f64 {
        (REACH * cutoff).max(1.5)
    }

    pub fn len(&self) -> usize {
        self.functions.len()
    }

    /// Every function at some points, with a row for each point.
    pub fn at(&self, points: &[f64]) -> Result<Array2<f64>> {
        let values = self.program.collect(points, self.len())?;
        Ok(Array2::from_shape_vec((values.len() / self.len(), self.len()), values)
            .expect("each point has every function"))
    }

    pub fn highest_frequency(&self) -> f64 {
        self.functions[self.len() - 1].0
    }

    /// How many of the functions a cutoff needs.
    pub fn size(&self, cutoff: f64) -> usize {
        self.functions.partition_point(|function| function.0 <= Self::reach(cutoff))
    }

    /// For each function that a cutoff needs, its penalty for one trial. A signal of frequency f is
    /// then fitted at 1 / (1 + (f / cutoff)⁸) of its size.
    pub fn penalties(&self, cutoff: f64) -> Vec<f64> {
        // The floor keeps the equations solvable where the trials leave a gap.
        let needed = self.functions[..self.size(cutoff)].iter();
        needed.map(|(frequency, _)| (frequency / cutoff).powi(8).max(1e-11)).collect()
    }

    /// The share of each of them that a fit lets through.
    pub fn gains(&self, cutoff: f64) -> Vec<f64> {
        self.penalties(cutoff).into_iter().map(|penalty| 1.0 / (1.0 + penalty)).collect()
    }

    /// The graph of the fits with these coefficients, one row for each, and their node.
    pub fn expansion(&self, coefficients: Array2<f64>) -> Result<(Graph, NodeId)> {
        let (mut graph, shape) = (self.graph.clone(), coefficients.shape().to_vec());
        let weights = graph.constant(Tensor::new(&shape, Vec::from_iter(coefficients))?)?;
        let weights = graph.transpose(weights, &[1, 0])?;
        let fits = graph.matmul(self.output, weights)?;
        Ok((graph, fits))
    }
}

/// The first `count` functions of one coordinate.
fn along_axis(graph: &mut Graph, axis: usize, design: &Design, count: usize) -> Result<NodeId> {
    let t = graph.slice(Graph::INPUT, 0, axis, 1, 1)?;
    let coordinate = &design.coordinates[axis];
    // Of the fastest wave, an even number of conditions shows only the cosine that peaks at one.
    let start = if coordinate.periodic { design.first_point[axis] } else { coordinate.low };
    let t = graph.shift(t, -start)?;
    let table = |shape: &[usize], entry: &dyn Fn(usize) -> f64| {
        Tensor::new(shape, (0..count).map(entry).collect::<Vec<_>>())
    };
    let (functions, sizes) = if coordinate.periodic {
        use std::f64::consts::{FRAC_PI_2, SQRT_2, TAU};
        let rates = table(&[1, count], &|n| TAU * frequency(coordinate, n) / coordinate.length())?;
        let phases = table(&[count], &|n| if n > 0 && n % 2 == 0 { FRAC_PI_2 } else { 0.0 })?;
        let angles = graph.dense(t, rates, phases)?;
        (
            graph.map(Function::Cos, angles)?,
            table(&[count], &|n| if n == 0 { 1.0 } else { SQRT_2 })?,
        )
    } else {
        let x = graph.scale(t, 2.0 / coordinate.length())?;
        let mut polynomials =
            vec![graph.constant(Tensor::new(&[1], vec![1.0])?)?, graph.shift(x, -1.0)?];
        // Bonnet: n Pₙ = (2n − 1) x Pₙ₋₁ − (n − 1) Pₙ₋₂
        for n in 2..count {
            let (raised, share) = (graph.mul(polynomials[1], polynomials[n - 1])?, 1.0 / n as f64);
            polynomials
                .push(graph.combine(&[(2.0 - share, raised), (share - 1.0, polynomials[n - 2])])?);
        }
        (
            graph.concat(&polynomials[..count], 0)?,
            table(&[count], &|n| (2.0 * n as f64 + 1.0).sqrt())?,
        )
    };
    let sizes = graph.constant(sizes)?;
    Ok(graph.mul(functions, sizes)?)
}
