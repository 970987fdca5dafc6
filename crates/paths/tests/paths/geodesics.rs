//! Shortest paths against closed forms, and against a fine graph of the layer's own values.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use ndarray::{Array1, Array2, ArrayView1, array, s};
use pullback_geometry::{Coordinate, Manifold, Model, Workers};
use pullback_graph::Function;
use pullback_paths::{Along, Geodesic, Representation};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{assert_close, patch, torus_layer};

pub fn surface(manifold: &Manifold) -> Representation {
    Representation::new(None, manifold, "input", &Default::default()).unwrap()
}

pub fn hidden(model: &Model) -> Representation {
    Representation::new(Some(model), &Manifold::torus(), "hidden", &Default::default()).unwrap()
}

pub fn random_points(space: &Representation, seed: u64, count: usize) -> Array2<f64> {
    let (mut rng, coordinates) = (ChaCha8Rng::seed_from_u64(seed), &space.manifold().coordinates);
    Array2::from_shape_fn((count, coordinates.len()), |(_, i)| {
        rng.random_range(coordinates[i].low..coordinates[i].high)
    })
}

pub fn distances(space: &Representation, from: &Array2<f64>, to: &Array2<f64>) -> Array1<f64> {
    space.distances(from.view(), to.view(), &mut Workers::default()).unwrap()
}

pub fn geodesic(space: &Representation, from: &[f64], to: &[f64]) -> Geodesic {
    let [from, to] = [from, to].map(|point| ArrayView1::from(point).insert_axis(ndarray::Axis(0)));
    space.geodesics(from, to, &mut Workers::default()).unwrap().remove(0)
}

fn great_circles(from: &Array2<f64>, to: &Array2<f64>) -> Vec<f64> {
    let pairs = from.rows().into_iter().zip(to.rows());
    let cosine = |p: ArrayView1<f64>, q: ArrayView1<f64>| {
        p[0].cos() * q[0].cos() + p[0].sin() * q[0].sin() * (p[1] - q[1]).cos()
    };
    pairs.map(|(p, q)| cosine(p, q).max(-1.0).acos()).collect()
}

#[test]
fn the_flat_torus_is_crossed_at_its_seam() {
    let path = geodesic(&surface(&Manifold::torus()), &[0.2, 1.0], &[6.0, 1.0]);
    assert!(path.converged());
    assert_close([path.length()], [TAU - 5.8], 1e-7);
    assert_close(path.evenly_spaced(3), [0.2, 1.0, 3.1 - PI, 1.0, 6.0 - TAU, 1.0], 1e-6);
}

#[test]
fn a_sphere_has_great_circles() {
    let sphere = surface(&Manifold::sphere());
    let [from, to] = [1, 2].map(|seed| random_points(&sphere, seed, 200));
    assert_close(distances(&sphere, &from, &to), great_circles(&from, &to), 1e-6);
}

#[test]
fn poles_are_started_from_and_passed_over() {
    let from = array![[0.0, 0.0], [0.0, 1.0], [0.5, 0.0], [0.5, 0.0], [0.5, 0.0], [1.0, 0.0]];
    let to = array![[1.0, 2.0], [PI, 4.0], [0.7, PI], [0.7, PI - 1e-3], [0.7, 3.1], [PI - 1.0, PI]];
    let found = distances(&surface(&Manifold::sphere()), &from, &to);
    assert_close(found, great_circles(&from, &to), 1e-6);
}

#[test]
fn a_path_leans_on_the_end_of_an_interval() {
    // Around the hole of an annulus: two tangents and an arc.
    let coordinates =
        vec![Coordinate::interval("r", 1.0, 3.0), Coordinate::periodic("a", 0.0, TAU)];
    let annulus = Manifold::from_formulas(coordinates, &["r * cos(a)", "r * sin(a)"]).unwrap();
    let path = geodesic(&surface(&annulus), &[2.0, 0.0], &[2.0, 3.0]);
    assert!(path.converged() && path.points().column(0).iter().all(|&r| r >= 1.0));
    assert_close([path.length()], [2.0 * 3_f64.sqrt() + 3.0 - 2.0 * PI / 3.0], 1e-6);
}

#[test]
fn folds_and_kinks_are_not_leapt() {
    // Each of these unfolds into a plane.
    let cases = [
        (&["u^2", "v"][..], 0.49 + 0.81, 1e-6),
        (&["abs(u)", "v"], 1.6, 1e-4),
        (&["u", "abs(u)", "v"], 1.6 * 2_f64.sqrt(), 1e-4),
    ];
    for (formulas, across, tolerance) in cases {
        let path = geodesic(&surface(&patch(2, formulas)), &[-0.7, -0.5], &[0.9, 0.6]);
        assert!(path.converged(), "{formulas:?}");
        assert_close([path.length()], [f64::hypot(across, 1.1)], tolerance);
    }
}

#[test]
fn a_curve_goes_the_short_way_in_the_layer() {
    // The angle a + 0.9 sin a makes the short way in the chart the long one.
    let turn = vec![Coordinate::periodic("a", 0.0, TAU)];
    let warped = ["cos(a + 0.9 * sin(a))", "sin(a + 0.9 * sin(a))"];
    let path =
        geodesic(&surface(&Manifold::from_formulas(turn, &warped).unwrap()), &[-1.2], &[1.2]);
    assert_close([path.length()], [TAU - 2.0 * (1.2 + 0.9 * 1.2_f64.sin())], 1e-6);
    let folded = distances(&surface(&patch(1, &["u^2"])), &array![[-0.7]], &array![[0.9]]);
    assert_close(folded, [1.3], 1e-6);
}

#[test]
fn up_to_eight_coordinates() {
    for k in [3, 5, 8] {
        // Flat space in coordinates that bend its lines.
        let coordinates = (0..k).map(|i| Coordinate::interval(format!("x{i}"), -2.0, 2.0));
        let formulas: Vec<_> =
            (0..k).map(|i| format!("x{i} + 0.3 * sin(x{})", (i + 1) % k)).collect();
        let space = surface(&Manifold::from_formulas(coordinates.collect(), &formulas).unwrap());
        let [from, to] = [3, 4].map(|seed| random_points(&space, seed, 4) / 2.0);
        let chords = space.inputs(from.view()).unwrap() - space.inputs(to.view()).unwrap();
        let exact = chords.pow2().sum_axis(ndarray::Axis(1)).sqrt();
        assert_close(distances(&space, &from, &to), exact, 1e-6);
    }
}

#[test]
fn a_layer_too_wide_for_blocks_gives_the_same_paths() {
    let copies = |count: usize| {
        let circle = (0..count).map(|n| TAU * n as f64 / count as f64);
        let weights: Vec<_> = (0..3)
            .flat_map(|row| circle.clone().map(move |a| [a.cos(), a.sin(), (2.0 * a).cos()][row]))
            .collect();
        let weights = pullback_graph::Tensor::new(&[3, count], weights).unwrap();
        let bias = pullback_graph::Tensor::new(&[count], vec![0.0; count]).unwrap();
        super::layer(weights, bias, Function::Power(1.0), 1.0, (2.0 / count as f64).sqrt())
    };
    let settings =
        pullback_paths::RepresentationSettings { search_grid: Some(8), ..Default::default() };
    let sphere =
        Representation::new(Some(&copies(16_401)), &Manifold::sphere(), "hidden", &settings);
    let (from, to) = (array![[1.0, 0.3]], array![[1.4, 1.0]]);
    assert_close(distances(&sphere.unwrap(), &from, &to), great_circles(&from, &to), 1e-6);
}

#[test]
fn a_path_through_an_overflow_has_not_converged() {
    let torn = surface(&patch(2, &["u", "v", "sqrt(u^2 - 0.1)"]));
    assert!(!geodesic(&torn, &[-0.9, 0.0], &[0.9, 0.0]).converged());
    assert!(distances(&torn, &array![[-0.9, 0.0]], &array![[0.9, 0.0]])[0].is_nan());
}

#[test]
fn transport_around_an_octant_turns_by_a_right_angle() {
    let (sphere, workers) = (surface(&Manifold::sphere()), &mut Workers::default());
    // The corners of an octant that is tilted away from the poles.
    let polar = (1.0 / 3_f64.sqrt()).acos();
    let corners = [0, 1, 2, 0].map(|n| [polar, f64::from(n) * TAU / 3.0]);
    let mut vector = array![[1.0, 0.0]];
    for side in corners.windows(2) {
        let along = Along::Geodesic(&geodesic(&sphere, &side[0], &side[1]));
        vector =
            sphere.transport(ArrayView1::from(&side[0]), vector.view(), along, workers).unwrap();
    }
    assert_close([(vector[(0, 1)] * polar.sin()).atan2(vector[(0, 0)])], [FRAC_PI_2], 1e-6);

    // Once round a parallel, it turns by the area of the cap.
    let parallel = array![[1.0, 2.0], [1.0, 4.0], [1.0, 0.0]];
    let (start, south) = (array![1.0, 0.0], array![[1.0, 0.0]]);
    let turned =
        sphere.transport(start.view(), south.view(), Along::Points(parallel.view()), workers);
    let area = TAU * (1.0 - 1_f64.cos());
    assert_close(turned.unwrap(), [area.cos(), area.sin() / 1_f64.sin()], 1e-6);
}

#[test]
fn the_plane_has_straight_logs_and_exps() {
    let (plane, workers) = (surface(&Manifold::plane()), &mut Workers::default());
    let (from, to) = (array![[0.3, -0.2]], random_points(&plane, 5, 20));
    assert_close(plane.log(from.view(), to.view(), workers).unwrap(), &to - &from, 1e-9);
    let ends =
        plane.exp(from.view(), array![[0.5, 0.5], [0.0, 0.0], [2.0, 0.0]].view(), workers).unwrap();
    assert_close(ends.slice(s![..2, ..]).to_owned(), [0.8, 0.3, 0.3, -0.2], 1e-12);
    assert!(ends[(2, 0)].is_nan());
}

#[test]
fn a_geodesic_refracts_at_a_kink() {
    // Unfolded, u counts double for u > 0.
    let (creased, workers) =
        (surface(&patch(2, &["u", "v", "sqrt(3) * (u + abs(u)) / 2"])), &mut Workers::default());
    let (from, velocity) = (array![[-0.5, -0.5]], array![[1.3, 1.0]]);
    assert_close(creased.exp(from.view(), velocity.view(), workers).unwrap(), [0.4, 0.5], 1e-4);
    assert_close(
        creased.log(from.view(), array![[0.4, 0.5]].view(), workers).unwrap(),
        velocity,
        1e-4,
    );
}

#[test]
fn a_matrix_and_a_field_agree_with_single_paths() {
    let (space, workers) =
        (hidden(&torus_layer(0, 100, Function::Tanh, 1.0, 1.0)), &mut Workers::default());
    let points = random_points(&space, 6, 16);
    let matrix = space.distance_matrix(points.view(), None, workers).unwrap();
    for (i, row) in matrix.rows().into_iter().enumerate() {
        let single = distances(&space, &points.slice(s![i..=i, ..]).to_owned(), &points);
        assert!(
            row.iter().zip(single).all(|(bulk, single)| (bulk - single).abs() <= 2e-3 * single)
        );
    }
    let field =
        surface(&Manifold::torus()).distance_field(array![0.0, 0.0].view(), &[8], None, workers);
    let way = |cell: usize| PI - (PI - (cell as f64 + 0.5) * TAU / 8.0).abs();
    assert_close(field.unwrap(), (0..64).map(|n| way(n / 8).hypot(way(n % 8))), 2e-3);
}

#[test]
fn bad_points_are_refused() {
    let (plane, origin) = (surface(&Manifold::plane()), array![[0.0, 0.0], [0.0, 0.0]]);
    let message = |to: Array2<f64>| {
        plane.distances(origin.view(), to.view(), &mut Workers::default()).unwrap_err().to_string()
    };
    assert!(message(array![[0.0, 1.5]]).contains("y = 1.5 lies outside"));
    assert!(message(array![[0.0, f64::NAN]]).contains("NaN"));
    assert!(message(array![[0.0]]).contains("2 coordinates"));
    assert!(message(Array2::zeros((3, 2))).contains("cannot be paired"));
}

/// Circles, each named by a letter, and one of radius 5 that turns by a − `shear`·b.
fn sheared_torus(k: usize, shear: i32) -> Representation {
    let names = &["a", "b", "c", "d"][..k];
    let mut formulas = Vec::new();
    for function in ["cos", "sin"] {
        formulas.extend(names.iter().map(|name| format!("{function}({name})")));
        formulas.push(format!("5 * {function}(a - {shear} * b)"));
    }
    let coordinates = names.iter().map(|name| Coordinate::periodic(*name, 0.0, TAU));
    surface(&Manifold::from_formulas(coordinates.collect(), &formulas).unwrap())
}

#[test]
fn a_sheared_torus_is_wound_round_the_shortest_way() {
    for (k, shear) in [(2, 9), (3, 3), (3, 8), (4, 3)] {
        let space = sheared_torus(k, shear);
        let [from, to] = [7, 8].map(|seed| random_points(&space, seed, 10));
        let paths = space.geodesics(from.view(), to.view(), &mut Workers::default()).unwrap();
        let exact = |step: ArrayView1<f64>| {
            let turned = |i: usize| (-9..=9).map(move |n| step[i] + TAU * f64::from(n));
            let pairs = turned(0).flat_map(|a| turned(1).map(move |b| (a, b)));
            let squares =
                pairs.map(|(a, b)| a * a + b * b + 25.0 * (a - f64::from(shear) * b).powi(2));
            let rest = (2..k).map(|i| turned(i).map(|x| x * x).fold(f64::MAX, f64::min));
            (squares.fold(f64::MAX, f64::min) + rest.sum::<f64>()).sqrt()
        };
        assert_close(
            paths.iter().map(Geodesic::length),
            (to - from).rows().into_iter().map(exact),
            1e-6,
        );
        assert!(paths.iter().all(|path| path.local() == (k > 3)), "{k} coordinates");
    }
}

#[test]
fn a_path_goes_round_a_summit_in_any_number_of_coordinates() {
    // By symmetry the path lies in a plane, where the search of the chart finds it.
    let length = |k: usize| {
        let mut formulas = Vec::from_iter((0..k).map(|i| format!("x{i}")));
        let coordinates =
            formulas.iter().map(|name| Coordinate::interval(name, -1.0, 1.0)).collect();
        formulas.push(format!("5 * exp(-20 * ({}^2))", formulas.join("^2 + ")));
        let space = surface(&Manifold::from_formulas(coordinates, &formulas).unwrap());
        let [from, to] = [0.9, -0.9].map(|x| [&[x][..], &vec![0.0; k - 1]].concat());
        let path = geodesic(&space, &from, &to);
        assert!(path.converged() && path.local() == (k > 3), "{k} coordinates: {path}");
        path.length()
    };
    assert_close([length(2)], [2.043], 1e-3);
    assert_close([3, 4, 8].map(length), [length(2); 3], 1e-5);
}

#[test]
fn a_sharp_kink_is_unfolded_in_three_coordinates() {
    // Unfolded, the sheet is flat, with s = 0.6u + 0.8w stretched by √101.
    let space = surface(&patch(3, &["u", "v", "w", "10 * abs(0.6 * u + 0.8 * w)"]));
    let [from, to] = [9, 10].map(|seed| random_points(&space, seed, 20));
    let steps = &to - &from;
    let across = steps.dot(&array![6.0, 0.0, 8.0]);
    let exact = (steps.pow2().sum_axis(ndarray::Axis(1)) + across.pow2()).sqrt();
    assert_close(distances(&space, &from, &to), exact, 1e-4);
}

#[test]
fn a_wall_that_the_search_cannot_see_makes_a_path_local() {
    // The way round the wall's end is far shorter, but the wall lies between two samples.
    let wall = surface(&patch(2, &["u", "v", "3 * exp(-(400 * u)^2) * sigmoid(-50 * (v - 0.8))"]));
    let settings =
        pullback_paths::RepresentationSettings { search_grid: Some(16), ..Default::default() };
    let coarse = Representation::new(None, wall.manifold(), "input", &settings).unwrap();
    let path = geodesic(&coarse, &[-0.5, 0.0], &[0.5, 0.0]);
    assert!(path.length() > 6.0 && path.local(), "{path}");
}

#[test]
fn behind_relu_exp_undoes_every_log_that_is_given() {
    let (space, workers) =
        (hidden(&torus_layer(3, 8, Function::Relu, 1.0, 1.0)), &mut Workers::default());
    let [from, to] = [11, 12].map(|seed| random_points(&space, seed, 16));
    let logs = space.log(from.view(), to.view(), workers).unwrap();
    let given = Vec::from_iter((0..16).filter(|&n| logs[(n, 0)].is_finite()));
    assert!((8..16).contains(&given.len()), "{logs}");
    let [from, to, logs] = [from, to, logs].map(|rows| rows.select(ndarray::Axis(0), &given));
    let misses = space.exp(from.view(), logs.view(), workers).unwrap() - to;
    assert_close(misses.mapv(|x| (x + PI).rem_euclid(TAU) - PI), [0.0; 32], 1e-3);
}
