//! Paths in more coordinates than Newton's method takes, and the lengths of straight steps.

use std::f64::consts::{FRAC_PI_2, TAU};

use ndarray::{Array2, ArrayView1, Axis, array, stack};
use pullback_geometry::{Coordinate, Manifold, Model, Workers};
use pullback_graph::{Function, Graph};
use pullback_paths::{Geodesic, Representation, RepresentationSettings};

use super::geodesics::{distances, geodesic, random_points, surface};
use super::{assert_close, layer, normal, patch};

fn cube(k: usize, low: f64, high: f64) -> Vec<Coordinate> {
    (0..k).map(|i| Coordinate::interval(format!("x{i}"), low, high)).collect()
}

fn each(k: usize, formula: impl Fn(String) -> String) -> Vec<String> {
    (0..k).map(|i| formula(format!("x{i}"))).collect()
}

fn of_formulas(coordinates: Vec<Coordinate>, formulas: &[String]) -> Representation {
    surface(&Manifold::from_formulas(coordinates, formulas).unwrap())
}

fn over_cube(model: &Model, k: usize, tolerance: Option<f64>) -> Representation {
    let manifold = Manifold::of_coordinates(cube(k, -3.0, 3.0)).unwrap();
    let settings = RepresentationSettings { tolerance, ..Default::default() };
    Representation::new(Some(model), &manifold, "hidden", &settings).unwrap()
}

fn length(space: &Representation, points: &Array2<f64>) -> f64 {
    space.length(points.view(), &mut Workers::default()).unwrap()
}

fn geodesics(space: &Representation, from: &Array2<f64>, to: &Array2<f64>) -> Vec<Geodesic> {
    space.geodesics(from.view(), to.view(), &mut Workers::default()).unwrap()
}

#[test]
fn a_sphere_in_twenty_coordinates_has_its_great_circles() {
    let square = format!("({})", each(20, |x| format!("{x}^2")).join(" + "));
    let mut stereographic = each(20, |x| format!("2 * {x} / (1 + {square})"));
    stereographic.push(format!("(1 - {square}) / (1 + {square})"));
    let sines = |n: usize| each(n, |x| format!("sin({x}) * ")).concat();
    let mut angles = Vec::from_iter((0..20).map(|n| format!("{}cos(x{n})", sines(n))));
    angles.push(sines(20) + "1");

    for (formulas, middle, reach) in [(stereographic, 0.0, 1.5), (angles, FRAC_PI_2, 1.5)] {
        let space = of_formulas(cube(20, middle - reach, middle + reach), &formulas);
        let [from, to] =
            [1, 2].map(|seed| (random_points(&space, seed, 6) - middle) / 4.0 + middle);
        let [p, q] = [&from, &to].map(|points| space.inputs(points.view()).unwrap());
        let exact = (p * q).sum_axis(Axis(1)).mapv(f64::acos);
        for (path, exact) in geodesics(&space, &from, &to).iter().zip(exact) {
            assert!(path.converged() && path.local(), "{path}");
            assert_close([path.length() / exact], [1.0], 1e-4);
        }
    }
}

#[test]
fn a_path_leaves_a_summit_and_is_as_long_as_in_the_plane() {
    let length = |k: usize| {
        let mut formulas = each(k, |x| x);
        formulas.push(format!("5 * exp(-20 * ({}^2))", formulas.join("^2 + ")));
        let [from, to] = [0.9, -0.9].map(|x| [&[x][..], &vec![0.0; k - 1]].concat());
        let path = geodesic(&of_formulas(cube(k, -1.0, 1.0), &formulas), &from, &to);
        assert!(path.converged(), "{k} coordinates: {path}");
        path.length()
    };
    assert_close([length(9), length(40)], [length(2); 2], 1e-4);
}

#[test]
fn a_path_runs_along_the_end_of_an_interval_and_across_a_seam() {
    // The plane outside the unit disc, times a flat space.
    let mut coordinates = cube(10, -1.0, 1.0);
    coordinates.extend([Coordinate::interval("r", 1.0, 3.0), Coordinate::periodic("a", 0.0, TAU)]);
    let formulas = [each(10, |x| x), vec!["r * cos(a)".into(), "r * sin(a)".into()]].concat();
    let ends =
        [(0.1, 5.0), (0.4, 8.0 - TAU)].map(|(x, angle)| [&[x; 10][..], &[2.0, angle]].concat());
    let path = geodesic(&of_formulas(coordinates, &formulas), &ends[0], &ends[1]);
    let round_the_disc = 2.0 * 3_f64.sqrt() + 3.0 - TAU / 3.0;
    assert_close([path.length()], [(round_the_disc.powi(2) + 0.9).sqrt()], 1e-4);
    assert!(path.converged() && path.points().column(10).iter().all(|&r| r >= 1.0), "{path}");
}

#[test]
fn a_path_is_as_long_as_its_points_and_no_longer_than_the_straight_line() {
    let functions = [Function::Tanh, Function::Relu, Function::LeakyRelu(1.0)];
    for (k, function) in [5, 16, 100].into_iter().flat_map(|k| functions.map(|f| (k, f))) {
        let weights = normal(1, (k as f64).powf(-0.5), &[k, 4 * k]);
        let model = layer(weights, normal(2, 0.5, &[4 * k]), function, 1.0, 1.0);
        let space = over_cube(&model, k, (function == Function::Relu).then_some(2e-3));
        let [from, to] = [3, 4].map(|seed| random_points(&space, seed, 2) / 2.0);
        for (n, path) in geodesics(&space, &from, &to).iter().enumerate() {
            let straight = length(&space, &stack![Axis(0), from.row(n), to.row(n)]);
            assert!(path.converged() && path.length() <= straight, "{k} {function:?}: {path}");
            let own = length(&space, &path.points().to_owned());
            assert_close([own / path.length()], [1.0], space.tolerance().max(1e-4));
            let ends = path.evenly_spaced(2);
            assert_close(ends, from.row(n).iter().chain(to.row(n)).copied(), 1e-14);
        }
    }
}

#[test]
fn coordinates_that_the_layer_ignores_do_not_change_a_distance() {
    for function in [Function::Tanh, Function::Relu] {
        let (weights, bias) = (normal(5, 0.6, &[3, 40]), normal(6, 0.5, &[40]));
        let mut graph = Graph::new(&[1]).unwrap();
        let parts =
            [weights.clone(), normal(0, 0.0, &[509, 40])].map(|x| graph.constant(x).unwrap());
        let padded = graph.concat(&parts, 0).and_then(|x| graph.constant_value(x)).unwrap();
        let few = over_cube(&layer(weights, bias.clone(), function, 1.0, 1.0), 3, None);
        let many = over_cube(&layer(padded, bias, function, 1.0, 1.0), 512, None);
        let [from, to] = [7, 8].map(|seed| random_points(&many, seed, 2) / 2.0);
        let [p, q] = [&from, &to].map(|points| points.select(Axis(1), &[0, 1, 2]));
        assert_close(distances(&many, &from, &to) / distances(&few, &p, &q), [1.0; 2], 2e-4);
    }
}

#[test]
fn straight_steps_have_their_closed_lengths() {
    let parabola = surface(&patch(1, &["u", "u^2"]));
    let exact = 5_f64.sqrt() + 2_f64.asinh() / 2.0;
    assert_close([length(&parabola, &array![[-1.0], [1.0], [0.0]])], [1.5 * exact], 1e-6);
    let rough =
        [("abs(u - 0.001)", 2.0), ("tanh(3000 * (u - 0.01))", 2.0), ("sqrt(u + 1)", 2_f64.sqrt())];
    for (formula, exact) in rough {
        assert_close(
            [length(&surface(&patch(1, &[formula])), &array![[-1.0], [1.0]])],
            [exact],
            1e-4,
        );
    }
    let torus = surface(&Manifold::torus());
    assert_close([length(&torus, &array![[0.2, 1.0], [6.0, 1.0]])], [TAU - 5.8], 1e-9);
    assert!(torus.length(array![[0.2, 1.0]].view(), &mut Workers::default()).is_err());
}

#[test]
fn what_needs_second_derivatives_is_refused_in_many_coordinates() {
    let space = of_formulas(cube(9, -1.0, 1.0), &each(9, |x| x));
    let (origin, workers) = (Array2::zeros((1, 9)), &mut Workers::default());
    let refusal = space.exp(origin.view(), origin.view(), workers).unwrap_err();
    assert!(refusal.to_string().contains("up to 8 coordinates"), "{refusal}");
    let corner = ArrayView1::from(&[1.0; 9]);
    let points = stack![Axis(0), origin.row(0), corner, corner];
    let matrix = space.distance_matrix(points.view(), None, workers).unwrap();
    assert_close(matrix, [0.0, 3.0, 3.0, 3.0, 0.0, 0.0, 3.0, 0.0, 0.0], 1e-9);
}
