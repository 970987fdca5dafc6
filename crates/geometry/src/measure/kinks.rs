//! Deciding, once all points are there, how a layer's curvature accounts for its kinks.

use pullback_graph::Breaks;

use super::Measurement;
use super::record::SWITCHED;
use crate::{Layer, Status};

impl Measurement {
    /// Gives a layer with kinks the default window, or else marks its points. `breaks` are those
    /// that the trial found.
    pub(super) fn account_for_kinks(&self, layer: &mut Layer, breaks: Breaks) {
        let has_switched = layer.status.iter().any(|status| status & SWITCHED != 0);
        layer.status.iter_mut().for_each(|status| *status &= !SWITCHED);
        layer.kinked = breaks.any() || has_switched;
        // Between the jumps of a layer that has no other breaks, pointwise curvature is all there is.
        let only_jumps = !breaks.kinks && layer.status.contains(&(Status::Jump as u8));
        if !layer.kinked
            || only_jumps
            || !self.streams.second_order
            || self.outline.requested_scale.is_some()
        {
            return;
        }
        layer.scale = self.default_scale.clone();
        for point in 0..if layer.scale.is_none() { layer.status.len() } else { 0 } {
            if layer.status[point] == Status::Ok as u8 {
                layer.mark(point, Status::Kinked);
            }
        }
    }
}
