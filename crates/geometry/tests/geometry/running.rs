//! Threads, interruption, and settings that cannot be met.

use std::ops::ControlFlow;

use pullback_geometry::{Error, Measurement, Workers, jet, measure_with};

use crate::*;

#[test]
fn given_points_reach_the_result_without_a_copy() {
    let address = |sampling: &Sampling| match sampling {
        Sampling::Points(points) => points.as_ptr(),
        Sampling::Grid(_) => panic!("the points became a grid"),
    };
    let settings = at(&[[0.5, 1.0], [1.5, 4.0]]);
    let given = address(&settings.sampling);
    let measurement = Measurement::new(None, &Manifold::torus(), settings).unwrap();
    assert_eq!(address(measurement.run(&mut Workers::default()).unwrap().sampling()), given);
}

#[test]
fn results_do_not_depend_on_the_threads() {
    for function in [Function::Tanh, Function::Relu] {
        let model = torus_layer(0, 37, function, 3.0, 1.0);
        let [one, five] = [1, 5].map(|threads| {
            let mut workers = Workers::new(Some(threads));
            let geometry = measure_with(
                Some(&model),
                &Manifold::torus(),
                &Settings::on_grid(201),
                &mut workers,
            )
            .unwrap();
            let bits: Vec<_> = geometry.layers()[1]
                .fields()
                .map(|name| field(&geometry, name).mapv(f64::to_bits))
                .collect();
            (bits, geometry.manifest())
        });
        assert!(one == five);
    }
}

#[test]
fn nothing_of_a_dropped_result_shows_in_the_next() {
    let settings = Settings { fields: vec![Field::Ricci], ..Settings::on_grid(131) };
    drop(alone(&Manifold::sphere(), &settings));
    let flat = alone(&Manifold::plane(), &settings);
    for name in [Field::Curvature, Field::MeanCurvature, Field::CurvatureError, Field::Ricci] {
        assert_close(field(&flat, name), std::iter::repeat(0.0), 0.0);
    }
}

#[test]
fn a_watcher_sees_progress_and_can_interrupt() {
    let (model, mut seen) = (torus_layer(0, 16_000, Function::Tanh, 1.0, 1.0), Vec::new());
    let mut workers = Workers::default().watched_by(|progress| {
        seen.push(progress);
        if progress.done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let outcome =
        measure_with(Some(&model), &Manifold::torus(), &Settings::on_grid(1000), &mut workers);
    drop(workers);
    assert!(matches!(outcome, Err(Error::Interrupted)));
    assert!(seen.last().is_some_and(|last| last.done < last.total));
}

#[test]
fn impossible_settings_are_refused_with_a_remedy() {
    let (model, defaults) = (torus_layer(0, 4, Function::Tanh, 1.0, 1.0), Settings::default);
    for (settings, message, help) in [
        (Settings::on_grid(60_000), "GiB of memory", "grid of at most"),
        (Settings::on_grid(usize::MAX), "past the limit", "coarser"),
        (Settings::on_grid(0), "no points", "1 or more"),
        (
            Settings { sampling: Sampling::Grid(vec![4; 3]), ..defaults() },
            "3 entries",
            "each coordinate",
        ),
        (at(&[[0.0; 3]]), "shape (1, 3)", "(points, 2)"),
        (at(&[[0.0, f64::NAN]]), "NaN", "finite"),
        (Settings { scale: Some(vec![-1.0]), ..defaults() }, "not a width", "positive"),
        (
            Settings { layers: Some(vec!["hiden".into()]), ..defaults() },
            "no layer",
            "did you mean \"hidden\"",
        ),
    ] {
        let error = measure(Some(&model), &Manifold::torus(), &settings).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
        assert!(error.help().unwrap().contains(help), "{:?}", error.help());
    }
}

#[test]
fn a_jet_has_its_axes_in_order() {
    let points = Array2::from_shape_fn((300, 2), |(point, i)| (point + 2 * i) as f64);
    let jet =
        jet(None, &patch(2, &["u^2*v", "v^3"]), points, "input", None, &mut Workers::default())
            .unwrap();
    let (u, v) = (299.0, 301.0);
    assert_eq!(jet.value.as_slice().unwrap()[598..], [u * u * v, v * v * v]);
    assert_eq!(jet.jacobian.as_slice().unwrap()[1196..], [2.0 * u * v, u * u, 0.0, 3.0 * v * v]);
    assert_eq!(
        jet.hessian.as_slice().unwrap()[2392..],
        [2.0 * v, 2.0 * u, 2.0 * u, 0.0, 0.0, 0.0, 0.0, 6.0 * v]
    );
}

#[test]
fn a_decoder_can_be_the_embedding() {
    // A linear decoder from the plane, in front of a layer, is that layer with the product as weights.
    let (decode, weights, bias) =
        (normal(1, 1.0, &[2, 5]), normal(2, 1.0, &[5, 9]), normal(3, 1.0, &[9]));
    let matrix = |tensor: &Tensor| {
        Array2::from_shape_vec((tensor.shape()[0], tensor.shape()[1]), tensor.to_vec()).unwrap()
    };
    let product = Tensor::new(
        &[2, 9],
        matrix(&decode).dot(&matrix(&weights)).into_iter().collect::<Vec<_>>(),
    )
    .unwrap();
    let decoder = layer(decode, normal(0, 0.0, &[5]), Function::Power(1.0), 1.0, 1.0);
    let decoded =
        Manifold::from_model(Manifold::plane().coordinates.clone(), &decoder, "output").unwrap();
    let [behind, direct] =
        [(weights, decoded), (product, Manifold::plane())].map(|(weights, manifold)| {
            measure(
                Some(&layer(weights, bias.clone(), Function::Tanh, 1.0, 1.0)),
                &manifold,
                &Settings::on_grid(8),
            )
            .unwrap()
        });
    assert_close(field(&behind, Field::Curvature), field(&direct, Field::Curvature), 1e-9);
}
