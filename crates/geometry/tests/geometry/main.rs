//! The geometry against closed forms, and the handling of bad input.

mod closed_forms;
mod comparison;
mod files;
mod formulas;
mod invariance;
mod kinks;
mod running;
mod support;

use ndarray::{Array2, ArrayD};
use pullback_geometry::{
    Coordinate, Field, Geometry, Manifold, Model, Sampling, Settings, measure,
};
use pullback_graph::{Function, Graph, Network, Tensor};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use support::*;
