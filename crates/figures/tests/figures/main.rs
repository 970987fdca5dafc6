//! Figures as their users see them: pixels, markup and files.

mod files;
mod marks;
mod picture;
