//! Small models, built in code, against closed forms.

mod batch;
mod dense;
mod files;
mod fuzz;
mod kinks;
mod layers;
mod sequences;
mod sketch;
mod spatial;
mod weights;
