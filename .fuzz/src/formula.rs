//! Any text is a formula that can be differentiated, or an error.
#![no_main]

use pullback_geometry::{Coordinate, Manifold, evaluate_constant};
use pullback_graph::Streams;

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(evaluate_constant(text).map_or(true, f64::is_finite));
    let coordinates = ["u", "v"].map(|name| Coordinate::interval(name, 0.0, 1.0));
    let formulas: Vec<_> = text.split(';').collect();
    if let Ok(manifold) = Manifold::from_formulas(coordinates.into(), &formulas) {
        let ((graph, output), streams) =
            (manifold.graph(), Streams { coordinates: 2, second_order: true });
        assert_eq!(graph.jets(&[0.3, 0.7], output, streams).unwrap().len(), 6 * formulas.len());
    }
});
