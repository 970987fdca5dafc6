//! What a picture of a layer needs.

use pullback_geometry::{
    Field, Geometry, PrincipalComponents, Result, Sampling, Settings, Workers, ensure_weights_fit,
    measure_with, principal_components,
};

use crate::representation::Representation;

/// One layer's fields and its principal components, on one grid.
#[derive(Debug, Clone)]
pub struct Portrait {
    /// The fields.
    pub geometry: Geometry,
    /// The components.
    pub components: PrincipalComponents,
}

impl Representation {
    /// The layer's top three principal components at the cell centres of a grid.
    pub fn principal_components(
        &self,
        grid: &[usize],
        workers: &mut Workers,
    ) -> Result<PrincipalComponents> {
        let grid = Sampling::Grid(grid.to_vec());
        ensure_weights_fit(&self.pipeline.graph, &self.pipeline.taps)?;
        Ok(principal_components(&self.pipeline, &self.manifold, &grid, workers)?.remove(0))
    }

    /// Measures the metric, and a field if it needs more, along the first two coordinates. Any
    /// others are held at their middle. By default the grid is coarser the costlier the model.
    pub fn portrait(
        &self,
        field: Field,
        cells: Option<usize>,
        workers: &mut Workers,
    ) -> Result<Portrait> {
        self.program()?;
        let k = self.manifold.dimension();
        let cells = cells
            .unwrap_or(self.affordable_samples(k.min(2)).clamp(16, if k == 1 { 512 } else { 128 }));
        let grid: Vec<_> = (0..k).map(|i| if i < 2 { cells } else { 1 }).collect();
        let settings = Settings {
            sampling: Sampling::Grid(grid.clone()),
            layers: Some(vec![self.layer().into()]),
            dtype: self.settings.dtype,
            ambient: self.settings.ambient,
            curvature: field.needs_curvature(),
            fields: vec![field],
            ..Settings::default()
        };
        let mut geometry = measure_with(self.model.as_ref(), &self.manifold, &settings, workers)?;
        // The coordinates that are held on purpose need no finer grid.
        if let Some(resolution) = geometry.layers_mut()[0].resolution_mut() {
            resolution.try_grid.iter_mut().for_each(|finer| finer.truncate(2));
            resolution.try_grid.take_if(|finer| grid.starts_with(finer));
        }
        Ok(Portrait { geometry, components: self.principal_components(&grid, workers)? })
    }
}
