//! Manifolds whose geometry is in the textbooks.

use std::f64::consts::{FRAC_1_SQRT_2, PI, TAU};
use std::iter::repeat;

use ndarray::{Array1, Array2, Axis};
use pullback_geometry::Field::*;
use pullback_geometry::Status;

use crate::*;

fn coordinate(geometry: &Geometry, n: usize) -> ArrayD<f64> {
    let points = geometry.points();
    points.index_axis(Axis(points.ndim() - 1), n).to_owned()
}

#[test]
fn unit_sphere() {
    let fields = vec![Christoffel, Ricci, Riemann];
    let geometry = alone(&Manifold::sphere(), &Settings { fields, ..Settings::on_grid(128) });
    let polar = coordinate(&geometry, 0);
    assert_close(
        polar.iter().step_by(128).copied(),
        (0..128).map(|i| (i as f64 + 0.5) * PI / 128.0),
        1e-15,
    );
    let metric = || polar.iter().flat_map(|polar| [1.0, 0.0, 0.0, polar.sin().powi(2)]);
    assert_close(field(&geometry, Metric), metric(), 1e-15);
    assert_close(
        field(&geometry, Trace),
        polar.iter().map(|polar| 1.0 + polar.sin().powi(2)),
        1e-15,
    );
    assert_close(field(&geometry, VolumeElement), polar.sin(), 1e-15);
    assert_close(
        field(&geometry, Stretches),
        polar.iter().flat_map(|polar| [1.0, polar.sin()]),
        1e-15,
    );
    assert_close(field(&geometry, Curvature), repeat(1.0), 1e-11);
    assert_close(field(&geometry, ScalarCurvature), repeat(2.0), 1e-11);
    assert_close(field(&geometry, MeanCurvature), repeat(1.0), 1e-11);
    assert_close(field(&geometry, Ricci), metric(), 1e-11);
    let christoffel =
        |t: &f64| [0.0, 0.0, 0.0, -t.sin() * t.cos(), 0.0, 1.0 / t.tan(), 1.0 / t.tan(), 0.0];
    assert_close(field(&geometry, Christoffel), polar.iter().flat_map(christoffel), 1e-12);
    let signs = [0, 0, 0, 0, 0, 1, -1, 0, 0, -1, 1, 0, 0, 0, 0, 0];
    let riemann =
        polar.iter().flat_map(|polar| signs.map(|sign| f64::from(sign) * polar.sin().powi(2)));
    assert_close(field(&geometry, Riemann), riemann, 1e-14);

    let summary = geometry.summary(&geometry.layers()[0]);
    assert_close([summary.area.unwrap(), summary.total_curvature.unwrap()], repeat(4.0 * PI), 1e-4);
    assert!(summary.gauss_bonnet_residual.unwrap().abs() < 1e-3);
    assert_eq!((summary.marked, summary.resolved), (0.0, Some(true)));
}

#[test]
fn the_poles_are_singular_and_keep_their_metric() {
    let geometry = alone(&Manifold::sphere(), &at(&[[0.0, 0.3], [PI, 0.3]]));
    assert_close(field(&geometry, Metric), [1.0, 0.0, 0.0, 0.0].repeat(2), 1e-15);
    assert!(field(&geometry, Curvature).iter().all(|k| k.is_nan()));
    assert_eq!(status(&geometry), [Status::Singular as u8; 2]);
}

#[test]
fn flat_torus() {
    let geometry = alone(&Manifold::torus(), &Settings::on_grid(33));
    assert_close(field(&geometry, Metric), [1.0, 0.0, 0.0, 1.0].into_iter().cycle(), 1e-15);
    assert_close(field(&geometry, Curvature), repeat(0.0), 1e-15);
    assert_close(field(&geometry, MeanCurvature), repeat(FRAC_1_SQRT_2), 1e-15);
}

#[test]
fn ring_torus() {
    let coordinates = ["u", "v"].map(|name| Coordinate::periodic(name, 0.0, TAU)).into();
    let formulas = ["(3 + 0.5*cos(v))*cos(u)", "(3 + 0.5*cos(v))*sin(u)", "0.5*sin(v)"];
    let settings = Settings { sampling: Sampling::Grid(vec![17, 50]), ..Settings::default() };
    let geometry = alone(&Manifold::from_formulas(coordinates, &formulas).unwrap(), &settings);
    assert_eq!(field(&geometry, Curvature).shape(), [17, 50]);
    let exact = coordinate(&geometry, 1).mapv(|v| v.cos() / (0.5 * (3.0 + 0.5 * v.cos())));
    assert_close(field(&geometry, Curvature), exact, 1e-13);
}

#[test]
fn saddle_and_catenoid() {
    let saddle = alone(&patch(2, &["u", "v", "u*v"]), &at(&[[0.0, 0.0]]));
    assert_close(field(&saddle, Curvature), [-1.0], 1e-15);
    let catenoid =
        alone(&patch(2, &["cosh(v)*cos(u)", "cosh(v)*sin(u)", "v"]), &Settings::on_grid(9));
    assert_close(
        field(&catenoid, Curvature),
        coordinate(&catenoid, 1).mapv(|v| -v.cosh().powi(-4)),
        1e-14,
    );
    assert_close(field(&catenoid, MeanCurvature), repeat(0.0), 1e-14);
}

#[test]
fn sheared_plane_is_flat() {
    let geometry = alone(&patch(2, &["u", "exp(u)*v", "0"]), &Settings::on_grid(20));
    assert_close(field(&geometry, Curvature), repeat(0.0), 1e-15);
}

#[test]
fn circle_of_radius_two() {
    let geometry = alone(&patch(1, &["2*cos(u^3 + u)", "2*sin(u^3 + u)"]), &Settings::on_grid(21));
    assert_close(
        field(&geometry, Stretches),
        coordinate(&geometry, 0).mapv(|u| 6.0 * u * u + 2.0),
        1e-14,
    );
    assert_close(field(&geometry, MeanCurvature), repeat(0.5), 1e-13);
    assert_close(field(&geometry, ScalarCurvature), repeat(0.0), 0.0);
}

/// The unit k-sphere in coordinates that are oblique everywhere.
fn oblique_sphere(k: usize) -> Manifold {
    let xs: Vec<_> = (0..k).map(|i| format!("(t{i} + 0.4*t{}^2 + 0.3*t0)", (i + 1) % k)).collect();
    let squares: Vec<_> = xs.iter().map(|x| format!("{x}^2")).collect();
    let formulas = xs
        .iter()
        .map(String::as_str)
        .chain(["1"])
        .map(|x| format!("{x} / sqrt(1 + {})", squares.join("+")));
    let coordinates = (0..k).map(|i| Coordinate::interval(format!("t{i}"), -0.5, 0.5));
    Manifold::from_formulas(coordinates.collect(), &formulas.collect::<Vec<_>>()).unwrap()
}

#[test]
fn spheres_of_three_to_eight_dimensions() {
    for k in 3..=8 {
        let geometry =
            alone(&oblique_sphere(k), &Settings { fields: vec![Ricci], ..Settings::on_grid(2) });
        assert_close(field(&geometry, ScalarCurvature), repeat((k * (k - 1)) as f64), 1e-12);
        assert_close(field(&geometry, MeanCurvature), repeat(1.0), 1e-12);
        assert_close(field(&geometry, Ricci), field(&geometry, Metric) * (k - 1) as f64, 1e-12);
    }
}

#[test]
fn a_sphere_times_a_line_has_a_third_of_its_planes_curved() {
    let formulas = ["cos(u+w)*cos(v)", "cos(u+w)*sin(v)", "sin(u+w)", "w + v/2"];
    let geometry = alone(&patch(3, &formulas), &at(&[[0.1, 0.2, 0.3], [-0.7, 0.9, 0.2]]));
    assert_close(field(&geometry, Curvature), repeat(1.0 / 3.0), 1e-13);
}

#[test]
fn stretches_of_sixty_four_coordinates_over_eight_decades() {
    // J = diag(σ)·H for a reflection H, whose singular values are σ.
    let sigma: Vec<_> = (0..64).map(|n| 10_f64.powf(-(n as f64) / 8.0)).collect();
    let corner = |i| {
        Array1::from_shape_fn(64, |n| {
            if i == 0 { 0.0 } else { sigma[n] * (f64::from(n + 1 == i) - 1.0 / 32.0) }
        })
    };
    let corners: Vec<_> = (0..=64).map(|i| corner(i).into_dyn()).collect();
    let span =
        Manifold::span(&corners.iter().map(|corner| corner.view()).collect::<Vec<_>>()).unwrap();
    let sampling = Sampling::Points(Array2::zeros((3, 64)));
    let geometry = alone(&span, &Settings { sampling, curvature: false, ..Settings::default() });
    let ratios = field(&geometry, Stretches)
        .into_iter()
        .zip(sigma.iter().cycle())
        .map(|(ours, exact)| ours / exact);
    assert_close(ratios, repeat(1.0), 1e-8);
}

#[test]
fn one_unit_has_rank_one() {
    let geometry = on_torus(&torus_layer(1, 1, Function::Tanh, 1.0, 1.0), &Settings::on_grid(16));
    assert_eq!(status(&geometry), [Status::Singular as u8; 256]);
    assert!(field(&geometry, Curvature).iter().all(|k| k.is_nan()));
    assert!(field(&geometry, Trace).iter().all(|&trace| trace > 0.0));
    assert_close(field(&geometry, VolumeElement), repeat(0.0), 0.0);
}

#[test]
fn erf_layer() {
    let weights = Tensor::new(&[2, 3], vec![1.0, 0.0, 1.0, 0.0, 1.0, 1.0]).unwrap();
    let bias = Tensor::new(&[3], vec![0.0, 0.5, -0.25]).unwrap();
    let model = layer(weights, bias, Function::Erf, FRAC_1_SQRT_2, 3_f64.sqrt().recip());
    let geometry = measure(Some(&model), &Manifold::plane(), &at(&[[0.3, -0.7]])).unwrap();
    assert_close(field(&geometry, VolumeElement).pow2(), [0.0948726105667637], 1e-15);
    assert_close(field(&geometry, ScalarCurvature), [0.00611008428949], 1e-14);
}

#[test]
fn overflow_is_marked() {
    let geometry = alone(
        &patch(2, &["u", "v", "exp(900*u) + log(v)"]),
        &at(&[[0.9, 0.5], [-0.1, -0.5], [-0.1, 0.5]]),
    );
    assert_eq!(status(&geometry), [Status::Overflow as u8, Status::Overflow as u8, 0]);
}

#[test]
fn a_squeeze_past_the_digits_is_marked() {
    let squeezed = |by: &str| {
        let (x, y) = ("(u + v)", format!("(u + v + {by}*(u - v))"));
        let formulas =
            [format!("cos({x})*cos({y})"), format!("cos({x})*sin({y})"), format!("sin({x})")];
        alone(&patch(2, &formulas.each_ref().map(String::as_str)), &at(&[[0.2, 0.3]]))
    };
    assert_close(field(&squeezed("1e-4"), Curvature), [1.0], 1e-6);
    assert_eq!(status(&squeezed("1e-12")), [Status::Rounding as u8]);
    assert_eq!(status(&squeezed("1e-17")), [Status::Singular as u8]);
}
