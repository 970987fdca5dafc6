//! Deciding what a layer holds, from its values and from the graph.

use std::ops::Range;

use pullback_graph::{Graph, NodeId};

use super::origin::{Origin, Source};
use crate::{Ambient, Error, Result, ensure};

/// How far from 1 probabilities may add up, as they do after a guard against log 0.
const TOLERANCE: f64 = 1e-3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Logits,
    Probabilities,
    LogProbabilities,
}

/// What a layer holds.
pub(super) struct Reading {
    pub form: Form,
    /// The axes that the classes lie along, or `None` if each unit is a label of its own.
    pub classes: Option<Range<usize>>,
}

impl Reading {
    /// `values` are those of the layer at a few points, one after another.
    pub fn of(
        graph: &Graph,
        name: &str,
        layer: NodeId,
        values: &[f64],
        ambient: Ambient,
    ) -> Result<Self> {
        let (shape, size) = (graph.shape(layer), graph[layer].size());
        let conflict = |cause: String, help: &str| {
            Err(Error::invalid(
                format!("the layer {name:?} has no clear Fisher metric: {cause}"),
                help,
            ))
        };
        let name_logits = "name the layer that holds the logits, or all classes of a distribution";
        let [origin, log_origin] = [false, true].map(|is_log| Origin::of(graph, layer, is_log));
        let source = origin.or(log_origin).map(|origin| origin.source);
        let has_labels = ambient == Ambient::FisherSigmoid || size == 1;

        let mut normalised = normalised(shape, values);
        if let Some(reading) = normalised.pop() {
            return match normalised.pop() {
                Some(other) => conflict(
                    format!(
                        "it holds both {} and {}",
                        other.describe(shape),
                        reading.describe(shape)
                    ),
                    "select one distribution, as in name[0] or name[:, 0]",
                ),
                None if has_labels && source != Some(Source::Sigmoid) => conflict(
                    format!(
                        "it holds {}, which are not independent labels",
                        reading.describe(shape)
                    ),
                    "use the ambient metric \"fisher\"",
                ),
                None => Ok(reading),
            };
        }
        let form = if origin.is_some() { Form::Probabilities } else { Form::LogProbabilities };
        let is_probability = origin.or(log_origin).is_some_and(Origin::is_probability);
        match source {
            Some(source) if is_probability && (has_labels || source == Source::Sigmoid) => {
                return Ok(Self { form, classes: None });
            }
            // A rescaled sigmoid is a way to bound logits. Some log-probabilities of a softmax
            // are logits of the choice among those classes.
            None | Some(Source::Sigmoid) => {}
            Some(Source::Softmax { along_last_axis: true }) if origin.is_none() => {}
            Some(_) => {
                let cause = "it is made of probabilities, but they add up to 1 along no axis";
                return conflict(cause.into(), name_logits);
            }
        }
        ensure!(
            has_labels || shape.last() != Some(&1),
            "the layer {name:?} has the shape {shape:?}, so it could hold logits of classes or of independent labels",
            "for classes, drop the last axes, as in name[:, 0, 0]; for labels, use the ambient metric \"fisher-sigmoid\""
        );
        Ok(Self {
            form: Form::Logits,
            classes: (!has_labels).then(|| shape.len() - 1..shape.len()),
        })
    }

    /// Whether the layer holds one distribution, or one label, and so has one likeliest class.
    pub fn is_single(&self, shape: &[usize]) -> bool {
        let classes = self.classes.clone().map_or(1, |axes| shape[axes].iter().product());
        classes == shape.iter().product::<usize>()
    }

    /// Such as "probabilities of 3 classes along axis 0".
    pub fn describe(&self, shape: &[usize]) -> String {
        let form = ["logits", "probabilities", "log-probabilities"][self.form as usize];
        let size: usize = shape.iter().product();
        let Some(axes) = &self.classes else {
            return match size {
                1 => format!("{form} of one label"),
                _ => format!("{form} of {size} independent labels"),
            };
        };
        match (shape[axes.clone()].iter().product::<usize>(), axes.len()) {
            (classes, _) if classes == size => format!("{form} of {classes} classes"),
            (classes, 1) => format!("{form} of {classes} classes along axis {}", axes.start),
            (classes, _) => {
                format!("{form} of {classes} classes along axes {} to {}", axes.start, axes.end - 1)
            }
        }
    }
}

/// Each way in which the values, or their exponentials, are distributions along neighbouring axes.
fn normalised(shape: &[usize], values: &[f64]) -> Vec<Reading> {
    let size = shape.iter().product::<usize>().max(1);
    // A point at which the model fails is no evidence.
    let samples: Vec<_> = values.chunks(size).filter(|x| !x.iter().any(|x| x.is_nan())).collect();
    let adds_up = |axes: &Range<usize>, form: Form| {
        let probability = |x: f64| if form == Form::LogProbabilities { x.exp() } else { x };
        let [classes, inner] =
            [axes.clone(), axes.end..shape.len()].map(|axes| shape[axes].iter().product::<usize>());
        samples.iter().flat_map(|sample| sample.chunks(classes * inner)).all(|block| {
            (0..inner).all(|first| {
                let distribution = block[first..].iter().step_by(inner).map(|&x| probability(x));
                distribution.clone().all(|p| p >= 0.0)
                    && (distribution.sum::<f64>() - 1.0).abs() < TOLERANCE
            })
        })
    };
    let long_axes = || (0..shape.len()).filter(|&axis| shape[axis] > 1 && !samples.is_empty());
    let mut found = Vec::new();
    for axes in
        long_axes().flat_map(|a| long_axes().filter(move |&b| a <= b).map(move |b| a..b + 1))
    {
        let forms = [Form::Probabilities, Form::LogProbabilities].into_iter();
        let fitting = forms.filter(|&form| adds_up(&axes, form));
        found.extend(fitting.map(|form| Reading { form, classes: Some(axes.clone()) }));
    }
    found
}
