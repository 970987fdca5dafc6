//! Amending a result with what its measurement could not know, as a fit does.

use super::{Field, Geometry, Layer, Resolution, Status};

impl Geometry {
    /// The layers, to be amended.
    pub fn layers_mut(&mut self) -> &mut [Layer] {
        &mut self.layers
    }

    /// Marks the points that are off the manifold, whatever was found there.
    pub(crate) fn mark_outside(&self, layer: &mut Layer) {
        let (coordinates, mut place) = (&self.manifold.coordinates, vec![0.0; layer.dimension]);
        for point in 0..if self.manifold.is_simplex() { layer.status.len() } else { 0 } {
            self.sampling.write(coordinates, point, &mut place);
            if self.manifold.excludes(&place) {
                layer.leave_out(point);
            }
        }
    }

    /// Takes over the layers of another result at the same points.
    pub fn append(&mut self, other: Self) {
        self.layers.extend(other.layers);
    }
}

impl Layer {
    /// Gives it the name and the number of units of the layer that it stands for.
    pub fn rename(&mut self, name: &str, units: usize) {
        (self.name, self.units) = (name.into(), units);
    }

    /// Marks a point, and blanks its curvature.
    pub fn mark(&mut self, point: usize, status: Status) {
        self.status[point] = status as u8;
        self.blank(point, |field| field.needs_curvature() && field != Field::Christoffel);
    }

    /// Marks a point as off the manifold.
    pub(crate) fn leave_out(&mut self, point: usize) {
        self.status[point] = Status::Outside as u8;
        self.blank(point, |_| true);
    }

    /// Sets some of the fields to NaN at a point.
    pub fn blank(&mut self, point: usize, is_blanked: impl Fn(Field) -> bool) {
        for (field, values) in self.fields.iter_mut().filter(|entry| is_blanked(*entry.0)) {
            let width = field.width(self.dimension);
            values[point * width..][..width].fill(f64::NAN);
        }
    }

    /// Whether the grid resolves it, to be amended.
    pub fn resolution_mut(&mut self) -> &mut Option<Resolution> {
        &mut self.resolution
    }

    /// Sets a field's 95% intervals: all the lower ends, then all the upper ends.
    pub fn set_interval(&mut self, field: Field, ends: Vec<f64>) {
        self.intervals.insert(field, ends.into());
    }

    /// Sets the 95% intervals of ∫dA and of ∫K dA.
    pub fn set_integral_intervals(&mut self, area: Option<(f64, f64)>, total: Option<(f64, f64)>) {
        (self.area_interval, self.total_curvature_interval) = (area, total);
    }
}
