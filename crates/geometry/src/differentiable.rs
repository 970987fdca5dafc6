//! The geometry at a point as graphs, for a runner that can differentiate them in turn.
//!
//! Each is a short step, so that a runner can keep what lies between them: from coordinates to the
//! jets of an input, from those to the jets of some layers, and from those to one field.

use pullback_graph::{
    Comparison, Function, Graph, Network, NodeId, Precision, Streams, pair_index,
};
use pullback_onnx::is_plain_reshape;

use crate::{Embedding, Error, Field, Manifold, Result, ensure};

/// A graph with its outputs.
pub type Step = (Graph, Vec<NodeId>);

/// The streams that curvature needs.
const SURFACE: Streams = Streams { coordinates: 2, second_order: true };
/// A tangent is parallel to another if no more than this many roundings of it are normal to that.
const PARALLEL: f64 = 16.0;

/// From a manifold's coordinates to its input in a given shape, and to all derivative streams of
/// that along a new first axis.
pub fn embedding(manifold: &Manifold, shape: &[usize], second_order: bool) -> Result<Step> {
    let ((graph, input), own) = (manifold.graph(), manifold.shape());
    let mut graph = graph.clone();
    let input = match (&manifold.embedding, own) {
        (Embedding::Image { .. }, &[channels, height, width])
            if shape != own && shape == [height, width, channels] =>
        {
            graph.transpose(input, &[1, 2, 0])?
        }
        _ => input,
    };
    ensure!(
        is_plain_reshape(graph.shape(input), shape),
        "the manifold gives inputs of shape {own:?}, and the example had {shape:?}",
        "use a manifold whose inputs have the shape of one sample of the example"
    );
    let input = graph.reshape(input, shape)?;
    let streams = Streams { coordinates: manifold.dimension(), second_order };
    let (mut graph, jets) = graph.jet(&[input], streams)?;
    let mut rows = Vec::new();
    for &stream in &jets[0] {
        let stream = graph.or_zeros(stream, shape)?;
        rows.push(graph.reshape(stream, &[&[1], shape].concat())?);
    }
    let outputs = vec![graph.reshape(rows[0], shape)?, graph.concat(&rows[1..], 0)?];
    Ok((graph, outputs))
}

/// From an input and one tangent of it, to each layer's value and tangent in turn. The tangents are
/// linear in theirs, so many directions can share one value.
pub fn tangents(network: &Network) -> Result<Step> {
    let (network, layers) = tidied(network)?;
    let (graph, pairs) = network.linearize(&layers)?;
    Ok(graph.simplified(&pairs.concat())?)
}

/// From the six streams of an input over a surface, to the six of each layer in turn.
pub fn surface_jets(network: &Network) -> Result<Step> {
    let (network, layers) = &tidied(network)?;
    let mut graph = network.with_inputs_alone();
    let mut input = vec![Some(Graph::INPUT)];
    for _ in 1..SURFACE.count() {
        input.push(Some(graph.add_input(network.shape(Graph::INPUT))?));
    }
    let mut outputs = Vec::new();
    for (jet, &layer) in
        graph.append_jets(network, vec![input], layers, SURFACE)?.iter().zip(layers)
    {
        for &stream in jet {
            outputs.push(graph.or_zeros(stream, network.shape(layer))?);
        }
    }
    Ok(graph.simplified(&outputs)?)
}

fn tidied(Network { graph, layers }: &Network) -> Result<Step> {
    Ok(graph.tidied(&Vec::from_iter(layers.iter().map(|layer| layer.1)))?)
}

/// From a layer's derivative streams as rows to one field: from the tangents to the metric or the
/// volume element, and from all five of a surface to its curvature.
pub fn field(field: Field, [rows, units]: [usize; 2], precision: Precision) -> Result<Step> {
    match field {
        Field::Metric => metric(rows, units),
        Field::VolumeElement => volume_element(rows, units, precision),
        Field::Curvature => curvature(units, precision),
        _ => Err(Error::unknown(
            "a probe",
            "field",
            field.name(),
            [Field::Metric, Field::VolumeElement, Field::Curvature],
        )),
    }
}

/// g = JᵀJ, from k tangents as rows.
fn metric(k: usize, units: usize) -> Result<Step> {
    let mut graph = Graph::new(&[k, units])?;
    let columns = graph.transpose(Graph::INPUT, &[1, 0])?;
    let metric = graph.matmul(Graph::INPUT, columns)?;
    Ok((graph, vec![metric]))
}

/// √det g, from k tangents as rows. It is the product of their lengths after Gram–Schmidt, since
/// the determinant of g itself would lose twice the digits.
fn volume_element(k: usize, units: usize, precision: Precision) -> Result<Step> {
    let mut graph = Graph::new(&[k, units])?;
    let (mut rows, mut volume) = (Graph::INPUT, graph.scalar(1.0)?);
    for left in (0..k).rev() {
        let first = graph.slice(rows, 0, 0, 1, 1)?;
        let direction = Direction::of(&mut graph, first, precision)?;
        volume = graph.mul(volume, direction.length)?;
        if left > 0 {
            let later = graph.slice(rows, 0, 1, 1, left)?;
            rows = direction.split(&mut graph, later)?.1;
        }
    }
    let volume = graph.reshape(volume, &[])?;
    Ok((graph, vec![volume]))
}

/// The Gaussian curvature of a surface, from its five derivative streams as rows. It is NaN where
/// the surface is singular, with gradients that are zero there.
fn curvature(units: usize, precision: Precision) -> Result<Step> {
    let mut graph = Graph::new(&[SURFACE.count() - 1, units])?;
    let g = &mut graph;
    let row = |g: &mut Graph, row: usize| g.slice(Graph::INPUT, 0, row, 1, 1);
    let (u, v) = (row(g, 0)?, row(g, 1)?);
    let [uu, uv, vv] = [(0, 0), (0, 1), (1, 1)].map(|(i, j)| row(g, 2 + pair_index(i, j)));
    let (uu, uv, vv) = (uu?, uv?, vv?);

    // An orthonormal frame: e₁ along ∂ᵤz, and e₂ along ∂ᵥz − c ∂ᵤz. The second sweep removes the
    // rounding of the first.
    let first = Direction::of(g, u, precision)?;
    let (overlap, across) = first.split(g, v)?;
    let across = first.split(g, across)?.1;
    let second = Direction::of(g, across, precision)?;
    let c = g.mul(overlap, first.inverse_length)?;

    // The second derivatives in that frame, so that nothing is squared before it has cancelled.
    let less_c_times = |g: &mut Graph, x, y| g.mul(c, y).and_then(|part| g.sub(x, part));
    let (uw, vw) = (less_c_times(g, uv, uu)?, less_c_times(g, vv, uv)?);
    let ww = less_c_times(g, vw, uw)?;
    let mut bends = Vec::new();
    for (bend, a, b) in [(uu, &first, &first), (uw, &first, &second), (ww, &second, &second)] {
        let halfway = g.mul(bend, a.inverse_length)?;
        bends.push(g.mul(halfway, b.inverse_length)?);
    }
    let mut normal = g.concat(&bends, 0)?;
    for direction in [&first, &second] {
        normal = direction.split(g, normal)?.1;
    }

    // The Gauss equation: K = II₁₁·II₂₂ − |II₁₂|².
    let [a, b, d] = [0, 1, 2].map(|row| g.slice(normal, 0, row, 1, 1));
    let (a, b, d) = (a?, b?, d?);
    let (outer, inner) = (dot(g, a, d)?, dot(g, b, b)?);
    let curvature = g.sub(outer, inner)?;

    let size = g.map(Function::Abs, overlap)?;
    let (noise, nan) = (g.scale(size, PARALLEL * precision.epsilon())?, g.scalar(f64::NAN)?);
    let is_apart = g.compare(Comparison::Greater, second.length, noise)?;
    let is_regular = g.mul(is_apart, first.exists)?;
    let curvature = g.select(is_regular, curvature, nan, true)?;
    let curvature = g.reshape(curvature, &[])?;
    Ok((graph, vec![curvature]))
}

/// The inner product of each of some rows with its own row, or with a single one.
fn dot(graph: &mut Graph, a: NodeId, b: NodeId) -> Result<NodeId> {
    let products = graph.mul(a, b)?;
    Ok(graph.sum(products, 1)?)
}

/// A row as a length and a unit vector. All are zero for a row that vanishes, and so are their gradients.
struct Direction {
    exists: NodeId,
    unit: NodeId,
    length: NodeId,
    inverse_length: NodeId,
}

impl Direction {
    fn of(g: &mut Graph, row: NodeId, precision: Precision) -> Result<Self> {
        // The row is scaled to about 1 first, or the powers of its length in a gradient would overflow.
        let sizes = g.map(Function::Abs, row)?;
        let (largest, least) = (g.max(sizes, 1)?, g.scalar(precision.smallest_normal().sqrt())?);
        let vanishes = g.compare(Comparison::Greater, least, largest)?;
        let (zero, one) = (g.scalar(0.0)?, g.scalar(1.0)?);
        let exists = g.select(vanishes, zero, one, true)?;
        let largest = g.select(vanishes, one, largest, true)?;
        let scaled = g.div(row, largest)?;
        let square = dot(g, scaled, scaled)?;
        let square = g.select(vanishes, one, square, true)?;
        let inverse = g.map(Function::Power(-0.5), square)?;
        let inverse = g.mul(inverse, exists)?;
        let root = g.mul(square, inverse)?;
        Ok(Self {
            exists,
            unit: g.mul(scaled, inverse)?,
            length: g.mul(root, largest)?,
            inverse_length: g.div(inverse, largest)?,
        })
    }

    /// How far each of some rows goes in this direction, and what is left of them.
    fn split(&self, graph: &mut Graph, rows: NodeId) -> Result<(NodeId, NodeId)> {
        let overlaps = dot(graph, rows, self.unit)?;
        let along = graph.mul(overlaps, self.unit)?;
        Ok((overlaps, graph.sub(rows, along)?))
    }
}
