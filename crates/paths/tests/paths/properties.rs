//! What holds for the geodesics of any layer.

use std::f64::consts::{PI, TAU};

use ndarray::{Array2, ArrayView1, array};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pullback_geometry::{Field, Model, Workers};
use pullback_graph::Function;
use pullback_paths::Along;

use super::geodesics::{distances, geodesic, hidden};
use super::{assert_close, at, field, on_torus, torus_layer};

fn point() -> impl Strategy<Value = [f64; 2]> {
    [0.0..TAU, 0.0..TAU]
}

/// Smooth layers, from wide and gentle to narrow and saturated.
fn smooth_layer() -> impl Strategy<Value = Model> {
    (0..1000_u64, 6..60_usize, 0.3..2.0)
        .prop_map(|(seed, units, gain)| torus_layer(seed, units, Function::Tanh, gain, 1.0))
}

fn any_layer() -> impl Strategy<Value = Model> {
    let kinked = (0..1000_u64).prop_map(|seed| torus_layer(seed, 32, Function::Relu, 1.0, 1.0));
    prop_oneof![smooth_layer(), kinked]
}

fn inner(model: &Model, point: [f64; 2], u: ArrayView1<f64>, v: ArrayView1<f64>) -> f64 {
    let metric = field(&on_torus(model, &at(&[point])), Field::Metric);
    u.dot(&metric.into_shape_with_order((2, 2)).unwrap().dot(&v))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

    #[test]
    fn distances_are_symmetric_and_obey_the_triangle_inequality(
        model in any_layer(), a in point(), b in point(), c in point(),
    ) {
        let space = hidden(&model);
        let (from, to) = (Array2::from(vec![a, b, c]), Array2::from(vec![b, c, a]));
        let sides = distances(&space, &from, &to);
        assert_close(distances(&space, &to, &from), sides.clone(), 2.0 * space.tolerance());
        prop_assert!(sides.iter().all(|side| 2.0 * side <= sides.sum() * (1.0 + space.tolerance())));
    }

    #[test]
    fn no_detour_is_shorter(model in any_layer(), a in point(), b in point(), seed in 0..1000_u64) {
        let space = hidden(&model);
        let stops = super::geodesics::random_points(&space, seed, 12);
        let detours = distances(&space, &array![a], &stops) + distances(&space, &array![b], &stops);
        let direct = geodesic(&space, &a, &b).length() * (1.0 - 2.0 * space.tolerance());
        prop_assert!(detours.iter().all(|&detour| detour >= direct));
    }

    #[test]
    fn exp_undoes_log(model in smooth_layer(), a in point(), b in point()) {
        let (space, workers) = (hidden(&model), &mut Workers::default());
        let velocity = space.log(array![a].view(), array![b].view(), workers).unwrap();
        let miss = space.exp(array![a].view(), velocity.view(), workers).unwrap() - ndarray::arr2(&[b]);
        assert_close(miss.mapv(|x| (x + PI).rem_euclid(TAU) - PI), [0.0; 2], 1e-6);
        let speed = inner(&model, a, velocity.row(0), velocity.row(0)).sqrt();
        assert_close([speed], [geodesic(&space, &a, &b).length()], 1e-6);
    }

    #[test]
    fn transport_keeps_lengths_and_angles_and_the_heading(model in smooth_layer(), a in point(), b in point()) {
        let (space, workers) = (hidden(&model), &mut Workers::default());
        let headings = space.log(array![a, b].view(), array![b, a].view(), workers).unwrap();
        let before = array![[headings[(0, 0)], headings[(0, 1)]], [0.3, -1.0]];
        let along = Along::Geodesic(&geodesic(&space, &a, &b));
        let after = space.transport(ArrayView1::from(&a), before.view(), along, workers).unwrap();
        let gram = |at, v: &Array2<f64>| [(0, 0), (0, 1), (1, 1)].map(|(i, j)| inner(&model, at, v.row(i), v.row(j)));
        assert_close(gram(b, &after), gram(a, &before), 1e-6);
        assert_close(after.row(0).to_owned(), -&headings.row(1), 1e-3);
    }
}
