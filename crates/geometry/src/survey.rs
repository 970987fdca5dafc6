//! One model over many manifolds: means with their standard errors.

use std::borrow::Borrow;
use std::fmt::{Display, Formatter};

use ndarray::{Array, ArrayD};

use crate::result::number;
use crate::statistics::Mean;
use crate::text::columns;
use crate::{
    Field, Geometry, Layer, Manifold, ManifoldInfo, Model, Quantity, Result, Settings, Summary,
    Workers, check_interrupt, ensure, measure_with,
};

/// Results for the same layers at the same points of different manifolds. It displays as a table.
///
/// ```
/// use pullback_geometry::{Manifold, Quantity, Settings, Workers, survey};
/// use ndarray::{ArrayD, array};
///
/// let line = |end: f64| Manifold::span(&[array![0.0].into_dyn().view(), array![end].into_dyn().view()]);
/// let lines = [line(1.0)?, line(3.0)?];
/// let survey = survey(None, &lines, &Settings::on_grid(4), &mut Workers::default())?;
/// let stretch = survey.means("input", Quantity::Stretch)?[0];
/// assert_eq!((stretch.value, stretch.standard_error, stretch.count), (2.0, 1.0, 2));
/// # Ok::<(), pullback_geometry::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Survey<G = Geometry>(Vec<G>);

/// [`measure_with`] over each of some manifolds that have the same coordinates.
pub fn survey(
    model: Option<&Model>,
    manifolds: &[Manifold],
    settings: &Settings,
    workers: &mut Workers,
) -> Result<Survey> {
    check_surveyed(&Vec::from_iter(manifolds.iter().map(|manifold| &**manifold)))?;
    let results = manifolds.iter().map(|manifold| measure_with(model, manifold, settings, workers));
    Survey::new(results.collect::<Result<_>>()?)
}

/// Refuses manifolds whose points do not correspond.
pub fn check_surveyed(manifolds: &[&ManifoldInfo]) -> Result<()> {
    ensure!(!manifolds.is_empty(), "a survey has no manifolds", "give a list of them");
    for (n, manifold) in manifolds.iter().enumerate() {
        ensure!(
            manifold.coordinates == manifolds[0].coordinates
                && manifold.is_simplex() == manifolds[0].is_simplex(),
            "manifold {n} of the survey has other coordinates than manifold 0",
            "give manifolds of one kind, whose coordinates have the same names and ranges"
        );
    }
    Ok(())
}

fn check_alike(all: &[&Geometry]) -> Result<()> {
    check_surveyed(&Vec::from_iter(all.iter().map(|result| result.manifold())))?;
    let kinds = |result: &Geometry| {
        let kind =
            |layer: &Layer| (layer.name.clone(), layer.ambient, Vec::from_iter(layer.fields()));
        Vec::from_iter(result.layers.iter().map(kind))
    };
    for (n, result) in all.iter().enumerate() {
        ensure!(
            result.sampling == all[0].sampling
                && result.smoothing == all[0].smoothing
                && kinds(result) == kinds(all[0]),
            "result {n} of the survey has other points, layers or fields, or another smoothing, than result 0",
            "measure all alike; for inputs of different lengths name one token, as in \"name[-1]\""
        );
    }
    Ok(())
}

impl<G: Borrow<Geometry>> Survey<G> {
    /// A survey of results that have been measured already.
    pub fn new(results: Vec<G>) -> Result<Self> {
        check_alike(&Vec::from_iter(results.iter().map(G::borrow)))?;
        Ok(Self(results))
    }

    /// The result for each manifold.
    pub fn results(&self) -> &[G] {
        &self.0
    }

    /// The result for each manifold.
    pub fn into_results(self) -> Vec<G> {
        self.0
    }

    /// The same survey as one type, whatever holds its results.
    pub fn borrowed(&self) -> Survey<&Geometry> {
        Survey(self.0.iter().map(G::borrow).collect())
    }

    /// The first result, which has the points, the layers and the fields of all.
    pub fn first(&self) -> &Geometry {
        self.0[0].borrow()
    }

    /// One layer in each result.
    pub fn layers(&self, name: &str) -> Result<impl Iterator<Item = (&Geometry, &Layer)>> {
        let position = self.first().position(name)?;
        Ok(self.0.iter().map(G::borrow).map(move |result| (result, &result.layers[position])))
    }

    /// The mean over the manifolds at each point, with the shape of the quantity in one result. A
    /// manifold is left out at the points where it has no value.
    pub fn means(&self, layer: &str, quantity: Quantity) -> Result<ArrayD<Mean>> {
        self.borrowed().mean_array(layer, quantity)
    }

    /// The mean of each of the numbers that a function reads from a layer.
    pub fn means_of<E: From<crate::Error>>(
        &self,
        layer: &str,
        mut read: impl FnMut(&Geometry, &Layer) -> std::result::Result<Vec<f64>, E>,
    ) -> std::result::Result<Vec<Mean>, E> {
        let mut means = Vec::<Mean>::new();
        for (result, layer) in self.layers(layer)? {
            check_interrupt()?;
            let numbers = read(result, layer)?;
            means.resize(numbers.len(), Mean::default());
            means.iter_mut().zip(numbers).for_each(|(mean, number)| mean.add(number));
        }
        Ok(means)
    }
}

impl<G: Borrow<Geometry>> Display for Survey<G> {
    fn fmt(&self, out: &mut Formatter) -> std::fmt::Result {
        self.borrowed().table(out)
    }
}

impl Survey<&Geometry> {
    fn mean_array(&self, layer: &str, quantity: Quantity) -> Result<ArrayD<Mean>> {
        ensure!(
            quantity != Field::Prediction.into(),
            "the numbers of classes have no mean",
            "take the mean of \"confidence\""
        );
        let (k, sampling) = (self.first().manifold.dimension(), self.first().sampling());
        let (components, points) = (vec![k; quantity.rank()], Vec::from_iter(0..sampling.count()));
        let shape = [sampling.shape(), &components].concat();
        let bytes = size_of::<Mean>() * shape.iter().product::<usize>();
        crate::ensure_memory(bytes as f64, "this mean", |_| "free some memory".into())?;
        let mut means = Array::default((points.len(), components.iter().product()));
        for (mut column, indices) in
            means.columns_mut().into_iter().zip(ndarray::indices(components))
        {
            let indices = ndarray::Dimension::as_array_view(&indices).to_vec();
            let read = |result: &Geometry, layer: &Layer| {
                result.quantity(layer, quantity, &indices, &points)
            };
            column.assign(&Array::from(self.means_of(layer, read)?));
        }
        Ok(means.into_shape_with_order(shape).expect("there is a mean for each component"))
    }

    fn table(&self, out: &mut Formatter) -> std::fmt::Result {
        let (first, count) = (self.first(), self.0.len());
        writeln!(out, "survey of {count}, with means and standard errors: {}\n", first.heading())?;
        let size = first.manifold.name_of_size();
        let mut rows =
            vec![["layer", size, "∫K dA", "marked", "not resolved"].map(String::from).to_vec()];
        for (position, layer) in first.layers.iter().enumerate() {
            let results = self.0.iter();
            let all =
                Vec::from_iter(results.map(|result| result.summary(&result.layers[position])));
            let mean =
                |entry: fn(&Summary) -> Option<f64>| Mean::from_iter(all.iter().filter_map(entry));
            let cell = |Mean { value, standard_error, count: counted, .. }| match counted {
                0 => "–".into(),
                1 => number(value),
                _ => format!("{} ± {}", number(value), number(standard_error)),
            } + &if (1..count).contains(&counted) { format!(" (of {counted})") } else { String::new() };
            rows.push(vec![
                layer.name.clone(),
                cell(mean(|summary| summary.area)),
                cell(mean(|summary| summary.total_curvature)),
                crate::result::percent(mean(|summary| Some(summary.marked)).value),
                all.iter().filter(|summary| summary.resolved == Some(false)).count().to_string(),
            ]);
        }
        if first.manifold.dimension() != 2 {
            rows.iter_mut().for_each(|row| drop(row.remove(2)));
        }
        writeln!(out, "{}", columns(&rows, |column| column > 0))
    }
}
