//! The input at which directions are found.

use ndarray::{Array3, ArrayD, Axis};
use pullback_geometry::{ImageOptions, Manifold, Model, Result, Warp};

/// One input of a model, with no batch axis. Any array converts to it.
#[derive(Debug, Clone, PartialEq)]
pub struct Input {
    /// The numbers that the model is given.
    pub values: ArrayD<f64>,
    /// The picture that they were made from, before its normalisation, as (channels, height, width).
    pub picture: Option<Array3<f64>>,
}

impl<D: ndarray::Dimension> From<ndarray::Array<f64, D>> for Input {
    fn from(values: ndarray::Array<f64, D>) -> Self {
        Self { values: values.into_dyn(), picture: None }
    }
}

impl Input {
    /// A picture, such as [`read_picture`](pullback_geometry::read_picture) gives, resized and
    /// normalised. It is neither warped nor blurred. A model supplies the size and the channels
    /// that the options leave out, and gets its channels last if it takes them there.
    pub fn picture(
        picture: &Array3<f64>,
        options: &ImageOptions,
        model: Option<&Model>,
    ) -> Result<Self> {
        let (channels, size) = match model.map(Model::input_shape).as_deref() {
            Some(&[Some(channels @ (1 | 3)), height, width])
            | Some(&[height, width, Some(channels @ (1 | 3))]) => {
                (Some(channels), height.zip(width).map(<[usize; 2]>::from))
            }
            _ => (None, None),
        };
        // The picture is the point of an image manifold at which nothing is changed.
        let options = ImageOptions {
            warps: vec![(Warp::Brightness, vec![0.0, 1.0])],
            blur: 0.0,
            size: size.filter(|_| options.size.is_empty()).map_or(options.size.clone(), Vec::from),
            channels: options.channels.or(channels),
            ..options.clone()
        };
        let manifold = Manifold::image(picture, &options)?;
        let values = ArrayD::from_shape_vec(manifold.shape(), manifold.embed(&[1.0])?)
            .expect("a point has one input");
        let axes = model.map_or(vec![0, 1, 2], |model| model.input_axes(&manifold));
        Ok(Self {
            values: values.permuted_axes(axes).as_standard_layout().into_owned(),
            picture: manifold.pictures(&[1.0])?.map(|pictures| pictures.remove_axis(Axis(0))),
        })
    }
}
