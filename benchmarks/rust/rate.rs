//! The rate of dense layers on one core, beside that of the `gemm` crate's bare matrix products and
//! the most that the multiply-add units can do.
//!
//! `cargo bench -p pullback-benchmarks --bench rate`

use std::hint::black_box;
use std::time::Instant;

use pullback::engine::{
    Function, Graph, Lanes, Program, Real, Result, Streams, Tensor, with_lanes,
};

/// Something to time, which returns its multiply-adds.
type Job<'a> = &'a mut dyn FnMut() -> f64;

/// The best GFLOP/s of each job. They take turns, so that all meet the same machine.
fn rates<const N: usize>(mut jobs: [Job; N]) -> [f64; N] {
    let mut best = [0.0; N];
    for _ in 0..9 {
        for (job, best) in jobs.iter_mut().zip(&mut best) {
            let start = Instant::now();
            *best = f64::max(*best, 2e-9 * job() / start.elapsed().as_secs_f64());
        }
    }
    best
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

const POINTS: usize = 512;
const STREAMS: Streams = Streams { coordinates: 2, second_order: true };

/// Four tanh layers on second-order jets of a surface.
fn layers<T: Real>(width: usize) -> Result<Program> {
    let mut graph = Graph::new(&[2])?;
    let mut x = graph.round_to(T::PRECISION, Graph::INPUT)?;
    for inputs in [2, width, width, width] {
        let weights =
            (0..inputs * width).map(|n| (n as f64).powi(2).sin() / (inputs as f64).sqrt());
        let weights = Tensor::new(&[inputs, width], weights.collect::<Vec<_>>())?;
        x = graph.dense(x, weights, Tensor::new(&[width], vec![0.1; width])?)?;
        x = graph.map(Function::Tanh, x)?;
    }
    Program::new(&graph, &[x], STREAMS, POINTS)
}

/// c = ab, for column-major matrices with `width` rows, of which `a` is square.
#[allow(unsafe_code, reason = "the peer has no safe interface")]
fn library_product<T: Real>(width: usize, a: &[T], b: &[T], c: &mut [T]) -> f64 {
    let (columns, stride) = (b.len() / width, width as isize);
    assert!(a.len() == width * width && b.len() == c.len());
    let (zero, one, alone) = (T::from_f64(0.0), T::from_f64(1.0), gemm::Parallelism::None);
    let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
    // SAFETY: the lengths were checked, and `c` is borrowed exclusively.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            width, columns, width, c, stride, 1, false, a, stride, 1, b, stride, 1,
            zero, one, false, false, false, alone,
        )
    };
    (width * width * columns) as f64
}

fn report<T: Real>() -> Result<()> {
    for width in [127, 301, 512, 1000, 2500] {
        let (program, columns) = (layers::<T>(width)?, POINTS * STREAMS.count());
        let mut workspace = program.workspace()?;
        // Activations take time too, but only the matrix products count as work.
        let mut ours = || {
            for _ in 0..POINTS / program.block() {
                workspace.start(&[0.3, 0.4]);
                black_box(workspace.next_tap().is_some());
            }
            (columns * (2 + 3 * width) * width) as f64
        };
        let [a, b, mut c] = [width, columns, columns].map(|n| vec![T::from_f64(0.1); width * n]);
        let mut library = || library_product(width, &a, &b, &mut c);
        let mut peak = || with_lanes!(T, zero => chains(zero));
        let [ours, library, peak] = rates([&mut ours, &mut library, &mut peak]);
        println!(
            "{} {width:4} units  {ours:5.1} GFLOP/s  {:3.0}% of gemm's {library:5.1}  {:3.0}% of the peak {peak:5.1}",
            T::PRECISION.name(),
            100.0 * ours / library,
            100.0 * ours / peak,
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    report::<f64>()?;
    report::<f32>()
}
