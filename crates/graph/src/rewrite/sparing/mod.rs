//! Computing only what varies and what is read.
//!
//! In a causal model the tokens before the one that varies never change, and often only the last is
//! read. A forward pass finds the elements that can vary, and a backward pass those that are read.
//! Each node then shrinks to a slab that holds both, and the rest of it becomes a constant.

mod pattern;
mod slab;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use pattern::{Kind, Pattern};
use slab::Slab::{self, All, Nothing, Part};

use crate::shape::{row_major_strides, slices};
use crate::{Graph, NodeId, Op, Result, Rewrite, SparseRows, Tensor};

/// Which part of each node of a graph has to be computed at every point.
pub struct Sparing<'a> {
    graph: &'a Graph,
    outputs: &'a [NodeId],
    /// For each node that varies: what is read of it, and what of that is computed.
    read: Vec<Slab>,
    computed: Vec<Slab>,
}

impl<'a> Sparing<'a> {
    /// `value` works out a node that does not vary, such as a mask.
    pub fn new(
        graph: &'a Graph,
        outputs: &'a [NodeId],
        value: &dyn Fn(NodeId) -> Result<Tensor>,
    ) -> Result<Self> {
        let (varying, count) = (graph.varying_ancestors(outputs), graph.nodes().len());
        let mut patterns = vec![None; count];
        for &id in &varying {
            patterns[id.0] = Some(pattern::of_node(graph, id, &mut patterns, value)?);
        }
        let (mut read, mut computed) = (vec![Nothing; count], vec![Nothing; count]);
        outputs.iter().for_each(|output| read[output.0] = All);
        for &id in varying.iter().rev() {
            let (node, pattern) =
                (&graph[id], patterns[id.0].take().unwrap_or(Pattern::uniform(Kind::Varies, 0)));
            let mut slab = read[id.0].meet(&Slab::varying(&pattern, &node.shape), &node.shape);
            if slab == Nothing && node.op != Op::Input {
                continue;
            }
            if node.op == Op::Input || node.size() == 0 || slab.sources(graph, id).is_none() {
                slab = All;
            }
            for (&x, source) in
                node.operands.iter().zip(slab.sources(graph, id).unwrap_or_default())
            {
                read[x.0] = read[x.0].join(&source, graph.shape(x));
            }
            computed[id.0] = slab;
        }
        Ok(Self { graph, outputs, read, computed })
    }

    /// The multiply-adds that are left for each point.
    pub fn multiply_adds(&self) -> f64 {
        let needed = self.graph.nodes().filter(|(id, _)| self.computed[id.0] != Nothing);
        let size =
            |id: NodeId| self.computed[id.0].shape(self.graph.shape(id)).iter().product::<usize>();
        needed.map(|(id, _)| size(id) as f64 * self.graph.fan_in(id) as f64).sum()
    }

    /// The nodes of which some elements are read and never change.
    pub fn partly_fixed(&self) -> Vec<NodeId> {
        let is_short = |id: NodeId| {
            let (read, computed) = (&self.read[id.0], &self.computed[id.0]);
            computed.join(read, self.graph.shape(id)) != *computed
        };
        self.graph
            .nodes()
            .filter(|&(id, node)| node.varies && is_short(id))
            .map(|(id, _)| id)
            .collect()
    }

    /// The smaller graph, given the values of the [partly fixed](Self::partly_fixed) nodes at any one
    /// input, and where the outputs are in it.
    pub fn apply(&self, values: Vec<Tensor>) -> Result<(Graph, Vec<NodeId>)> {
        let mut new = self.graph.with_inputs_alone();
        let values =
            values.into_iter().map(|value| new.constant(value)).collect::<Result<Vec<_>>>()?;
        let fixed = self.partly_fixed().into_iter().zip(values).collect();
        let (inputs, mut cutter) = (
            new.inputs().to_vec(),
            Cutter { computed: &self.computed, fixed, made: HashMap::new() },
        );
        let pass = &mut Rewrite::new(self.graph, &mut new, inputs);
        pass.run(self.outputs, |pass, id| cutter.node(pass, id))?;
        let outputs = self.outputs.iter().map(|&output| cutter.piece(pass, output, &All));
        let outputs = outputs.collect::<Result<_>>()?;
        Ok((new, outputs))
    }
}

type Pass<'a> = Rewrite<'a, NodeId>;

/// Writes the new graph, in which each old node that varies is its computed slab.
struct Cutter<'a> {
    computed: &'a [Slab],
    /// The constant that holds all of a partly fixed node.
    fixed: HashMap<NodeId, NodeId>,
    made: HashMap<(NodeId, Slab), NodeId>,
}

fn cut(graph: &mut Graph, x: NodeId, slab: &Slab) -> Result<NodeId> {
    if let Part(axis, range) = slab {
        graph.slice(x, *axis, range.start, 1, range.len())
    } else {
        Ok(x)
    }
}

impl Cutter<'_> {
    /// A slab of an old node.
    fn piece(&mut self, pass: &mut Pass, x: NodeId, slab: &Slab) -> Result<NodeId> {
        if let Some(&made) = self.made.get(&(x, slab.clone())) {
            return Ok(made);
        }
        let made = match &self.computed[x.0] {
            Part(axis, _) => {
                let parts = self.parts(pass, x, slab.range(pass.old.shape(x), *axis))?;
                let joined =
                    pass.new.concat(&Vec::from_iter(parts.iter().map(|part| part.0)), *axis)?;
                cut(pass.new, joined, if slab.is_across(*axis) { slab } else { &All })?
            }
            _ => {
                let whole = self.fixed.get(&x).copied().unwrap_or(pass[x]);
                cut(pass.new, whole, slab)?
            }
        };
        self.made.insert((x, slab.clone()), made);
        Ok(made)
    }

    /// Some positions along the axis that an old node is cut along, in parts that vary or do not.
    fn parts(
        &self,
        pass: &mut Pass,
        x: NodeId,
        wanted: Range<usize>,
    ) -> Result<Vec<(NodeId, Range<usize>)>> {
        let Part(axis, own) = &self.computed[x.0] else { return Ok(Vec::new()) };
        let (mut parts, fixed) = (Vec::new(), self.fixed.get(&x).copied().unwrap_or(pass[x]));
        let runs = [
            (fixed, 0, 0..own.start),
            (pass[x], own.start, own.clone()),
            (fixed, 0, own.end..usize::MAX),
        ];
        for (source, first, run) in runs {
            let run = run.start.max(wanted.start)..run.end.min(wanted.end);
            if !run.is_empty() {
                parts.push((pass.new.slice(source, *axis, run.start - first, 1, run.len())?, run));
            }
        }
        Ok(parts)
    }

    fn node(&mut self, pass: &mut Pass, id: NodeId) -> Result<NodeId> {
        let (old, node, slab) = (pass.old, &pass.old[id], &self.computed[id.0]);
        match slab {
            _ if !node.varies => return pass.copy(id),
            // Its readers take their numbers from the constant.
            Nothing => return Ok(Graph::INPUT),
            _ => {}
        }
        let (sources, shape) = (slab.sources(old, id).unwrap_or_default(), slab.shape(&node.shape));
        if let (Op::MatMul, &[a, b]) = (&node.op, &node.operands[..])
            && let (Part(axis, _), All) = (&self.computed[b.0], &sources[1])
            && axis + 2 >= old.shape(b).len()
        {
            let left = self.piece(pass, a, &sources[0])?;
            let parts = self.parts(pass, b, 0..old.shape(b)[*axis])?;
            return product_by_parts(pass.new, left, parts, axis + 2 == old.shape(b).len());
        }
        let read = node.operands.iter().zip(&sources).filter(|(_, source)| **source != Nothing);
        let operands =
            read.map(|(&x, source)| self.piece(pass, x, source)).collect::<Result<Vec<_>>>()?;
        let from = || old.shape(node.operands[0]);
        let rows_of = |axis: usize, rows: &Arc<SparseRows>| {
            let (wanted, first) =
                (slab.range(&node.shape, axis), sources[0].range(from(), axis).start);
            let row = |row: usize| {
                let (indices, weights) = rows.row(row);
                indices.iter().map(move |index| index - first).zip(weights.iter().copied())
            };
            Arc::new(wanted.map(row).collect())
        };
        let op = match &node.op {
            Op::Narrow => return pass.again(id, &operands),
            Op::Reshape => return pass.new.reshape(operands[0], &shape),
            Op::Concat { axis } => return pass.new.concat(&operands, *axis),
            Op::View { offset, strides }
                if let Some(slices) = slices(from(), &node.shape, *offset, strides) =>
            {
                let (mut offset, mut strides) = (0, vec![0; shape.len()]);
                for (axis, unit) in
                    row_major_strides(&sources[0].shape(from())).into_iter().enumerate()
                {
                    let (slice, first) = (slices[axis], sources[0].range(from(), axis).start);
                    let skipped = slice.axis.map_or(0, |own| slab.range(&node.shape, own).start);
                    offset += (slice.start.wrapping_add_signed(skipped as isize * slice.step)
                        - first)
                        * unit as usize;
                    slice.axis.inspect(|&own| strides[own] = slice.step * unit);
                }
                return pass.new.view(operands[0], shape, offset, strides);
            }
            &Op::Mix { axis, ref rows } => Op::Mix { axis, rows: rows_of(axis, rows) },
            &Op::Max { axis, ref groups, seamless } => {
                Op::Max { axis, groups: rows_of(axis, groups), seamless }
            }
            op => op.clone(),
        };
        pass.new.push(op, &operands, shape)
    }
}

/// A product with each part of its right operand in turn, so that constant keys and values are
/// weights and not jets. The parts are runs of its rows, or else of its columns.
fn product_by_parts(
    graph: &mut Graph,
    left: NodeId,
    parts: Vec<(NodeId, Range<usize>)>,
    are_rows: bool,
) -> Result<NodeId> {
    let (mut products, last) = (Vec::new(), graph.shape(left).len() - 1);
    for (right, run) in parts {
        let left = if are_rows { graph.slice(left, last, run.start, 1, run.len())? } else { left };
        products.push(graph.matmul(left, right)?);
    }
    match are_rows {
        true => graph.combine(&Vec::from_iter(products.into_iter().map(|product| (1.0, product)))),
        false => graph.concat(&products, graph.shape(products[0]).len() - 1),
    }
}
