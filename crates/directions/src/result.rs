//! The directions at one input, as users see them.

use ndarray::{ArrayD, ArrayViewD, Axis};
use pullback_geometry::linear::{distance, norm};
use pullback_geometry::text::columns;
use pullback_geometry::{
    Ambient, Coordinate, Error, Manifold, Model, Pipeline, Result, Workers, ensure,
    ensure_weights_fit,
};
use pullback_graph::Precision;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::basis::random_unit;
use crate::freeze::{Frozen, freeze};
use crate::jacobian::{Jacobian, Map, Multiplier};
use crate::search::{Found, Search};
use crate::{DirectionSettings, Input};

/// A smaller difference between the slopes on two sides of an input, as a share of them, is no kink.
const LEAST_KINK: f64 = 0.01;

/// The directions that a layer stretches most or least at one input.
#[derive(Debug, Clone, PartialEq)]
pub struct Directions {
    pub(crate) input: Input,
    pub(crate) vectors: ArrayD<f64>,
    pub(crate) each: Vec<Direction>,
    pub(crate) provenance: Provenance,
}

/// What is known of one direction v.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Direction {
    /// σ = |Jv|, by which the layer multiplies a small step along it.
    pub stretch: f64,
    /// |JᵀJv − σ²v| / σ², which bounds the relative error of σ. Where σ is 0, it is |Jv| over the
    /// largest stretch. It is never less than rounding can account for.
    pub residual: f64,
    /// Whether the residual is within the tolerance, or is at most 0.01 and all due to rounding.
    pub converged: bool,
    /// False if another direction has the same stretch to within their errors. Any mixture of the
    /// two is then as good.
    pub unique: bool,
    /// Whether the stretch is zero, or too small to tell from zero. It is then given as 0.
    pub below_rounding: bool,
}

/// Where some directions are from, and what holds for all of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Provenance {
    /// The model's name.
    pub model: String,
    /// The layer's name.
    pub layer: String,
    /// Whether they are the least stretched, and not the most.
    pub least: bool,
    /// The type that the model was computed in.
    pub dtype: Precision,
    /// How the layer was measured.
    pub ambient: Ambient,
    /// Under the Fisher metric, what the layer was found to hold.
    pub reading: Option<String>,
    /// The device, unless it was our own kernels.
    pub device: Option<String>,
    /// The seed of the search.
    pub seed: u64,
    /// The residual that it aimed for.
    pub tolerance: f64,
    /// The products with the metric that it took.
    pub products: usize,
    /// The error that rounding leaves in any stretch.
    pub rounding: f64,
    /// Whether the input lies on a kink, so that the directions are those of one side of it.
    pub on_kink: bool,
}

/// Finds the directions that a layer stretches most or least at an input, without forming J.
///
/// ```
/// use ndarray::array;
/// use pullback_directions::directions;
/// use pullback_geometry::{Model, Workers};
///
/// # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).unwrap();
/// let (model, x) = (Model::load("examples/xor.onnx")?, array![1.0, 0.0, 0.6, 0.8]);
/// let found = directions(&model, x, "hidden0", &Default::default(), &mut Workers::default())?;
/// assert_eq!(found.vectors().shape(), [4, 4]);
/// let plane = found.manifold(&[0, 1], None)?;
/// # assert_eq!(plane.dimension(), 2);
/// # Ok::<(), pullback_geometry::Error>(())
/// ```
pub fn directions(
    model: &Model,
    input: impl Into<Input>,
    layer: &str,
    settings: &DirectionSettings,
    workers: &mut Workers,
) -> Result<Directions> {
    find(model, input.into(), layer, settings, workers)
}

fn find(
    model: &Model,
    input: Input,
    layer: &str,
    settings: &DirectionSettings,
    workers: &mut Workers,
) -> Result<Directions> {
    let point = Vec::from_iter(input.values.iter().copied());
    ensure!(
        !point.is_empty() && point.iter().all(|x| x.is_finite()),
        "the input is empty, or holds NaN or infinity",
        "give finite numbers"
    );
    let count = settings.checked_count(point.len())?;
    let mut pipeline =
        Pipeline::near(model, input.values.view(), layer, settings.dtype, settings.ambient)?;
    let units = pipeline.graph[pipeline.taps[0]].size();
    ensure!(units > 0, "the layer {layer:?} has no units", "name another layer");

    let random = &mut ChaCha8Rng::seed_from_u64(settings.seed);
    let heading = random_unit(point.len(), random);
    let Frozen { maps, slope, slope_before, program } =
        freeze(&pipeline, &point, &heading, workers)?;
    ensure!(
        norm(&slope).is_finite(),
        "the layer {layer:?} has no finite derivative at this input",
        "move the input a little if it lies on a pole, or use float64 if the layer overflows"
    );
    let [forward, backward] = maps;
    let forward = Map::new(forward, count + 1, workers)?;
    drop(program);
    if workers.device().is_none() {
        ensure_weights_fit(&backward.0, &[backward.1])?;
    }
    let maps = [forward, Map::new(backward, count + 1, workers)?];
    let [forward, backward] = maps.each_ref().map(|map| Multiplier::new(map, workers.threads()));
    let jacobian = &Jacobian { forward, backward };
    let jitter = jacobian.jitter(random)?;
    let error = 16.0 * jitter.max(jacobian.noise() * norm(&slope));
    let device = workers.device().map(|device| device.name().to_owned());
    if let Some(device) = &device {
        ensure!(
            jacobian.forward.times(&[heading], |own| distance(&own, &slope))?[0] <= error,
            "the device {device} does not give the layer's derivative as the CPU does",
            "leave the device out, or use float64"
        );
    }
    let on_kink = slope_before.is_some_and(|before| {
        distance(&before, &slope) > error.max(LEAST_KINK * norm(&slope).max(norm(&before)))
    });

    let DirectionSettings { least, max_products, seed, ambient, .. } = *settings;
    let tolerance = settings.tolerance_in(pipeline.precision);
    let search = Search { jacobian, count, least, tolerance, max_products, jitter };
    let Found { vectors, directions, rounding, products } = search.run(random, workers)?;
    let shape = [&[count], input.values.shape()].concat();
    let vectors = vectors.into_iter().flat_map(with_fixed_sign).collect();
    Ok(Directions {
        input,
        vectors: ArrayD::from_shape_vec(shape, vectors).expect("a direction has the input's size"),
        each: directions,
        provenance: Provenance {
            model: model.name().into(),
            layer: pipeline.names.remove(0),
            least,
            dtype: pipeline.precision,
            ambient,
            reading: pipeline.readings.remove(0),
            device,
            seed,
            tolerance,
            products,
            rounding,
            on_kink,
        },
    })
}

/// Makes the largest element positive: the first of them, if several are nearly as large.
fn with_fixed_sign(vector: Vec<f64>) -> impl Iterator<Item = f64> {
    let largest = vector.iter().fold(0.0, |most, x| x.abs().max(most));
    let sign = vector.iter().find(|x| x.abs() >= 0.99 * largest).map_or(1.0, |x| x.signum());
    vector.into_iter().map(move |x| sign * x)
}

impl Direction {
    /// What is doubtful about it, in a few words. It is empty if nothing is.
    pub fn marks(&self) -> String {
        let marks = [
            (!self.converged, "not converged"),
            (self.below_rounding, "zero to rounding"),
            // Until it has converged, a neighbour's stretch is always within its error.
            (!self.unique && (self.converged || self.below_rounding), "not unique"),
        ];
        Vec::from_iter(marks.into_iter().filter(|mark| mark.0).map(|mark| mark.1)).join(", ")
    }
}

impl Directions {
    /// The input.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// The orthonormal directions along the first axis, each in the input's shape. The largest
    /// element of each is positive.
    pub fn vectors(&self) -> ArrayViewD<'_, f64> {
        self.vectors.view()
    }

    /// The stretch and the marks of each direction, from the most extreme on.
    pub fn each(&self) -> &[Direction] {
        &self.each
    }

    /// Where they are from.
    pub fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// The flat patch through the input along some of the directions. Its coordinates are `d0`, `d1`
    /// and so on, which run from −`extent` to `extent` and are distances in the input. By default
    /// no direction then changes any number by more than a tenth of the input's range.
    pub fn manifold(&self, chosen: &[usize], extent: Option<f64>) -> Result<Manifold> {
        let (count, origin) = (self.each.len(), &self.input.values);
        let is_new = |n: usize| chosen[n] < count && !chosen[..n].contains(&chosen[n]);
        if chosen.is_empty() || !(0..chosen.len()).all(is_new) {
            return Err(Error::invalid(
                format!("cannot make a manifold of the directions {chosen:?}"),
                format!("give one or more different numbers from 0 to {}", count - 1),
            ));
        }
        let vectors = self.vectors.select(Axis(0), chosen);
        let extent = extent.unwrap_or_else(|| {
            let (low, high) = origin.fold((f64::MAX, f64::MIN), |(a, b), &x| (a.min(x), b.max(x)));
            let range = [high - low, high.abs(), 1.0].into_iter().find(|&range| range > 0.0);
            0.1 * range.unwrap_or(1.0) / vectors.fold(0.0, |most: f64, x| x.abs().max(most))
        });
        ensure!(
            extent > 0.0 && extent.is_finite(),
            "the extent is {extent}",
            "give a positive number"
        );
        let ends = Vec::from_iter(vectors.outer_iter().map(|vector| origin + &vector));
        let corners = Vec::from_iter([origin].into_iter().chain(&ends).map(|x| x.view()));
        let coordinate = |n| Coordinate::interval(format!("d{n}"), -extent, extent);
        Manifold::span_over(chosen.iter().map(coordinate).collect(), &corners)
    }

    /// What they are, in one line.
    pub fn title(&self) -> String {
        let Provenance { layer, least, reading, .. } = &self.provenance;
        let (end, count) = (if *least { "least" } else { "most" }, self.each.len());
        let what = if count == 1 { "direction".into() } else { format!("{count} directions") };
        let metric = reading.as_ref().map(|x| format!(", under the Fisher metric of {x}"));
        format!("The {what} that {layer} stretches {end}{}", metric.unwrap_or_default())
    }

    /// A sentence for each kind of doubt, with its remedy.
    pub fn notes(&self) -> Vec<String> {
        let Provenance { dtype, products, rounding, on_kink, .. } = self.provenance;
        let any = |is: &dyn Fn(&Direction) -> bool| self.each.iter().any(is);
        let is_rough =
            |x: &Direction| x.stretch > 0.0 && x.residual * x.stretch <= 1.001 * rounding;
        let finer =
            if dtype == Precision::Float32 { "; float64 resolves smaller ones" } else { "" };
        let notes = [
            any(&|x| !x.converged && !is_rough(x)).then(|| {
                format!("The search gave up after {products} products; allow more, or a larger tolerance.")
            }),
            any(&|x| x.below_rounding || !x.converged && is_rough(x))
                .then(|| format!("Rounding hides stretches below {rounding:.1e}{finer}.")),
            any(&|x| x.marks().contains("not unique")).then(|| {
                "Any mixture of directions with equal stretches is as good as they are.".into()
            }),
            on_kink.then(|| {
                "The input lies on a kink, and these are the directions of one side of it; a little \
                 noise moves it off."
                    .into()
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}

impl std::fmt::Display for Directions {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut rows = vec![["direction", "principal stretch", "residual", ""].map(String::from)];
        for (n, direction) in self.each.iter().enumerate() {
            let Direction { stretch, residual, .. } = *direction;
            let stretch = match stretch {
                0.0 => "0".into(),
                1e-2..1e5 => format!("{stretch:.*}", (4.0 - stretch.log10().floor()) as usize),
                _ => format!("{stretch:.4e}"),
            };
            rows.push([n.to_string(), stretch, format!("{residual:.0e}"), direction.marks()]);
        }
        let Provenance { dtype, products, .. } = self.provenance;
        writeln!(out, "{} ({}, {products} products)\n", self.title(), dtype.name())?;
        write!(out, "{}", columns(&rows, |column| column < 3))?;
        self.notes()
            .iter()
            .enumerate()
            .try_for_each(|(n, note)| write!(out, "{}\n{note}", if n == 0 { "\n" } else { "" }))
    }
}
