//! A graph as plain Python data, for the PyTorch runner.

use std::collections::HashMap;
use std::sync::Arc;

use numpy::{PyArray1, PyArrayMethods};
use pullback::engine::{self, Function, Node, NodeId, Op, Precision, SparseRows, Values, shape};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

#[pyclass(frozen, module = "pullback._native")]
pub struct Graph(pub engine::Graph);

/// A node's primitive, its operands, its shape, whether it varies, its type, and its settings.
type Described<'py> = (&'static str, Vec<usize>, Vec<usize>, bool, &'static str, Bound<'py, PyAny>);

pub fn indices(nodes: &[NodeId]) -> Vec<usize> {
    nodes.iter().map(|node| node.index()).collect()
}

#[pymethods]
impl Graph {
    #[getter]
    fn inputs(&self) -> Vec<usize> {
        indices(self.0.inputs())
    }

    fn nodes<'py>(&self, py: Python<'py>) -> PyResult<Vec<Described<'py>>> {
        let mut matrices = HashMap::new();
        let describe = |(_, node): (NodeId, &Node)| {
            let (name, settings) = self.primitive(py, node, &mut matrices)?;
            let precision: Precision = match &node.op {
                Op::Constant(tensor) => tensor.precision(),
                _ => node.precision,
            };
            Ok((
                name,
                indices(&node.operands),
                node.shape.clone(),
                node.varies,
                precision.name(),
                settings,
            ))
        };
        self.0.nodes().map(describe).collect()
    }

    /// A copy of a constant's elements.
    fn constant<'py>(&self, py: Python<'py>, node: usize) -> PyResult<Bound<'py, PyAny>> {
        let Some((_, Node { op: Op::Constant(tensor), .. })) = self.0.nodes().nth(node) else {
            return Err(PyIndexError::new_err("that node is no constant"));
        };
        Ok(match tensor.values() {
            Values::Float64(values) => {
                PyArray1::from_slice(py, values).reshape(tensor.shape())?.into_any()
            }
            _ => {
                let singles = (0..tensor.len()).map(|index| tensor.get(index) as f32);
                PyArray1::from_iter(py, singles).reshape(tensor.shape())?.into_any()
            }
        })
    }
}

impl Graph {
    /// The name and the settings of a node's primitive. Nodes that share a matrix share its arrays.
    fn primitive<'py>(
        &self,
        py: Python<'py>,
        node: &Node,
        matrices: &mut HashMap<*const SparseRows, Bound<'py, PyAny>>,
    ) -> PyResult<(&'static str, Bound<'py, PyAny>)> {
        let mut matrix = |rows: &Arc<SparseRows>| -> PyResult<_> {
            if let Some(known) = matrices.get(&Arc::as_ptr(rows)) {
                return Ok(known.clone());
            }
            let each = || (0..rows.len()).map(|row| rows.row(row));
            let arrays = (
                PyArray1::from_iter(py, each().map(|row| row.0.len() as i64)),
                PyArray1::from_iter(py, rows.indices().iter().map(|&index| index as i64)),
                PyArray1::from_iter(py, each().flat_map(|row| row.1).copied()),
            );
            Ok(matrices.entry(Arc::as_ptr(rows)).or_insert(arrays.into_bound_py_any(py)?).clone())
        };
        macro_rules! named {
            ($name:literal $(, $setting:expr)*) => {
                ($name, ($($setting,)*).into_bound_py_any(py)?)
            };
        }
        Ok(match &node.op {
            Op::Input => named!("input"),
            Op::Constant(tensor) => named!("constant", tensor.name()),
            Op::Narrow => named!("narrow"),
            Op::Reshape => named!("reshape"),
            Op::View { offset, strides } => {
                let slices =
                    shape::slices(self.0.shape(node.operands[0]), &node.shape, *offset, strides);
                let plain = |slice: shape::Slice| (slice.start, slice.step, slice.len, slice.axis);
                named!(
                    "view",
                    offset,
                    strides,
                    slices.map(|all| Vec::from_iter(all.into_iter().map(plain)))
                )
            }
            Op::Concat { axis } => named!("concat", axis),
            Op::Combine(factors) => named!("combine", factors),
            Op::Mix { axis, rows } => named!("mix", axis, matrix(rows)?),
            Op::Map(function) => {
                let parameters = match *function {
                    Function::Power(p) | Function::Elu(p) | Function::LeakyRelu(p) => vec![p],
                    Function::Clip(low, high) => vec![low, high],
                    _ => Vec::new(),
                };
                named!("map", format!("{function:?}").split('(').next(), parameters)
            }
            Op::Sample { .. } => named!("sample"),
            Op::Mul => named!("mul"),
            Op::MatMul => named!("matmul"),
            Op::Conv(how) => named!("conv", how.strides, how.dilations, how.padding, how.groups),
            Op::Compare(comparison) => named!("compare", format!("{comparison:?}")),
            Op::Where { .. } => named!("where"),
            Op::Max { axis, groups, .. } => named!("max", axis, matrix(groups)?),
            Op::Take { axis } => named!("take", axis),
            Op::Scatter { axis } => named!("scatter", axis),
        })
    }
}
