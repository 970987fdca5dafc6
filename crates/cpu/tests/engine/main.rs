//! The engine against closed forms, `libm`, and an independent oracle on hyper-dual numbers.

mod builder;
mod functions;
mod known_values;
mod oracle;
mod planning;
mod rules;
mod sparing;
mod switches;
mod transforms;

use pullback_cpu::Evaluate;
use pullback_graph::{Function, Graph, Precision, Streams};

/// f, f′ and f″ at each of some points.
fn taylor(function: Function, xs: &[f64], precision: Precision) -> Vec<[f64; 3]> {
    let mut graph = Graph::new(&[1]).unwrap();
    let x = graph.round_to(precision, Graph::INPUT).unwrap();
    let y = graph.map(function, x).unwrap();
    let jets = graph.jets(xs, y, Streams { coordinates: 1, second_order: true }).unwrap();
    jets.as_chunks().0.to_vec()
}
