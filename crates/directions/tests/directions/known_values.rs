use pullback_geometry::Ambient;
use pullback_graph::{Comparison, Convolution, Function, Precision};

use super::*;

/// Checks the stretches, the marks, and each residual against the matrix itself.
#[track_caller]
fn assert_spectrum(matrix: &DMatrix<f64>, found: &Directions, exact: &[f64], unique: &[bool]) {
    assert_close(stretches(found), exact.iter().copied(), 1e-9);
    let (v, largest) = (vectors(found), matrix.norm());
    assert!((v.transpose() * &v).is_identity(1e-12), "{found}");
    for (n, direction) in found.each().iter().enumerate() {
        let (image, square) = (matrix * v.column(n), direction.stretch.powi(2));
        let residual = match square {
            0.0 => image.norm() / largest,
            _ => (matrix.transpose() * image - square * v.column(n)).norm() / square,
        };
        // Through JᵀJ, this check's own rounding grows with the square of the condition number.
        let slack = if square > 0.0 { 1e-14 * largest.powi(2) / square } else { 1e-15 };
        assert!(residual <= 1.01 * direction.residual + slack, "{n}: {residual:e}\n{found}");
        assert!(direction.converged && direction.unique == unique[n], "{n}\n{found}");
        assert_eq!(direction.below_rounding, exact[n] == 0.0, "{found}");
    }
}

#[test]
fn a_matrix_gives_its_singular_values_and_vectors() {
    for (seed, shape) in
        [[127, 257], [257, 128], [40, 40], [6, 7], [300, 500]].into_iter().enumerate()
    {
        let rank = shape[0].min(shape[1]).min(300);
        let exact = Vec::from_iter((0..rank).map(|n| 3.0 - 2.0 * n as f64 / rank as f64));
        let (matrix, right) = with_stretches(seed as u64, shape, &exact);
        let found = find(&linear(&matrix), &asking(6, false));
        assert_spectrum(&matrix, &found, &exact[..6], &[true; 6]);
        let overlaps = (vectors(&found).transpose() * right.columns(0, 6)).diagonal();
        assert_close(overlaps.iter().map(|x| x.abs()), [1.0; 6], 1e-9);
        assert!(found.notes().is_empty(), "{found}");
    }
}

/// x ↦ d ⊙ x on so many numbers that a block is one vector.
fn diagonal(first: &[f64]) -> Model {
    let rest = (first.len()..20_000).map(|n| 1.0 + (n as f64).sin() / 2.0);
    model(20_000, |graph| {
        let gains = Vec::from_iter(first.iter().copied().chain(rest));
        let gains = graph.constant(Tensor::new(&[gains.len()], gains)?)?;
        graph.mul(Graph::INPUT, gains)
    })
}

#[test]
fn equal_stretches_are_all_found_and_marked() {
    let cases = [
        ([5.0, 4.0, 4.0, 3.0, 2.5, 2.2, 2.0], [true, false, false, true, true, true]),
        ([5.0, 5.0, 5.0, 5.0, 3.0, 2.5, 2.0], [false, false, false, false, true, true]),
        ([7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 2.0], [true, true, true, true, true, false]),
        ([2.0; 7], [false; 6]),
    ];
    for (first, unique) in cases {
        let all =
            Vec::from_iter(first.into_iter().chain((0..80).map(|n| 1.5 - 0.01 * f64::from(n))));
        let (matrix, _) = with_stretches(1, [100, 150], &all);
        assert_spectrum(&matrix, &find(&linear(&matrix), &asking(6, false)), &first[..6], &unique);

        let found = find(&diagonal(&first), &asking(6, false));
        assert_close(stretches(&found), first, 1e-9);
        assert!(found.each().iter().map(|x| x.unique).eq(unique), "{found}");
    }
}

#[test]
fn the_least_stretches_keep_their_digits() {
    let exact = Vec::from_iter((0..60).map(|n| 10_f64.powf(f64::from(n) / 6.0 - 10.0)));
    let (matrix, _) = with_stretches(2, [80, 60], &exact);
    let found = find(&linear(&matrix), &asking(3, true));
    assert_close(stretches(&found).iter().zip(&exact).map(|(a, b)| a / b), [1.0; 3], 1e-5);
    assert!(found.each().iter().all(|x| x.marks().is_empty()), "{found}");

    let found = find(&diagonal(&[0.1, 0.3, 0.1, 0.1, 0.2]), &asking(4, true));
    assert_close(stretches(&found), [0.1, 0.1, 0.1, 0.2], 1e-9);
}

#[test]
fn a_layer_with_fewer_units_than_inputs_has_directions_of_no_stretch() {
    let all = Vec::from_iter((0..30).map(|n| 1.0 + f64::from(n)));
    for (shape, exact, unique) in [
        ([30, 32], [0.0, 0.0, 1.0], [false, false, true]),
        ([30, 31], [0.0, 1.0, 2.0], [true; 3]),
        ([30, 3000], [0.0; 3], [false; 3]),
        // These have a lower rank than their units allow.
        ([50, 32], [0.0, 0.0, 1.0], [false, false, true]),
        ([199, 200], [0.0; 3], [false; 3]),
        ([300, 200], [0.0; 3], [false; 3]),
    ] {
        let (matrix, _) = with_stretches(3, shape, &all);
        for count in [1, 3] {
            let found = find(&linear(&matrix), &asking(count, true));
            assert_spectrum(&matrix, &found, &exact[..count], &unique);
            assert_eq!(found.to_string().contains("not unique"), !unique[0], "{found}");
        }
    }
}

#[test]
fn the_fisher_metric_of_c_classes_has_one_stretch_fewer() {
    for (seed, classes) in (0..24).zip([2, 3, 5].into_iter().cycle()) {
        let scale = [0.03, 0.1, 0.3, 0.6][seed as usize % 4];
        let weights = normal(seed, scale, &[classes, 50]).to_vec();
        let matrix = DMatrix::from_vec(classes, 50, weights);
        let logits = &matrix * DMatrix::from_vec(50, 1, normal(99, 1.0, &[50]).to_vec());
        let p = logits.map(f64::exp) / logits.map(f64::exp).sum();
        let information = DMatrix::from_diagonal(&p.column(0).into_owned()) - &p * p.transpose();
        let exact = (matrix.transpose() * information * &matrix).singular_values().map(f64::sqrt);
        for (dtype, tolerance) in [(Precision::Float64, 1e-7), (Precision::Float32, 1e-4)] {
            let settings = DirectionSettings {
                ambient: Ambient::Fisher,
                dtype: Some(dtype),
                ..asking(6, false)
            };
            let found = find(&linear(&matrix), &settings);
            assert_close(stretches(&found), exact.iter().copied().take(classes - 1), tolerance);
            for direction in &found.each()[classes - 1..] {
                assert!(direction.stretch == 0.0 && direction.below_rounding, "{found}");
                assert!(direction.converged && !direction.unique, "{found}");
            }
        }
    }
}

#[test]
fn what_is_only_rounding_has_no_stretch() {
    let cancelled = model(40, |graph| {
        let standard = graph.standardise(Graph::INPUT, 0, 1e-5)?;
        graph.sum(standard, 0)
    });
    let constant = model(40, |graph| graph.constant(Tensor::new(&[2], vec![1.0, 2.0])?));
    for (model, least) in [(&cancelled, false), (&constant, false), (&constant, true)] {
        let found = find(model, &asking(2, least));
        assert!(found.each().iter().all(|x| x.stretch == 0.0 && !x.unique), "{found}");
    }
}

#[test]
fn strided_convolutions_and_pools_match_a_full_decomposition() {
    use pullback_cpu::Evaluate;
    let network = model(2 * 11 * 9, |graph| {
        let mut x = graph.reshape(Graph::INPUT, &[1, 2, 11, 9])?;
        for (kernel, strides, groups) in [([34, 2, 3, 4], [2, 1], 1), ([6, 17, 2, 2], [1, 2], 2)] {
            let how = Convolution { strides, dilations: [1, 2], padding: [(1, 2), (3, 1)], groups };
            let weights = graph.constant(normal(groups as u64, 0.3, &kernel))?;
            x = graph.conv(x, weights, how)?;
            x = graph.map(Function::LeakyRelu(0.2), x)?;
        }
        graph.max_of_groups(x, 2, (0..3).map(|row| 2 * row..2 * row + 3))
    });
    let Network { graph, layers } = network.lower(&[198], &["output".into()]).unwrap();
    let streams = pullback_graph::Streams { coordinates: 198, second_order: false };
    let jets = graph.jets(&normal(99, 1.0, &[198]).to_vec(), layers[0].1, streams).unwrap();
    let matrix = DMatrix::from_row_slice(jets.len() / 199, 199, &jets).remove_column(0);
    let exact = matrix.singular_values();
    assert_spectrum(
        &matrix,
        &find(&network, &asking(6, false)),
        &exact.as_slice()[..6],
        &[true; 6],
    );
}

#[test]
fn a_kink_at_the_input_is_told_and_a_smooth_function_of_kinks_is_right() {
    let at_zero = |build: &dyn Fn(&mut Graph) -> Result<NodeId>| {
        let (model, workers) = (model(20, build), &mut Workers::default());
        directions(&model, Array1::zeros(20), "output", &asking(20, false), workers).unwrap()
    };
    assert!(at_zero(&|graph| graph.map(Function::Relu, Graph::INPUT)).provenance().on_kink);
    let identity = at_zero(&|graph| {
        let negated = graph.scale(Graph::INPUT, -1.0)?;
        let parts = [graph.map(Function::Relu, Graph::INPUT)?, graph.map(Function::Relu, negated)?];
        graph.sub(parts[0], parts[1])
    });
    assert!(!identity.provenance().on_kink);
    assert_close(stretches(&identity), [1.0; 20], 1e-12);
}

#[test]
fn a_branch_that_is_not_taken_may_have_no_derivative() {
    let guarded = model(8, |graph| {
        let (zero, root) = (graph.scalar(0.0)?, graph.map(Function::Sqrt, Graph::INPUT)?);
        let is_positive = graph.compare(Comparison::Greater, Graph::INPUT, zero)?;
        graph.select(is_positive, root, zero, false)
    });
    let input = normal(99, 1.0, &[8]).to_vec();
    let least = input.iter().filter(|&&x| x > 0.0).fold(f64::MAX, |least, &x| least.min(x));
    assert!(input.iter().any(|&x| x < 0.0));
    assert_close(stretches(&find(&guarded, &asking(1, false))), [0.5 / least.sqrt()], 1e-9);
}
