//! How many directions a layer's activity, or its weights, make use of.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayD, ArrayView2, Axis};
use pullback_geometry::{Error, Manifold, Model, Result, Workers, ensure, ensure_memory};
use pullback_graph::Op;

use crate::random::low_discrepancy;

/// The largest matrix whose eigenvalues are computed.
const MAX_ORDER: usize = 4096;

/// The effective dimension (Σ x)² / Σ x² of centred activity, by both definitions in use.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ParticipationRatio {
    /// With x the singular values.
    pub singular_values: f64,
    /// With x their squares, which are the variances of the principal components.
    pub variances: f64,
}

/// The inner products of the weights that leave each input of a model.
#[derive(Debug, Clone, PartialEq)]
pub struct Gram {
    /// WᵀW, for W of shape (units, inputs).
    pub matrix: Array2<f64>,
    /// Its eigenvalues, descending.
    pub eigenvalues: Array1<f64>,
}

/// XᵀX and its eigenvalues.
fn gram_of(x: ArrayView2<f64>) -> Result<Gram> {
    let order = x.ncols();
    ensure!(
        order <= MAX_ORDER,
        "this needs the eigenvalues of a matrix of order {order}, and the limit is {MAX_ORDER}",
        "use fewer points or units"
    );
    let matrix = x.t().dot(&x);
    ensure!(
        !x.is_empty() && matrix.iter().all(|value| value.is_finite()),
        "the values are empty, or hold NaN or infinity",
        "give finite numbers"
    );
    let found =
        DMatrix::from_iterator(order, order, matrix.iter().copied()).symmetric_eigenvalues();
    // Rounding can take an eigenvalue of zero just below it.
    let mut eigenvalues: Vec<_> = found.iter().map(|value| value.max(0.0)).collect();
    eigenvalues.sort_by(|a, b| b.total_cmp(a));
    Ok(Gram { matrix, eigenvalues: eigenvalues.into() })
}

/// The participation ratio of activity with shape (points, units). It is NaN if nothing varies.
pub fn participation_ratio(activity: ArrayView2<f64>) -> Result<ParticipationRatio> {
    let count = activity.nrows();
    ensure!(count > 1, "there are {count} points", "give two or more, one to a row");
    // Taking the first point away first leaves exact zeros for a unit that never changes.
    let mut centred = &activity - &activity.row(0);
    centred -= &(centred.sum_axis(Axis(0)) / count as f64);
    let tall = if count < activity.ncols() { centred.t() } else { centred.view() };
    let variances = gram_of(tall)?.eigenvalues;
    let ratio = |x: &Array1<f64>| x.sum().powi(2) / x.dot(x);
    Ok(ParticipationRatio {
        singular_values: ratio(&variances.sqrt()),
        variances: ratio(&variances),
    })
}

/// The participation ratio of a layer, over `count` points that cover a manifold evenly.
pub fn layer_participation_ratio(
    model: &Model,
    manifold: &Manifold,
    layer: &str,
    count: usize,
    workers: &mut Workers,
) -> Result<ParticipationRatio> {
    let network = model.lower(&model.shape_from(manifold), &[layer.into()])?;
    let units = network.graph[network.layers[0].1].size();
    let numbers = (units + manifold.shape().iter().product::<usize>()) as f64 * count as f64;
    ensure_memory(3.0 * numbers * size_of::<f64>() as f64, "the activity", |_| {
        "use fewer points".into()
    })?;
    ensure!(count > 1, "there are {count} points", "give two or more");
    let inputs = manifold.embed(&low_discrepancy(&manifold.coordinates, count))?;
    let sized = "there is one row for each point";
    let inputs =
        ArrayD::from_shape_vec([&[count], manifold.shape()].concat(), inputs).expect(sized);
    let axes = model.input_axes(manifold).into_iter().map(|axis| axis + 1);
    let inputs = inputs.permuted_axes(Vec::from_iter([0].into_iter().chain(axes)));
    let activity = model.run(inputs.view(), layer, None, workers)?;
    participation_ratio(activity.into_shape_with_order((count, units)).expect(sized).view())
}

/// The Gram matrix of the weights of a model's first dense layer.
pub fn gram(model: &Model) -> Result<Gram> {
    let shape: Vec<_> = model.input_shape().iter().map(|len| len.unwrap_or(1)).collect();
    let graph = model.lower(&shape, &["output".into()])?.graph;
    let mut products = graph.nodes().map(|(_, node)| node);
    let first = products.find(|node| node.varies && matches!(node.op, Op::MatMul | Op::Conv(_)));
    let weights = first.filter(|node| node.op == Op::MatMul).and_then(|node| {
        let side = node.operands.iter().position(|&operand| !graph[operand].varies)?;
        let &[rows, columns] = graph.shape(node.operands[side]) else { return None };
        Some((node.operands[side], (rows, columns), side == 0))
    });
    let (weights, shape, is_on_the_left) = weights.ok_or_else(|| {
        Error::invalid(
            "the model does not begin with a dense layer",
            "the Gram matrix is that of the first layer's weights; use a model that has one",
        )
    })?;
    let weights = Array2::from_shape_vec(shape, graph.constant_value(weights)?.to_vec())
        .expect("a constant fills its shape");
    gram_of(if is_on_the_left { weights.view() } else { weights.t() })
}
