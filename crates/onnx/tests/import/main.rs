//! Small models, built in code, against closed forms.

mod batch;
mod dense;
mod files;
mod kinks;
mod layers;
mod sketch;
