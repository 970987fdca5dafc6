//! Reading a figure back from its PNG.

use ndarray::Array2;
use pullback_figures::{ColorScale, Figure, Heatmap, Panel};

/// The pixels inside a figure's only panel, which must be frameless and have no text.
pub struct Picture(Array2<[u8; 3]>);

impl Picture {
    pub fn of(figure: &Figure) -> Self {
        let decoder = png::Decoder::new(std::io::Cursor::new(figure.to_png().unwrap()));
        let mut reader = decoder.read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let info = reader.next_frame(&mut bytes).unwrap();
        let shape = (info.height as usize, info.width as usize);
        let page = Array2::from_shape_vec(shape, bytes.as_chunks().0.to_vec()).unwrap();
        // The margin is 5 points of 5 pixels.
        Self(page.slice(ndarray::s![25..shape.0 - 25, 25..shape.1 - 25]).to_owned())
    }

    /// The colour at fractions of the panel from its left and its bottom.
    pub fn at(&self, x: f64, y: f64) -> [u8; 3] {
        let (height, width) = self.0.dim();
        self.0[[((1.0 - y) * height as f64) as usize, (x * width as f64) as usize]]
    }

    /// The number of different colours.
    pub fn colors(&self) -> usize {
        self.0.iter().collect::<std::collections::HashSet<_>>().len()
    }
}

/// A figure of one frameless panel over the unit square, with colour scale 0 from 0 to 1.
pub fn alone(mut panel: Panel) -> Figure {
    panel.framed = false;
    panel.x.range.get_or_insert([0.0, 1.0]);
    panel.y.range.get_or_insert([0.0, 1.0]);
    let colors = ColorScale { bar: false, ..ColorScale::sequential("", [0.0, 1.0]) };
    Figure { panels: vec![panel], color_scales: vec![colors], ..Figure::default() }
}

pub fn heatmap(values: Array2<f64>) -> Panel {
    let colors = pullback_figures::ColorScaleId(0);
    Panel::at(0, 0).with(Heatmap { values, x: [0.0, 1.0], y: [0.0, 1.0], colors })
}
