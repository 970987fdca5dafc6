//! A plain interpreter of graphs on hyper-dual numbers. It shares no code with the kernels.

use std::f64::consts::{FRAC_2_SQRT_PI, PI, SQRT_2};

use num_dual::{DualNum, HyperDual64};
use pullback_graph::{Comparison, Function, Graph, Node, NodeId, Op};

pub type Number = HyperDual64;

fn number(value: f64) -> Number {
    Number::from_re(value)
}

fn erf(x: Number) -> Number {
    let slope = FRAC_2_SQRT_PI * (-x.re * x.re).exp();
    let mixed = slope * (x.eps1eps2 - 2.0 * x.re * x.eps1 * x.eps2);
    Number::new(libm::erf(x.re), slope * x.eps1, slope * x.eps2, mixed)
}

fn clip(x: Number, low: f64, high: f64) -> Number {
    if x.re <= low || x.re >= high { number(x.re.clamp(low, high)) } else { x }
}

pub fn apply(function: Function, x: Number) -> Number {
    let sigmoid = ((-x).exp() + 1.0).recip();
    let above_zero_or = |below| if x.re > 0.0 { x } else { below };
    match function {
        Function::Exp => x.exp(),
        Function::Log => x.ln(),
        Function::Sqrt => x.sqrt(),
        Function::Reciprocal => x.recip(),
        Function::Power(p) => x.powf(p),
        Function::Sin => x.sin(),
        Function::Cos => x.cos(),
        Function::Tan => x.tan(),
        Function::Asin => x.asin(),
        Function::Acos => x.acos(),
        Function::Atan => x.atan(),
        Function::Sinh => x.sinh(),
        Function::Cosh => x.cosh(),
        Function::Tanh => x.tanh(),
        Function::Asinh => x.asinh(),
        Function::Acosh => x.acosh(),
        Function::Atanh => x.atanh(),
        Function::Erf => erf(x),
        Function::Erfc => -erf(x) + 1.0,
        Function::Sigmoid => sigmoid,
        Function::Softplus => x.exp().ln_1p(),
        Function::Softsign => x / (above_zero_or(-x) + 1.0),
        Function::Silu => x * sigmoid,
        Function::Mish => x * x.exp().ln_1p().tanh(),
        Function::Gelu => x * (erf(x / SQRT_2) + 1.0) / 2.0,
        // (1 + tanh u) / 2 = 1 / (1 + e⁻²ᵘ), which does not cancel in the lower tail.
        Function::GeluTanh => x / (((x + x.powi(3) * 0.044715) * -(8.0 / PI).sqrt()).exp() + 1.0),
        Function::Elu(alpha) => above_zero_or(x.exp_m1() * alpha),
        Function::Relu => above_zero_or(number(0.0)),
        Function::LeakyRelu(slope) => above_zero_or(x * slope),
        Function::Abs => above_zero_or(-x),
        Function::Clip(low, high) => clip(x, low, high),
        Function::HardSwish => x * clip(x + 3.0, 0.0, 6.0) / 6.0,
        Function::Sign => number(x.re.signum()),
        Function::Floor => number(x.re.floor()),
        Function::Round => number(x.re.round_ties_even()),
    }
}

/// The elements of a node, given those of the graph's input.
pub fn evaluate(graph: &Graph, input: &[Number], output: NodeId) -> Vec<Number> {
    let mut values = std::collections::HashMap::<NodeId, Vec<Number>>::new();
    for (id, node) in graph.nodes() {
        let operands: Vec<_> =
            node.operands.iter().map(|x| Array(graph.shape(*x), &values[x])).collect();
        let elements = (0..node.size()).map(|flat| element(node, &operands, input, flat)).collect();
        values.insert(id, elements);
    }
    values.remove(&output).unwrap()
}

struct Array<'a>(&'a [usize], &'a [Number]);

impl Array<'_> {
    /// The element at an index, with broadcasting.
    fn at(&self, index: &[usize]) -> Number {
        let own = self.0.iter().zip(&index[index.len() - self.0.len()..]);
        self.1[own.fold(0, |flat, (len, i)| flat * len + i % len)]
    }
}

fn element(node: &Node, x: &[Array], input: &[Number], flat: usize) -> Number {
    let rank = node.shape.len();
    let index: Vec<_> = (0..rank)
        .map(|axis| flat / node.shape[axis + 1..].iter().product::<usize>() % node.shape[axis])
        .collect();
    let with = |axis: usize, position: usize| {
        let mut moved = index.clone();
        moved[axis] = position;
        moved
    };
    match &node.op {
        Op::Input => input[flat],
        Op::Constant(tensor) => number(tensor.get(flat)),
        Op::Narrow | Op::Reshape => x[0].1[flat],
        Op::View { offset, strides } => {
            let moved: isize =
                index.iter().zip(strides).map(|(&i, stride)| i as isize * stride).sum();
            x[0].1[(*offset as isize + moved) as usize]
        }
        Op::Concat { axis } => {
            let mut positions =
                x.iter().flat_map(|part| (0..part.0[*axis]).map(move |i| (part, i)));
            let (part, position) = positions.nth(index[*axis]).unwrap();
            part.at(&with(*axis, position))
        }
        Op::Combine(coefficients) => {
            x.iter().zip(coefficients).map(|(x, &c)| x.at(&index) * c).sum()
        }
        Op::Mix { axis, rows } => {
            let (positions, weights) = rows.row(index[*axis]);
            positions.iter().zip(weights).map(|(&i, &w)| x[0].at(&with(*axis, i)) * w).sum()
        }
        Op::Map(function) => apply(*function, x[0].at(&index)),
        Op::Sample { spline, mirrored } => {
            let &[_, height, width] = spline.shape() else { unreachable!() };
            let taps = |axis: usize, len: usize| {
                let (at, len) = (x[0].at(&[axis, index[1]]), len as i32);
                (at.re as i32 - 3..at.re as i32 + 4).map(move |tap| {
                    let mut own = tap;
                    while *mirrored && !(0..len).contains(&own) {
                        own = if own < 0 { -1 - own } else { 2 * len - 1 - own };
                    }
                    // The B-spline as a sum of truncated cubes.
                    let cubes =
                        [1.0, -4.0, 6.0, -4.0, 1.0].into_iter().zip(0..).map(|(weight, knot)| {
                            apply(Function::Relu, at + f64::from(2 - tap - knot)).powi(3) * weight
                                / 6.0
                        });
                    (own.clamp(0, len - 1) as usize, cubes.sum::<Number>())
                })
            };
            let pairs =
                taps(0, height).flat_map(|down| taps(1, width).map(move |across| (down, across)));
            pairs
                .map(|((y, a), (x, b))| a * b * spline.get((index[0] * height + y) * width + x))
                .sum()
        }
        Op::Mul => x[0].at(&index) * x[1].at(&index),
        Op::MatMul => {
            let depth = *x[0].0.last().unwrap();
            (0..depth).map(|d| x[0].at(&with(rank - 1, d)) * x[1].at(&with(rank - 2, d))).sum()
        }
        Op::Conv(how) => {
            let (&[outputs, channels, height, width], image) = (x[1].0, x[0].0) else {
                unreachable!()
            };
            let pixel = |axis: usize, tap: usize| {
                let padded = index[1 + axis] * how.strides[axis] + tap * how.dilations[axis];
                padded.checked_sub(how.padding[axis].0).filter(|&at| at < image[1 + axis])
            };
            let first = index[3] / (outputs / how.groups) * channels;
            let taps = (0..channels * height * width)
                .map(|n| (n / (height * width), n / width % height, n % width));
            taps.filter_map(|(c, i, j)| {
                Some(
                    x[0].at(&[index[0], pixel(0, i)?, pixel(1, j)?, first + c])
                        * x[1].at(&[index[3], c, i, j]),
                )
            })
            .sum()
        }
        Op::Compare(comparison) => {
            let (a, b) = (x[0].at(&index).re, x[1].at(&index).re);
            number(f64::from(match comparison {
                Comparison::Greater => a > b,
                Comparison::GreaterOrEqual => a >= b,
                Comparison::Equal => a == b,
            }))
        }
        Op::Where { .. } => x[if x[0].at(&index).re != 0.0 { 1 } else { 2 }].at(&index),
        Op::Max { axis, groups, .. } => {
            let members = groups.row(index[*axis]).0.iter().map(|&i| x[0].at(&with(*axis, i)));
            members.max_by(|a, b| a.re.total_cmp(&b.re)).unwrap()
        }
        Op::Take { axis } => x[0].at(&with(*axis, x[1].at(&index).re as usize)),
        Op::Scatter { axis } => {
            let sources = (0..x[0].0[*axis]).map(|position| with(*axis, position));
            sources.filter(|at| x[1].at(at).re == index[*axis] as f64).map(|at| x[0].at(&at)).sum()
        }
    }
}
