//! Curvature at a scale, and the detection of grids that are too coarse.

use std::f64::consts::TAU;
use std::iter::repeat;

use pullback_geometry::Field::{Curvature, VolumeElement};
use pullback_geometry::Status;

use crate::*;

fn at_scale(grid: usize, scale: f64) -> Settings {
    Settings { scale: Some(vec![scale]), ..Settings::on_grid(grid) }
}

/// ∫K dA / ∫dA under a Gaussian on the torus, at every `step`-th cell, by plain summation.
fn window_average(geometry: &Geometry, scale: f64, step: usize) -> Array2<f64> {
    let area: Array2<f64> = field(geometry, VolumeElement).into_dimensionality().unwrap();
    let (n, curvature) = (
        area.nrows(),
        &area * &field(geometry, Curvature).into_dimensionality::<ndarray::Ix2>().unwrap(),
    );
    let window = Array2::from_shape_fn((n / step, n), |(centre, cell)| {
        let apart = (centre * step + step / 2).abs_diff(cell);
        (-0.5 * (apart.min(n - apart) as f64 * TAU / n as f64 / scale).powi(2)).exp()
    });
    window.dot(&curvature).dot(&window.t()) / window.dot(&area).dot(&window.t())
}

/// Over the points that are not marked, which must be nearly all.
fn relative_error(ours: ArrayD<f64>, exact: &Array2<f64>) -> f64 {
    let pairs: Vec<_> = ours.iter().zip(exact).filter(|(ours, _)| !ours.is_nan()).collect();
    assert!(pairs.len() as f64 > 0.95 * exact.len() as f64);
    let squares = pairs.iter().map(|&(ours, exact)| [(ours - exact).powi(2), exact.powi(2)]);
    let [error, size] = squares.fold([0.0; 2], |sum, next| [sum[0] + next[0], sum[1] + next[1]]);
    (error / size).sqrt()
}

#[test]
fn relu_at_a_scale_matches_a_sharp_softplus() {
    for seed in 0..4 {
        let sharp = on_torus(
            &torus_layer(seed, 64, Function::Softplus, 60.0, 1.0 / 60.0),
            &Settings::on_grid(384),
        );
        let (exact, relu) =
            (window_average(&sharp, 0.3, 3), torus_layer(seed, 64, Function::Relu, 1.0, 1.0));
        let averaged = on_torus(&relu, &at_scale(128, 0.3));
        assert!(averaged.layers()[1].resolution().unwrap().is_resolved());
        let error = relative_error(field(&averaged, Curvature), &exact);
        assert!(error < 0.1, "seed {seed}: {error}");
        let without_kinks = window_average(&on_torus(&relu, &at_scale(128, 0.0)), 0.3, 1);
        assert!(relative_error(without_kinks.into_dyn(), &exact) > 0.25);
    }
}

#[test]
fn a_smooth_layer_can_be_given_a_scale() {
    let model = torus_layer(0, 64, Function::Tanh, 1.0, 1.0);
    let exact = window_average(&on_torus(&model, &Settings::on_grid(96)), 0.4, 1);
    let averaged = on_torus(&model, &at_scale(96, 0.4));
    assert!(relative_error(field(&averaged, Curvature), &exact) < 1e-4);
    let summary = averaged.summary(&averaged.layers()[1]);
    assert_eq!(summary.gauss_bonnet_residual, None);
    assert_close(summary.total_curvature, [0.0], 1e-9);
}

/// ReLU of the sphere's points, with these added.
fn rectified_sphere(bias: [f64; 3], settings: &Settings) -> Geometry {
    let identity =
        Tensor::new(&[3, 3], Array2::<f64>::eye(3).into_iter().collect::<Vec<_>>()).unwrap();
    let model =
        layer(identity, Tensor::new(&[3], bias.to_vec()).unwrap(), Function::Relu, 1.0, 1.0);
    measure(Some(&model), &Manifold::sphere(), settings).unwrap()
}

#[test]
fn a_relu_that_never_switches_is_no_kink() {
    let geometry = rectified_sphere([2.0; 3], &Settings::on_grid(32));
    assert!(!geometry.layers()[1].is_kinked() && geometry.layers()[1].scale().is_none());
    assert_close(field(&geometry, Curvature), repeat(1.0), 1e-12);
}

#[test]
fn a_relu_that_switches_on_a_tiny_patch_is_one() {
    let geometry = rectified_sphere([0.999, 2.0, 2.0], &Settings::on_grid(128));
    assert_close(
        geometry.layers()[1].scale().unwrap().to_vec(),
        [3.0 * TAU / 128.0, 6.0 * TAU / 128.0],
        1e-15,
    );
    // Far from that patch the windows leave the sphere round, up to its poles.
    let far = field(&geometry, Curvature).into_iter().step_by(128);
    assert_close(far, repeat(1.0), 0.01);
    let points = at(&[[1.0, 1.0], [TAU / 4.0, TAU / 2.0]]);
    assert_eq!(status(&rectified_sphere([0.999, 2.0, 2.0], &points))[0], Status::Kinked as u8);
}

#[test]
fn the_ends_of_an_interval_add_no_curvature() {
    let geometry = alone(&patch(2, &["u + relu(u)/1e9", "exp(u)*v"]), &Settings::on_grid(64));
    assert!(geometry.layers()[0].scale().is_some());
    assert_close(field(&geometry, Curvature), repeat(0.0), 0.002);
}

#[test]
fn a_pyramid_holds_its_angle_defect() {
    // Four faces meet at the tip of z = (|u| + |v|)/2, each with the angle acos(1/5).
    let geometry = alone(&patch(2, &["u", "v", "(abs(u) + abs(v))/2"]), &Settings::on_grid(128));
    let total = geometry.summary(&geometry.layers()[0]).total_curvature.unwrap();
    assert_close([total], [TAU - 4.0 * 0.2_f64.acos()], 0.01);
}

#[test]
fn kinks_are_marked_where_they_cannot_be_averaged() {
    let (model, points) = (torus_layer(0, 16, Function::Relu, 1.0, 1.0), at(&[[1.0, 2.0]]));
    let geometry = on_torus(&model, &points);
    assert_eq!(status(&geometry), [Status::Kinked as u8]);
    assert!(field(&geometry, Curvature).iter().all(|k| k.is_nan()));
    assert_eq!(
        status(&on_torus(&model, &Settings { scale: Some(vec![0.0]), ..points.clone() })),
        [0]
    );
    assert_eq!(status(&on_torus(&torus_layer(0, 16, Function::Elu(1.0), 1.0, 1.0), &points)), [0]);
    let refused =
        measure(Some(&model), &Manifold::torus(), &Settings { scale: Some(vec![0.3]), ..points });
    assert!(refused.unwrap_err().to_string().contains("a grid"));
}

#[test]
fn windows_over_a_dead_region_are_marked() {
    let geometry = alone(&patch(2, &["relu(u)", "v", "relu(u)*v"]), &Settings::on_grid(64));
    let rows: Vec<_> = status(&geometry).into_iter().step_by(64).collect();
    assert_eq!(rows[..40], [Status::Singular as u8; 40]);
    assert_eq!(rows[52..], [0; 12]);
}

#[test]
fn a_flat_layer_that_saturates_is_marked_and_not_curved() {
    // Two units make a flat surface, however the grid's cells differ.
    let formulas =
        ["sigmoid(30*(u + v^2)) + relu(u)/1e30", "sigmoid(3*(v - u^2)) + sigmoid(30*(u + v^2))"];
    let geometry = alone(&patch(2, &formulas), &Settings::on_grid(32));
    assert!(geometry.layers()[0].share(Status::Unresolved) > 0.2);
    assert_eq!(geometry.layers()[0].share(Status::Ok), 0.0);
}

#[test]
fn a_coarse_grid_is_detected_and_its_advice_leads_to_a_fine_one() {
    for curvature in [true, false] {
        let wavy = patch(2, &["u", "v", "sin(40*u)/10"]);
        let mut grid = vec![32, 24];
        let advice = |grid: &[usize]| {
            let settings = Settings {
                sampling: Sampling::Grid(grid.to_vec()),
                curvature,
                ..Settings::default()
            };
            alone(&wavy, &settings).layers()[0].resolution().unwrap().try_grid.clone()
        };
        assert!(advice(&grid).is_some());
        for _ in 0..3 {
            grid = advice(&grid).unwrap_or(grid);
        }
        assert_eq!((advice(&grid), grid[1]), (None, 24));
        assert!(grid[0] <= 2048);
    }
}

#[test]
fn a_single_cell_resolves_only_a_coordinate_along_which_nothing_changes() {
    let advice = |grid: [usize; 2], curvature| {
        let sampling = Sampling::Grid(grid.into());
        let settings = Settings { sampling, curvature, ..Settings::default() };
        let geometry = alone(&patch(2, &["exp(2*u)", "v", "u"]), &settings);
        geometry.layers()[0].resolution().unwrap().try_grid.clone()
    };
    assert!(advice([1, 64], true).is_some_and(|finer| finer[0] > 1 && finer[1] == 64));
    assert!(advice([1, 64], false).is_some_and(|finer| finer[0] > 1));
    assert_eq!([advice([64, 1], true), advice([64, 1], false)], [None, None]);
}

#[test]
fn ripples_with_the_period_of_the_grid_are_seen() {
    // Every cell's centre is on a crest, or else on a slope.
    for (ripple, curvature) in [("cos", true), ("cos", false), ("sin", false)] {
        let rippled = patch(2, &["u", "v", &format!("{ripple}(32*pi*u)/50")]);
        let geometry = alone(&rippled, &Settings { curvature, ..Settings::on_grid(32) });
        assert_eq!(geometry.summary(&geometry.layers()[0]).resolved, Some(false), "{ripple}");
    }
}

#[test]
fn a_fold_is_unresolved_although_its_metric_is_smooth() {
    let folded = patch(2, &["u^2", "v + u^2*v", "0.002*u + u^2*v^2"]);
    let geometry = alone(&folded, &Settings::on_grid(64));
    assert_eq!(geometry.summary(&geometry.layers()[0]).resolved, Some(false));
}

#[test]
fn a_window_of_too_few_cells_is_reported() {
    let model = torus_layer(0, 64, Function::Relu, 1.0, 1.0);
    let resolution =
        |scale| on_torus(&model, &at_scale(128, scale)).layers()[1].resolution().cloned();
    let wider = resolution(0.1).unwrap().try_scale.unwrap()[0];
    assert!(wider > 0.1 && resolution(wider).unwrap().is_resolved());
}
