//! Figures as their users see them: pixels, markup and files.

mod files;
mod geometry;
mod marks;
mod picture;
