//! Parts of a layer, named as in NumPy: `name[3]`, `name[*]`, `name[-1, 256:320]`, `name[mean]`.
//! A `*` before the brackets makes a pattern of the name, such as `blocks.*[-1]`.

use pullback_graph::{Graph, NodeId};

use crate::error::demand;
use crate::{Error, Result};

/// The most layers that one name may stand for.
const MAX_LAYERS: usize = 4096;

/// A layer's name, with what to do along each of its first axes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    /// The name as a whole.
    pub name: String,
    /// The layer that it is a part of.
    pub base: String,
    axes: Vec<String>,
}

/// `len` positions along an axis: `start`, `start + step`, and so on.
#[derive(Clone, Copy)]
struct Run {
    start: usize,
    step: usize,
    len: usize,
}

impl Selection {
    /// Reads a name. One that `is_known` is taken whole, whatever it ends in.
    pub fn parse(name: &str, is_known: impl Fn(&str) -> bool) -> Self {
        let parts = name.strip_suffix(']').and_then(|name| name.rsplit_once('['));
        let (base, axes) = match parts.filter(|_| !is_known(name)) {
            Some((base, axes)) => (base, axes.split(',').map(|axis| axis.trim().into()).collect()),
            None => (name, Vec::new()),
        };
        Self { name: name.into(), base: base.into(), axes }
    }

    /// What some names stand for, with each pattern replaced by the `known` layers that fit it.
    pub fn all(names: &[String], known: &[String]) -> Result<Vec<Self>> {
        let is_known = |name: &str| known.iter().any(|known| known == name);
        let mut all = Vec::new();
        for name in names {
            let selection = Self::parse(name, is_known);
            if !selection.base.contains('*') || is_known(&selection.base) {
                all.push(selection);
                continue;
            }
            let (indices, before) = (&name[selection.base.len()..], all.len());
            all.extend(known.iter().filter(|known| fits(&selection.base, known)).map(|base| {
                Self {
                    name: format!("{base}{indices}"),
                    base: base.clone(),
                    axes: selection.axes.clone(),
                }
            }));
            demand!(
                all.len() > before,
                "no layer fits the pattern {name:?}",
                "a * stands for one part of a path, without dots, as in \"blocks.*.mlp\""
            );
        }
        Ok(all)
    }

    /// Whether it leaves nothing of the base layer out.
    pub(crate) fn is_whole(&self) -> bool {
        self.axes.iter().all(|choice| choice == ":")
    }

    /// The selected parts of the base layer's node, each with its own name.
    pub fn apply(&self, graph: &mut Graph, node: NodeId) -> Result<Vec<(String, NodeId)>> {
        let (name, base, shape) = (&self.name, &self.base, self.shape_of(graph, node)?);
        // Each part, with its indices so far. The axes that remain are those of slices.
        let (mut parts, mut axis) = (vec![(Vec::new(), node)], 0);
        for (choice, &len) in self.axes.iter().zip(&shape) {
            let choices: Vec<_> = match choice.as_str() {
                "*" => (0..len.min(MAX_LAYERS + 1)).map(|position| position.to_string()).collect(),
                _ => vec![choice.into()],
            };
            demand!(
                (1..=MAX_LAYERS).contains(&(parts.len() * choices.len())),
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
            axis += usize::from(choice.contains(':'));
        }
        let expanded = self.axes.iter().any(|choice| choice == "*");
        let named = |(indices, node): (Vec<String>, _)| {
            (if expanded { format!("{base}[{}]", indices.join(",")) } else { name.into() }, node)
        };
        Ok(parts.into_iter().map(named).collect())
    }

    /// The shape of the one part of `whole` that this names, which must be one that can be replaced.
    pub(crate) fn part_shape(&self, graph: &mut Graph, whole: NodeId) -> Result<Vec<usize>> {
        let name = &self.name;
        demand!(
            !self.axes.iter().any(|choice| matches!(&**choice, "*" | "mean" | "sum" | "max")),
            "{name:?} is not one part of a layer, so it cannot vary",
            "give positions and slices, such as [-1] or [2, 0:64]"
        );
        let part = self.apply(graph, whole)?[0].1;
        Ok(graph.shape(part).to_vec())
    }

    /// `whole`, with the elements of `new` in place of the selected ones.
    pub(crate) fn replace(&self, graph: &mut Graph, whole: NodeId, new: NodeId) -> Result<NodeId> {
        let (mut part, mut levels) = (whole, Vec::new());
        for (axis, choice) in self.axes.iter().enumerate() {
            let run = self.run(choice, graph.shape(whole)[axis])?;
            levels.push((part, axis, run));
            part = graph.slice(part, axis, run.start, run.step as isize, run.len)?;
        }
        let shape = graph.shape(part).to_vec();
        let mut filled = graph.reshape(new, &shape)?;
        for (old, axis, Run { start, step, len }) in levels.into_iter().rev() {
            let total = graph.shape(old)[axis];
            filled = if step == 1 {
                let before = graph.slice(old, axis, 0, 1, start)?;
                let after = graph.slice(old, axis, start + len, 1, total - start - len)?;
                let parts = [before, filled, after].into_iter().filter(|&x| graph[x].size() > 0);
                graph.concat(&parts.collect::<Vec<_>>(), axis)?
            } else {
                let mut sources = Vec::from_iter(0..total);
                (0..len).for_each(|n| sources[start + n * step] = total + n);
                let both = graph.concat(&[old, filled], axis)?;
                graph.gather(both, axis, &sources)?
            };
        }
        Ok(filled)
    }

    fn shape_of(&self, graph: &Graph, node: NodeId) -> Result<Vec<usize>> {
        let (name, base, shape) = (&self.name, &self.base, graph.shape(node));
        demand!(
            self.axes.len() <= shape.len(),
            "{name:?} has more indices than {base:?} has axes",
            "its shape is {shape:?}, without the batch axis"
        );
        Ok(shape.to_vec())
    }

    fn choose(&self, graph: &mut Graph, node: NodeId, axis: usize, choice: &str) -> Result<NodeId> {
        let one = match choice {
            "mean" => graph.mean(node, axis)?,
            "sum" => graph.sum(node, axis)?,
            "max" => graph.max(node, axis)?,
            _ => {
                let Run { start, step, len } = self.run(choice, graph.shape(node)[axis])?;
                graph.slice(node, axis, start, step as isize, len)?
            }
        };
        Ok(if choice.contains(':') { one } else { graph.index(one, axis, 0)? })
    }

    /// The positions of `3`, `-1`, `2:5` or `::2` along an axis of some length.
    fn run(&self, choice: &str, len: usize) -> Result<Run> {
        let (name, len) = (&self.name, len as i64);
        let malformed = || Error::Invalid {
            message: format!("{choice:?} in {name:?} is not an index"),
            help:
                "write a position, a slice such as 0:64, * for each position, or mean, sum or max"
                    .into(),
        };
        let number = |text: &str| (!text.is_empty()).then(|| text.parse::<i64>()).transpose();
        let numbers: std::result::Result<Vec<_>, _> =
            choice.split(':').map(str::trim).map(number).collect();
        let from_start = |position: i64| if position < 0 { position + len } else { position };
        let (start, end, step) = match numbers.map_err(|_| malformed())?[..] {
            [Some(position)] => (position, from_start(position).saturating_add(1), 1),
            [start, end] | [start, end, None] => (start.unwrap_or(0), end.unwrap_or(len), 1),
            [start, end, Some(step @ 1..)] => (start.unwrap_or(0), end.unwrap_or(len), step),
            _ => return Err(malformed()),
        };
        // NumPy would cut a slice short, and a head that is not there would look like a small one.
        demand!(
            (-len..len).contains(&start) && (-len..=len).contains(&end),
            "{name:?} is past an axis of length {len}",
            "count from 0, or back from -1"
        );
        let (start, end) = (from_start(start) as usize, from_start(end) as usize);
        demand!(start < end, "{name:?} is empty", "let a slice end after its start");
        let step = step.min(len) as usize;
        Ok(Run { start, step, len: (end - start).div_ceil(step) })
    }
}

/// Whether a name fits a pattern, in which `*` stands for any text without `.` or `:`.
fn fits(pattern: &str, name: &str) -> bool {
    let is_separator = |letter| matches!(letter, '.' | ':');
    let part_fits = |(pattern, name): (&str, &str)| {
        let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
        let (middle, tail) = tail.rsplit_once('*').unwrap_or(("", tail));
        let inner = name.strip_prefix(head).and_then(|rest| rest.strip_suffix(tail));
        let after = |rest, piece| Some(str::split_once(rest, piece)?.1);
        inner.and_then(|inner| middle.split('*').try_fold(inner, after)).is_some()
    };
    pattern.matches(is_separator).eq(name.matches(is_separator))
        && pattern.split(is_separator).zip(name.split(is_separator)).all(part_fits)
}
