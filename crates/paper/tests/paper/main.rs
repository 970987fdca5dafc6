//! The reproduction as a whole, and the sign of the curvature on which it differs from the paper.

mod reproduction;
mod sign;
