//! The rate of dense layers on one core, beside the most that its multiply-add units can do.
//!
//! `cargo run --release -p pullback-jet --example rate`

use std::hint::black_box;
use std::time::Instant;

use pullback_jet::{Function, Graph, Lanes, Program, Real, Result, Streams, Tensor, with_lanes};

/// The best GFLOP/s of several runs of a job that returns its multiply-adds.
fn rate(mut job: impl FnMut() -> f64) -> f64 {
    let once = |_| {
        let start = Instant::now();
        2e-9 * job() / start.elapsed().as_secs_f64()
    };
    (0..7).map(once).fold(0.0, f64::max)
}

/// Independent chains of multiply-adds that never leave the registers.
#[inline(always)]
fn chains<V: Lanes>(zero: V) -> f64 {
    const ROUNDS: usize = 10_000_000;
    let (factor, term, mut sums) =
        (black_box(zero + 0.999), black_box(zero + 0.1), black_box([zero; 12]));
    for _ in 0..ROUNDS {
        for n in 0..sums.len() {
            sums[n] = sums[n].mul_add(factor, term);
        }
    }
    (ROUNDS * black_box(sums).len() * V::LEN) as f64
}

/// Four tanh layers on second-order jets of a surface. Only the matrix products count as work.
fn layers<T: Real>(width: usize) -> Result<f64> {
    const POINTS: usize = 1024;
    let mut graph = Graph::new(&[2])?;
    let mut x = graph.round_to(T::PRECISION, Graph::INPUT)?;
    for inputs in [2, width, width, width] {
        let weights =
            (0..inputs * width).map(|n| (n as f64).powi(2).sin() / (inputs as f64).sqrt());
        let weights = Tensor::new(&[inputs, width], weights.collect::<Vec<_>>())?;
        x = graph.dense(x, weights, Tensor::new(&[width], vec![0.1; width])?)?;
        x = graph.map(Function::Tanh, x)?;
    }
    let streams = Streams { coordinates: 2, second_order: true };
    let program = Program::new(&graph, &[x], streams, POINTS)?;
    let mut workspace = program.workspace()?;
    Ok(rate(|| {
        for _ in 0..POINTS / program.block() {
            workspace.start(&[0.3, 0.4]);
            black_box(workspace.next_tap().is_some());
        }
        (POINTS * streams.count() * (2 + 3 * width) * width) as f64
    }))
}

fn report<T: Real>() -> Result<()> {
    let (name, peak) = (T::PRECISION.name(), rate(|| with_lanes!(T, zero => chains(zero))));
    println!("{name} peak        {peak:6.1} GFLOP/s");
    for width in [127, 301, 512, 1000] {
        let rate = layers::<T>(width)?;
        println!("{name} {width:4} units  {rate:6.1} GFLOP/s  {:3.0}%", 100.0 * rate / peak);
    }
    Ok(())
}

fn main() -> Result<()> {
    report::<f64>()?;
    report::<f32>()
}
