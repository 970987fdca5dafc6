//! Parts of a layer, named as in NumPy: `name[3]`, `name[*]`, `name[:, mean, mean]`.

use pullback_graph::{Graph, NodeId};

use crate::{Error, Result, ensure};

/// The most layers that one name may stand for.
const MAX_LAYERS: usize = 4096;

/// A layer's name, with what to do along each of its first axes.
pub(super) struct Selection<'a> {
    pub name: &'a str,
    pub base: &'a str,
    axes: Vec<&'a str>,
}

impl<'a> Selection<'a> {
    /// The whole layer of that name.
    pub fn whole(name: &'a str) -> Self {
        Self { name, base: name, axes: Vec::new() }
    }

    pub fn parse(name: &'a str) -> Self {
        match name.strip_suffix(']').and_then(|name| name.rsplit_once('[')) {
            Some((base, axes)) => {
                Self { name, base, axes: axes.split(',').map(str::trim).collect() }
            }
            None => Self::whole(name),
        }
    }

    /// The selected parts of the base layer's node, each with its own name.
    pub fn apply(&self, graph: &mut Graph, node: NodeId) -> Result<Vec<(String, NodeId)>> {
        let (name, base, shape) = (self.name, self.base, graph.shape(node).to_vec());
        ensure!(
            self.axes.len() <= shape.len(),
            "{name:?} has more indices than {base:?} has axes",
            "its shape is {shape:?}, without the batch axis"
        );
        // Each part, with its indices so far. The axes that remain are those marked ":".
        let (mut parts, mut axis) = (vec![(Vec::new(), node)], 0);
        for (&choice, &len) in self.axes.iter().zip(&shape) {
            let choices: Vec<_> = match choice {
                "*" => (0..len.min(MAX_LAYERS + 1)).map(|position| position.to_string()).collect(),
                _ => vec![choice.into()],
            };
            let count = parts.len() * choices.len();
            ensure!(
                (1..=MAX_LAYERS).contains(&count),
                "{name:?} stands for no layer, or for more than {MAX_LAYERS}",
                "name fewer, or pool with [mean]"
            );
            for (indices, node) in std::mem::take(&mut parts) {
                for choice in &choices {
                    parts.push((
                        [&indices[..], std::slice::from_ref(choice)].concat(),
                        self.choose(graph, node, axis, choice)?,
                    ));
                }
            }
            axis += usize::from(choice == ":");
        }
        let expanded = self.axes.contains(&"*");
        let named = |(indices, node): (Vec<String>, _)| {
            (if expanded { format!("{base}[{}]", indices.join(",")) } else { name.into() }, node)
        };
        Ok(parts.into_iter().map(named).collect())
    }

    fn choose(&self, graph: &mut Graph, node: NodeId, axis: usize, choice: &str) -> Result<NodeId> {
        let (name, len) = (self.name, graph.shape(node)[axis] as i64);
        let (node, position) = match (choice, choice.parse::<i64>()) {
            (":", _) => return Ok(node),
            ("mean", _) => (graph.mean(node, axis)?, 0),
            ("sum", _) => (graph.sum(node, axis)?, 0),
            ("max", _) => (graph.max(node, axis)?, 0),
            (_, Ok(position)) => {
                ensure!(
                    (-len..len).contains(&position),
                    "{name:?} is past an axis of length {len}",
                    "count from 0, or back from -1"
                );
                (node, position.rem_euclid(len) as usize)
            }
            _ => {
                let help =
                    "write a position, * for each position, : to keep an axis, or mean, sum or max";
                return Err(Error::invalid(
                    format!("{choice:?} in {name:?} is not an index"),
                    help,
                ));
            }
        };
        Ok(graph.index(node, axis, position)?)
    }
}
