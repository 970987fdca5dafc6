//! Paths in a layer against closed forms, and the laws that they obey.

mod geodesics;
mod latent;
mod properties;
mod seams;
#[path = "../../../geometry/tests/geometry/support.rs"]
#[allow(dead_code, reason = "not all of it is of use here")]
mod support;

use support::*;
