//! Matrix products.

use super::Call;
use super::Operator::{self, One};
use crate::Result;
use crate::builder::{Builder, Id};
use crate::error::{ensure, refusal};

pub(super) fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "MatMul" => One(|c, b| b.matmul(c.input(0)?, c.input(1)?)),
        "Gemm" => One(gemm),
        "Einsum" => One(einsum),
        _ => return None,
    })
}

/// α·A·B + β·C
fn gemm(c: &Call, b: &mut Builder) -> Result<Id> {
    b.dims::<2>(c.input(1)?)?;
    let mut factor = |index, transposed| {
        let x = c.input(index)?;
        let mut order: Vec<_> = (0..b.rank(x)).collect();
        if c.flag(transposed, false)? {
            order[b.rank(x).saturating_sub(2)..].reverse();
        }
        b.transpose(x, &order)
    };
    let (left, right) = (factor(0, "transA")?, factor(1, "transB")?);
    let product = b.matmul(left, right)?;
    let (product, beta) = (b.scale(product, c.float("alpha", 1.0)?)?, c.float("beta", 1.0)?);
    let bias = c.optional(2)?.filter(|_| beta != 0.0);
    let bias = bias.map(|bias| b.scale(bias, beta)).transpose()?;
    b.add_bias(product, bias)
}

/// A tensor with a label on each axis. The axes of an ellipsis count 0, 1, … from its end.
struct Labelled {
    term: Id,
    labels: Vec<u8>,
}

fn einsum(c: &Call, b: &mut Builder) -> Result<Id> {
    let equation = c.text("equation", "")?.replace(' ', "");
    let (left, right) = equation.split_once("->").map_or((&*equation, None), |(l, r)| (l, Some(r)));
    let inputs = c.inputs()?;
    let fits = left.split(',').count() == inputs.len() && inputs.len() <= 32;
    ensure!(fits, "the equation {equation:?} does not fit {} inputs", inputs.len());
    let mut operands = Vec::new();
    for (text, term) in left.split(',').zip(inputs) {
        let labels = labels(text, (b.rank(term) + 3).saturating_sub(text.len()))?;
        ensure!(
            labels.len() == b.rank(term),
            "{text:?} does not fit the shape {:?}",
            b.shape(term)
        );
        operands.push(Labelled { term, labels });
    }
    let all: Vec<u8> = operands.iter().flat_map(|operand| operand.labels.clone()).collect();
    let ellipsis = (0..b'A').filter(|label| all.contains(label)).count();
    let output = match right {
        Some(text) => labels(text, ellipsis)?,
        None => {
            let once =
                (b'A'..=b'z').filter(|label| all.iter().filter(|&x| x == label).count() == 1);
            (0..ellipsis as u8).rev().chain(once).collect()
        }
    };
    ensure!(output.iter().all(|label| all.contains(label)), "{equation:?} has an unknown index");
    let mut result = operands.remove(0);
    while !operands.is_empty() {
        let next = operands.remove(0);
        let later = operands.iter().flat_map(|operand| &operand.labels).chain(&output);
        result = contract(b, result, next, &later.copied().collect::<Vec<_>>())?;
    }
    let result = result.keep(b, &output)?;
    result.arrange(b, &output)
}

fn labels(text: &str, ellipsis: usize) -> Result<Vec<u8>> {
    let (before, middle, after) = match text.split_once("...") {
        Some((before, after)) => (before, 0..ellipsis as u8, after),
        None => (text, 0..0, ""),
    };
    let is_plain = before.bytes().chain(after.bytes()).all(|byte| byte.is_ascii_alphabetic());
    ensure!(is_plain && text.len() <= 64, "the indices {text:?} are malformed");
    let labels: Vec<_> = before.bytes().chain(middle.rev()).chain(after.bytes()).collect();
    match (1..labels.len()).any(|index| labels[..index].contains(&labels[index])) {
        true => Err(refusal!("the repeated index in {text:?} is not supported")),
        false => Ok(labels),
    }
}

impl Labelled {
    /// Sums over every axis whose label is not kept.
    fn keep(mut self, b: &mut Builder, kept: &[u8]) -> Result<Self> {
        for axis in (0..self.labels.len()).rev() {
            if !kept.contains(&self.labels[axis]) {
                let sum = b.along(self.term, axis, pullback_graph::Graph::sum)?;
                self.term = b.squeeze(sum, &[axis])?;
                self.labels.remove(axis);
            }
        }
        Ok(self)
    }

    fn arrange(&self, b: &mut Builder, order: &[u8]) -> Result<Id> {
        let axes = order.iter().filter_map(|label| self.labels.iter().position(|x| x == label));
        b.transpose(self.term, &axes.collect::<Vec<_>>())
    }

    /// As a stack of matrices, with the lengths of the axes that became its rows and its columns.
    fn matrices(&self, b: &mut Builder, groups: [&[u8]; 3]) -> Result<(Id, [Vec<usize>; 2])> {
        let arranged = self.arrange(b, &groups.concat())?;
        let mut shape = b.shape(arranged);
        let columns = shape.split_off(groups[0].len() + groups[1].len());
        let rows = shape.split_off(groups[0].len());
        shape.extend([rows.iter().product::<usize>(), columns.iter().product()]);
        Ok((b.reshape(arranged, &shape)?, [rows, columns]))
    }
}

/// The product of two operands, summed over the labels that are not needed `later`.
fn contract(b: &mut Builder, x: Labelled, y: Labelled, later: &[u8]) -> Result<Labelled> {
    let x = x.keep(b, &[later, &y.labels].concat())?;
    let y = y.keep(b, &[later, &x.labels].concat())?;
    let (shared, rows): (Vec<u8>, Vec<u8>) = x.labels.iter().partition(|l| y.labels.contains(l));
    let (stacked, summed): (Vec<u8>, Vec<u8>) = shared.iter().partition(|l| later.contains(l));
    let columns: Vec<_> = y.labels.iter().copied().filter(|l| !shared.contains(l)).collect();
    let (left, [row_shape, _]) = x.matrices(b, [&stacked, &rows, &summed])?;
    let (right, [_, column_shape]) = y.matrices(b, [&stacked, &summed, &columns])?;
    let product = b.matmul(left, right)?;
    let shape = [&b.shape(product)[..stacked.len()], &row_shape, &column_shape].concat();
    Ok(Labelled { term: b.reshape(product, &shape)?, labels: [stacked, rows, columns].concat() })
}
