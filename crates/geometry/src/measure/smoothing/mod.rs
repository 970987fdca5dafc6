//! The geometry of a layer after a Gaussian blur over the manifold.
//!
//! Since ∂(G ∗ z) = ∂G ∗ z, the blurred layer's jets are the layer's values on the grid, filtered
//! with the Gaussian's derivatives. They need no derivative of the model, which may therefore be
//! any function. From those jets on, the geometry is that of the exact path.

mod aliasing;
mod black_box;
mod blur;
mod errors;
mod filter;
mod lattice;
mod scales;
mod seams;
mod source;
mod sweep;

pub use black_box::{BlackBox, Outputs};
pub(crate) use errors::METRIC_TOLERANCE;
use lattice::Lattice;
pub(super) use lattice::MOST_COORDINATES;
pub use scales::Scales;
use source::Source;
use sweep::Sweep;

use super::Settings;
use crate::{Geometry, Manifold, Model, Result, Sampling, Workers, ensure};

/// What gives the values that are blurred.
pub enum Subject<'a> {
    /// A model, or with none the manifold itself.
    Model(Option<&'a Model>),
    /// Any function.
    BlackBox(BlackBox<'a>),
}

impl<'a> From<Option<&'a Model>> for Subject<'a> {
    fn from(model: Option<&'a Model>) -> Self {
        Self::Model(model)
    }
}

impl<'a> From<BlackBox<'a>> for Subject<'a> {
    fn from(function: BlackBox<'a>) -> Self {
        Self::BlackBox(function)
    }
}

/// The geometry at each of some [smoothings](Settings::smoothing), from one pass over the model.
/// Without counts, the grid is chosen for the narrowest.
///
/// ```
/// use pullback_geometry::{BlackBox, Manifold, Settings, Workers, scales};
///
/// // A blur shrinks the unit circle to a radius of exp(−σ²/2).
/// let same = BlackBox::new("same", |batch| Ok(vec![("output".into(), batch)]));
/// let (settings, workers) = (Settings::default(), &mut Workers::default());
/// let circles = scales(same, &Manifold::circle(), &[vec![0.1], vec![1.0]], &settings, workers)?;
/// let small = &circles.results()[1];
/// let length = small.summary(small.layer("output")?).area.unwrap();
/// assert!((length - std::f64::consts::TAU * (-0.5_f64).exp()).abs() < 1e-5);
/// # Ok::<(), pullback_geometry::Error>(())
/// ```
pub fn scales<'a>(
    subject: impl Into<Subject<'a>>,
    manifold: &Manifold,
    smoothings: &[Vec<f64>],
    settings: &Settings,
    workers: &mut Workers,
) -> Result<Scales> {
    measure(subject.into(), manifold, smoothings, settings, workers).and_then(Scales::new)
}

fn measure(
    subject: Subject,
    manifold: &Manifold,
    smoothings: &[Vec<f64>],
    settings: &Settings,
    workers: &mut Workers,
) -> Result<Vec<Geometry>> {
    ensure!(
        settings.scale.iter().flatten().all(|&width| width == 0.0),
        "both a scale and a smoothing were given",
        "give one: a scale averages the layer's curvature, and a smoothing blurs the layer itself"
    );
    let smoothings = lattice::checked_smoothings(manifold, smoothings)?;
    let lattice = Lattice::new(manifold, &settings.sampling, &smoothings)?;
    let sampling = Sampling::Grid(lattice.grid.clone());
    let settings = Settings { sampling, ..settings.clone() }.checked(manifold.dimension())?;
    let mut source = Source::new(subject, manifold, &settings, workers)?;
    let by_smoothing = Sweep::new(&lattice, &smoothings, &settings, &mut source, workers)?
        .run(&mut source, workers)?;

    let result = |(layers, smoothing)| Geometry {
        model: source.name.clone(),
        manifold: (**manifold).clone(),
        sampling: settings.sampling.clone().into(),
        dtype: source.dtype,
        device: source.device.clone(),
        requested_scale: None,
        smoothing: Some(smoothing),
        layers,
    };
    Ok(by_smoothing.into_iter().zip(smoothings).map(result).collect())
}
