//! Takes the nesting of names out of a model: local functions are written out where they are called,
//! each tensor of a subgraph gets a name of its own, and all constants move to the main graph.

use std::collections::HashMap;

use crate::Result;
use crate::error::{ensure, refusal};
use crate::proto::{AttributeProto, DataType, FunctionProto, GraphProto, NodeProto, TensorProto};

/// The most nodes that a model may have, with its functions written out.
const MAX_NODES: usize = 200_000;
/// How deep functions and subgraphs may lie within each other.
const MAX_DEPTH: usize = 32;
/// The most bytes that writing out functions may copy.
const MAX_COPIED: usize = 1 << 31;

/// The graph with no calls of functions, and with no constants but its own initializers.
pub(crate) fn flatten(mut graph: GraphProto, functions: &[FunctionProto]) -> Result<GraphProto> {
    let key = |function: &FunctionProto| {
        [&function.domain, &function.name, &function.overload].map(String::clone)
    };
    let mut walk = Walk {
        functions: functions.iter().map(|function| (key(function), function)).collect(),
        constants: std::mem::take(&mut graph.initializer),
        nodes: 0,
        copied: 0,
    };
    graph.node = walk.nodes(graph.node, &mut Scope::default())?;
    Ok(GraphProto { initializer: walk.constants, ..graph })
}

struct Walk<'a> {
    functions: HashMap<[String; 3], &'a FunctionProto>,
    constants: Vec<TensorProto>,
    nodes: usize,
    copied: usize,
}

/// What names mean within a function or a subgraph.
#[derive(Default)]
struct Scope<'a> {
    /// What is put after each name that is defined here.
    suffix: String,
    names: HashMap<String, String>,
    outer: Option<&'a Scope<'a>>,
    /// The attributes of the call that this lies in.
    attributes: &'a [AttributeProto],
    depth: usize,
}

impl Scope<'_> {
    fn find(&self, name: &str) -> String {
        match (self.names.get(name), self.outer) {
            (Some(found), _) => found.clone(),
            (None, Some(outer)) => outer.find(name),
            (None, None) => name.into(),
        }
    }

    fn define(&mut self, name: &mut String) {
        if !name.is_empty() && !self.suffix.is_empty() {
            let own = || format!("{name}{}", self.suffix);
            *name = self.names.entry(name.clone()).or_insert_with(own).clone();
        }
    }
}

impl Walk<'_> {
    fn nodes(&mut self, nodes: Vec<NodeProto>, scope: &mut Scope) -> Result<Vec<NodeProto>> {
        ensure!(scope.depth <= MAX_DEPTH, "functions or subgraphs lie more than {MAX_DEPTH} deep");
        let mut flat = Vec::new();
        for mut node in nodes {
            self.nodes += 1;
            ensure!(self.nodes <= MAX_NODES, "the model has more than {MAX_NODES} nodes");
            node.input.iter_mut().for_each(|name| *name = scope.find(name));
            let attributes = std::mem::take(&mut node.attribute).into_iter();
            for attribute in attributes {
                node.attribute.extend(self.attribute(attribute, scope)?);
            }
            node.output.iter_mut().for_each(|name| scope.define(name));
            let key = [&node.domain, &node.op_type, &node.overload].map(String::clone);
            if let Some(function) = self.functions.get(&key) {
                flat.extend(self.call(function, node, scope.depth)?);
            } else if let Some(constant) = as_constant(&node) {
                self.constants.push(constant);
            } else {
                flat.push(node);
            }
        }
        Ok(flat)
    }

    /// An attribute's value in this scope. One that the call leaves out has none.
    fn attribute(
        &mut self,
        mut attribute: AttributeProto,
        scope: &Scope,
    ) -> Result<Option<AttributeProto>> {
        if !attribute.ref_attr_name.is_empty() {
            let given = scope.attributes.iter().find(|given| given.name == attribute.ref_attr_name);
            let Some(given) = given else { return Ok(None) };
            self.count_copies(given, 1)?;
            return Ok(Some(AttributeProto { name: attribute.name, ..given.clone() }));
        }
        self.nodes += usize::from(attribute.g.is_some());
        if let Some(graph) = &mut attribute.g {
            let mut inner = Scope {
                suffix: format!("#{}", self.nodes),
                names: HashMap::new(),
                outer: Some(scope),
                attributes: scope.attributes,
                depth: scope.depth + 1,
            };
            graph.input.iter_mut().for_each(|info| inner.define(&mut info.name));
            graph.initializer.iter_mut().for_each(|tensor| inner.define(&mut tensor.name));
            self.constants.append(&mut graph.initializer);
            graph.node = self.nodes(std::mem::take(&mut graph.node), &mut inner)?;
            graph.output.iter_mut().for_each(|info| info.name = inner.find(&info.name));
        }
        Ok(Some(attribute))
    }

    fn call(
        &mut self,
        function: &FunctionProto,
        node: NodeProto,
        depth: usize,
    ) -> Result<Vec<NodeProto>> {
        if node.input.len() > function.input.len() || node.output.len() > function.output.len() {
            return Err(refusal!("a call of {:?} does not fit that function", function.name));
        }
        self.count_copies(function, 1)?;
        self.nodes += node.output.len();
        let given = node.input.iter().cloned().chain(std::iter::repeat(String::new()));
        let attributes = [&node.attribute[..], &function.attribute_proto].concat();
        let mut scope = Scope {
            suffix: format!("#{}", self.nodes),
            names: function.input.iter().cloned().zip(given).collect(),
            outer: None,
            attributes: &attributes,
            depth: depth + 1,
        };
        let mut nodes = self.nodes(function.node.clone(), &mut scope)?;
        nodes.extend(function.output.iter().zip(&node.output).map(|(own, name)| NodeProto {
            op_type: "Identity".into(),
            input: vec![scope.find(own)],
            output: vec![name.clone()],
            ..NodeProto::default()
        }));
        // They belong to the module that the call belongs to.
        let notes = NodeProto {
            name: node.name,
            metadata_props: node.metadata_props,
            ..NodeProto::default()
        };
        self.count_copies(&notes, nodes.len())?;
        for inner in &mut nodes {
            (inner.name, inner.metadata_props) = (notes.name.clone(), notes.metadata_props.clone());
        }
        Ok(nodes)
    }

    fn count_copies(&mut self, message: &impl prost::Message, count: usize) -> Result<()> {
        self.copied += count * message.encoded_len();
        ensure!(self.copied <= MAX_COPIED, "the model's functions unfold to more than 2 GiB");
        Ok(())
    }
}

/// The value of a `Constant` node, so that it is decoded once, like any weight.
fn as_constant(node: &NodeProto) -> Option<TensorProto> {
    let ("Constant", [name], [value]) = (&*node.op_type, &node.output[..], &node.attribute[..])
    else {
        return None;
    };
    let AttributeProto { f, i, floats, ints, .. } = value;
    let of = |data_type: DataType, dims| TensorProto {
        data_type: data_type.into(),
        dims,
        ..TensorProto::default()
    };
    let real = |dims, float_data| TensorProto { float_data, ..of(DataType::Float, dims) };
    let whole = |dims, int64_data| TensorProto { int64_data, ..of(DataType::Int64, dims) };
    let tensor = match value.name.as_str() {
        "value" => value.t.clone()?,
        "value_float" => real(vec![], vec![*f]),
        "value_floats" => real(vec![floats.len() as i64], floats.clone()),
        "value_int" => whole(vec![], vec![*i]),
        "value_ints" => whole(vec![ints.len() as i64], ints.clone()),
        _ => return None,
    };
    Some(TensorProto { name: name.clone(), ..tensor })
}
