//! No text touches other text, another panel or the edge of the page.

use ndarray::Array2;

use super::canvas::{Item, Rect};
use super::*;
use crate::{Axis, ColorScale, Heatmap, LegendEntry, Scale, Swatch, Ticks};

fn overlap(a: Rect, b: Rect) -> bool {
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom
}

fn crowded_figure(cell: f64, magnitude: f64) -> Figure {
    let name = "/encoder/layers.11/mlp/Add_output_0";
    let legend = vec![LegendEntry { swatch: Swatch::Dot(Color::INK), label: name.into() }; 3];
    let mut figure = Figure {
        title: name.repeat(4),
        caption: name.repeat(9),
        legend: legend.clone(),
        column_widths: vec![cell],
        row_heights: vec![cell],
        ..Figure::default()
    };
    let places = [(0..1, 0..1), (0..1, 1..2), (0..2, 2..3), (1..2, 0..2), (2..3, 0..3)];
    for (index, (rows, columns)) in places.into_iter().enumerate() {
        let symlog = Scale::Symlog { threshold: magnitude / 300.0 };
        let colors = figure.add_color_scale(ColorScale::diverging(name, magnitude, symlog));
        let (x, y) = ([-magnitude, magnitude], [0.0, 20.0]);
        let map = Heatmap { values: Array2::zeros((2, 2)), x, y, colors };
        let mut panel = Panel::spanning(rows, columns).with(map);
        (panel.letter, panel.title, panel.note) = ("a".into(), name.into(), name.repeat(index));
        (panel.x, panel.y) = (Axis::labelled(name), Axis::labelled(name));
        if index % 2 == 1 {
            let names = (0..20).map(|i| (f64::from(i), format!("{name}{i}")));
            panel.y.ticks = Ticks::Named(names.collect());
            panel.x = Axis { range: Some(y), ..panel.y.clone() };
            panel.legend = legend.clone();
        }
        figure.panels.push(panel);
    }
    figure
}

#[test]
fn text_stays_clear() {
    for (cell, magnitude) in [(40.0, 1.0), (70.0, 3e-9), (108.0, 4321.0), (200.0, 1e40)] {
        let figure = crowded_figure(cell, magnitude);
        let page = Page::lay_out(&figure).unwrap();
        let texts: Vec<_> = (page.decoration.items.iter())
            .filter_map(|item| if let Item::Text(text) = item { Some(text) } else { None })
            .collect();
        assert!(texts.len() > 80);
        for (index, text) in texts.iter().enumerate() {
            let (line, bounds) = (&text.line, text.bounds());
            assert_eq!(page.bounds().union(bounds), page.bounds(), "{line} leaves the page");
            assert!(page.frames.iter().all(|f| !overlap(f.rect, bounds)), "{line} covers data");
            for other in &texts[..index] {
                assert!(!overlap(bounds, other.bounds()), "{cell}: {line} touches {}", other.line);
            }
        }
    }
}
