//! Watching for what a trial at a few points has not seen: a switch that acts, or a pole.

use pullback_graph::{Graph, NodeId, Op, Pole, Switch};

use crate::Field;
use crate::engine::Tap;

/// Watching a larger rectifier would keep the planner from computing it in strips, and it acts.
const MOST_UNITS: usize = 1 << 17;
/// A point may come this much nearer to a pole than the trial did, before it is in doubt.
const NEARER: f64 = 4.0;

/// A node whose values are watched.
pub(super) enum Lookout {
    Switch(Switch),
    Pole(Pole),
    /// A divisor. Where it changes sign a layer can jump with no switch, as atan(y/x) does.
    Sign(NodeId),
    /// A single number, which is kept as a field of a layer.
    Field {
        layer: usize,
        field: Field,
        node: NodeId,
    },
}

impl Lookout {
    /// Those that some layers need.
    pub fn all(graph: &Graph, layers: &[NodeId]) -> Vec<Self> {
        let may_rest = |switch: &Switch| {
            graph[switch.node].size() <= MOST_UNITS
                || matches!(graph[switch.node].op, Op::Compare(_))
        };
        let switches = graph.switches(layers).into_iter().filter(may_rest).map(Self::Switch);
        let poles = graph.poles(layers);
        let signs = poles
            .iter()
            .filter(|pole| pole.distance(0.0) == 0.0)
            .map(|pole| Self::Sign(pole.witness));
        switches.chain(signs).chain(poles.iter().copied().map(Self::Pole)).collect()
    }

    pub fn witness(&self) -> NodeId {
        match self {
            Self::Switch(switch) => switch.witness,
            Self::Pole(pole) => pole.witness,
            Self::Sign(node) | Self::Field { node, .. } => *node,
        }
    }

    /// The field that it gives to a layer, if any.
    pub fn field_of(&self, wanted: usize) -> Option<Field> {
        match *self {
            Self::Field { layer, field, .. } if layer == wanted => Some(field),
            _ => None,
        }
    }

    /// The pole whose distance is watched, in place of the values themselves.
    #[inline]
    pub fn pole(&self) -> Option<Pole> {
        if let Self::Pole(pole) = self { Some(*pole) } else { None }
    }

    /// The range of what is watched, at each of the first points of a block.
    pub fn ranges(&self, tap: &Tap, points: usize) -> Vec<(f64, f64)> {
        let mut ranges = vec![EMPTY; points];
        match (tap, self.pole()) {
            (Tap::Jets(jets), None) => jets.widen(&mut ranges, |x| x),
            (Tap::Jets(jets), Some(pole)) => jets.widen(&mut ranges, |x| pole.distance(x)),
            (Tap::Reduced(tap), _) => {
                for (point, range) in ranges.iter_mut().enumerate() {
                    *range = tap.extent(point).into_iter().map(|x| (x, x)).fold(EMPTY, hull);
                }
            }
        }
        ranges
    }

    /// The range within which the trial's findings hold, given the range that it saw. A switch that
    /// it saw act has none.
    pub fn safe_range(&self, (low, high): (f64, f64)) -> Option<(f64, f64)> {
        match self {
            Self::Switch(switch) => switch.branch(low, high),
            Self::Pole(_) => Some((low / NEARER, f64::INFINITY)),
            // It cannot change its sign later without nearing the pole.
            Self::Sign(_) => None,
            // No value is within this range, so every one is looked at.
            Self::Field { .. } => Some(EMPTY),
        }
    }
}

/// The range that holds nothing.
pub(super) const EMPTY: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

/// The least range that holds two others. An end that is NaN does not count.
pub(super) fn hull(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0.min(b.0), a.1.max(b.1))
}
