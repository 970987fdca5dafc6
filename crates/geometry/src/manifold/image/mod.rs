//! Smooth warps of a picture.
//!
//! Each pixel of the result is read from a cubic B-spline through the blurred picture, which has
//! two continuous derivatives. Colours are never clipped, since that would be a kink.

mod decode;
mod options;
mod picture;

use std::sync::Arc;

pub use decode::read_picture;
use ndarray::{Array3, Array4};
pub use options::{Edge, ImageOptions, Warp};
use pullback_graph::{Graph, NodeId, Tensor};

use super::{Embedding, Manifold, formula};
use crate::{Result, ensure};

impl Manifold {
    /// Warps of a picture of shape (channels, height, width), such as [`read_picture`] gives.
    /// Its inputs have that layout too.
    pub fn image(picture: &Array3<f64>, options: &ImageOptions) -> Result<Self> {
        let (channels, height, width) = picture.dim();
        ensure!(
            !picture.is_empty() && picture.iter().all(|value| value.is_finite()),
            "the picture is empty, or holds NaN or infinity",
            "give finite numbers"
        );
        ensure!(
            channels <= 4 || width > 4,
            "the picture has the shape ({channels}, {height}, {width}), with its channels last",
            "give it as (channels, height, width), with array.transpose(2, 0, 1)"
        );
        let options = options.checked([channels, height, width])?;
        options.coordinates()?;
        Self::from_fitted_picture(Arc::new(picture::fit(picture, &options)?), options)
    }

    /// The picture has the result's pixels and channels, and the options have been checked.
    pub(super) fn from_fitted_picture(
        picture: Arc<Array3<f64>>,
        options: ImageOptions,
    ) -> Result<Self> {
        let coordinates = options.coordinates()?;
        let names: Vec<_> = coordinates.iter().map(|coordinate| coordinate.name.clone()).collect();
        // A product of circles is a closed manifold.
        let is_closed = coordinates.iter().all(|coordinate| coordinate.periodic);
        let embedding = Embedding::Image { options: options.clone(), picture: picture.clone() };
        let manifold = Self::build("image", coordinates, embedding, |graph| {
            let mut builder = Builder { graph, names: &names, options: &options };
            let pixels = builder.sample(picture::spline_coefficients(&picture, &options)?)?;
            let coloured = builder.colour(pixels, picture::mean_grey(&picture))?;
            Ok(graph.reshape(coloured, &[picture.dim().0, options.size[0], options.size[1]])?)
        })?;
        Ok(if is_closed { manifold.closed(0) } else { manifold })
    }

    /// For an image manifold, the pictures at some points with the normalisation undone, with
    /// shape (points, channels, height, width).
    pub fn pictures(&self, points: &[f64]) -> Result<Option<Array4<f64>>> {
        let (Embedding::Image { options, .. }, &[channels, height, width]) =
            (&self.embedding, self.shape())
        else {
            return Ok(None);
        };
        let shape = (points.len() / self.dimension(), channels, height, width);
        let mut pictures =
            Array4::from_shape_vec(shape, self.embed(points)?).expect("each point has one input");
        pictures
            .indexed_iter_mut()
            .for_each(|((_, c, _, _), value)| *value = *value * options.std[c] + options.mean[c]);
        Ok(Some(pictures))
    }
}

struct Builder<'a> {
    graph: &'a mut Graph,
    names: &'a [String],
    options: &'a ImageOptions,
}

impl Builder<'_> {
    /// A matrix of formulas of the coordinates.
    fn matrix(&mut self, rows: usize, formulas: &[String]) -> Result<NodeId> {
        let entries = formula::embed(self.graph, self.names, formulas)?;
        Ok(self.graph.reshape(entries, &[rows, formulas.len() / rows])?)
    }

    /// The moved picture, with shape (channels, pixels).
    fn sample(&mut self, coefficients: Tensor) -> Result<NodeId> {
        let [angle, scale, right, down] = [Warp::Rotation, Warp::Scale, Warp::Shift, Warp::ShiftY]
            .map(|warp| self.options.term(warp));
        let (cos, sin) = (format!("(cos({angle})/{scale})"), format!("(sin({angle})/{scale})"));
        let centre = |len: usize| (len as f64 - 1.0) / 2.0;
        let (centre_y, centre_x) =
            (centre(coefficients.shape()[1]), centre(coefficients.shape()[2]));
        // Where in the picture the pixel (y, x, 1) of the result comes from.
        #[rustfmt::skip]
        let inverse = self.matrix(2, &[
            cos.clone(), sin.clone(), format!("{centre_y} - {cos}*{down} - {sin}*{right}"),
            format!("-{sin}"), cos.clone(), format!("{centre_x} + {sin}*{down} - {cos}*{right}"),
        ])?;
        let (height, width) = (self.options.size[0], self.options.size[1]);
        let ys = (0..height * width).map(|pixel| (pixel / width) as f64 - centre(height));
        let xs = (0..height * width).map(|pixel| (pixel % width) as f64 - centre(width));
        let pixels: Vec<_> = ys.chain(xs).chain(std::iter::repeat_n(1.0, height * width)).collect();
        let pixels = self.graph.constant(Tensor::new(&[3, height * width], pixels)?)?;
        let positions = self.graph.matmul(inverse, pixels)?;
        Ok(self.graph.sample(positions, coefficients, self.options.edge == Edge::Reflect)?)
    }

    /// (brightness·(contrast·(hue·pixel − grey) + grey) − mean) / std
    fn colour(&mut self, pixels: NodeId, grey: f64) -> Result<NodeId> {
        let ImageOptions { mean, std, warps, .. } = self.options;
        let [brightness, contrast, hue] =
            [Warp::Brightness, Warp::Contrast, Warp::Hue].map(|warp| self.options.term(warp));
        let gain = |channel: usize| format!("{brightness}*{contrast}/{}", std[channel]);
        let scaled = if warps.iter().any(|warp| warp.0 == Warp::Hue) {
            // A rotation about (1, 1, 1) is circulant.
            let entry = |n: usize| {
                format!("{}*(1 + 2*cos({hue} - ({} - {})*tau/3))/3", gain(n / 3), n / 3, n % 3)
            };
            let matrix = self.matrix(3, &(0..9).map(entry).collect::<Vec<_>>())?;
            self.graph.matmul(matrix, pixels)?
        } else {
            let gains = self.matrix(std.len(), &(0..std.len()).map(gain).collect::<Vec<_>>())?;
            self.graph.mul(pixels, gains)?
        };
        let offset =
            |(mean, std)| format!("({brightness}*(1 - {contrast})*({grey}) - ({mean}))/{std}");
        let offsets =
            self.matrix(std.len(), &mean.iter().zip(std).map(offset).collect::<Vec<_>>())?;
        Ok(self.graph.add(scaled, offsets)?)
    }
}
