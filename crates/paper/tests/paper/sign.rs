//! The sign of K, from distances alone: six triangles around a point leave a gap where the
//! curvature is positive, and overlap where it is negative. No derivative is taken.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use ndarray::{Array1, array};
use pullback::{Field, Manifold, Recipe, Sampling, Settings, Task, Workers, measure, train};

/// The angle defect of a small hexagon, over its point's third of the area.
///
/// The hexagon is made regular on the surface, since only then does this tend to K.
fn curvature_from_distances(surface: impl Fn([f64; 2]) -> Array1<f64>, at: [f64; 2]) -> f64 {
    const RADIUS: f64 = 1e-3;
    let squared = |p: [f64; 2], q: [f64; 2]| (surface(p) - surface(q)).pow2().sum();
    let across = |[u, v]: [f64; 2]| {
        squared([at[0] - RADIUS * u, at[1] - RADIUS * v], [at[0] + RADIUS * u, at[1] + RADIUS * v])
    };
    let (e, g) = (across([1.0, 0.0]), across([0.0, 1.0]));
    let f = (across([1.0, 1.0]) - across([1.0, -1.0])) / 4.0;
    let upright = [-f, e].map(|x| x / (e * g - f * f).sqrt());
    let corner = |n: u32| {
        let (sin, cos) = (f64::from(n) * TAU / 6.0).sin_cos();
        [at[0] + RADIUS * (cos + sin * upright[0]), at[1] + RADIUS * sin * upright[1]]
    };
    let (mut angles, mut area) = (0.0, 0.0);
    for (p, q) in (0..6).map(|n| (corner(n), corner(n + 1))) {
        let (a, b, c) = (squared(at, p), squared(at, q), squared(p, q));
        let angle = ((a + b - c) / (2.0 * (a * b).sqrt())).acos();
        angles += angle;
        area += (a * b).sqrt() * angle.sin() / 2.0;
    }
    (TAU - angles) / (area / 3.0)
}

#[test]
fn the_sphere_is_positive_and_the_saddle_negative() {
    let sphere = |[u, v]: [f64; 2]| array![u.sin() * v.cos(), u.sin() * v.sin(), u.cos()];
    assert!((curvature_from_distances(sphere, [1.0, 2.0]) - 1.0).abs() < 1e-3);
    assert!((curvature_from_distances(|[x, y]| array![x, y, x * y], [0.0; 2]) + 1.0).abs() < 1e-3);
}

#[test]
fn rich_networks_are_negatively_curved_around_the_class_centres() {
    let torus = Manifold::torus();
    let rich = Recipe { hidden: vec![100], weight_std: Some(0.03), ..Recipe::default() };
    let task = Task::gate("xor", &torus).unwrap();
    for run in train(&task, &rich, &[0, 1], &mut Workers::default()).unwrap() {
        let hidden = |[a, b]: [f64; 2]| {
            array![a.cos(), a.sin(), b.cos(), b.sin(), 1.0]
                .dot(&run.network.layers[0])
                .mapv(f64::tanh)
        };
        // A lattice of points within π/8 of each class centre.
        let offsets = [-0.25, -0.15, -0.05, 0.05, 0.15, 0.25];
        let angles = [FRAC_PI_2, FRAC_PI_2 + PI].map(|centre| offsets.map(|x| centre + x)).concat();
        let points =
            Vec::from_iter(angles.iter().flat_map(|&a| angles.iter().map(move |&b| [a, b])));
        let settings =
            Settings { sampling: Sampling::Points(points.clone().into()), ..Settings::default() };
        let geometry = measure(Some(&run.network.model().unwrap()), &torus, &settings).unwrap();
        let engine = geometry.layer("hidden0").unwrap().field(Field::Curvature).unwrap();

        let defects = Vec::from_iter(points.iter().map(|&at| curvature_from_distances(hidden, at)));
        assert!(defects.iter().sum::<f64>() < 0.0);
        for (defect, exact) in defects.iter().zip(&engine) {
            assert!((defect - exact).abs() < 0.02 * exact.abs().max(1.0), "{defect} {exact}");
        }
    }
}
