use ndarray::{Array2, array};
use pullback_figures::*;

use crate::picture::{Picture, alone, heatmap};

/// The ends of viridis, as published.
const LOW: [u8; 3] = [0x44, 0x01, 0x54];
const HIGH: [u8; 3] = [0xfd, 0xe7, 0x25];
const WHITE: [u8; 3] = [255; 3];

#[test]
fn a_heat_map_is_upright_and_crisp() {
    let mut figure = alone(heatmap(array![[0.0, f64::NAN], [1.0, 7.0]]));
    let picture = Picture::of(&figure);
    assert_eq!(picture.at(0.25, 0.25), LOW);
    assert_eq!(picture.at(0.75, 0.25), HIGH);
    assert_eq!(picture.at(0.25, 0.75), Color::MISSING.rgb);
    assert_eq!(picture.colors(), 3);

    figure.panels[0].y.range = Some([1.0, 0.0]);
    assert_eq!(Picture::of(&figure).at(0.25, 0.75), LOW);
}

#[test]
fn a_large_heat_map_makes_a_small_file() {
    let wave = |(i, j): (usize, usize)| (i as f64 / 90.0).sin() * (j as f64 / 70.0).cos();
    let svg = alone(heatmap(Array2::from_shape_fn((2048, 2048), wave))).to_svg().unwrap();
    assert!(svg.len() < 400_000, "{} bytes", svg.len());
}

#[test]
fn no_colour_map_comes_near_the_grey() {
    for map in [ColorMap::Viridis, ColorMap::Magma, ColorMap::BlueRed] {
        for color in (0..=500).map(|step| map.at(f64::from(step) / 500.0)) {
            let channels = color.rgb.iter().zip(Color::MISSING.rgb);
            assert!(channels.map(|(a, b)| a.abs_diff(b)).max() > Some(30), "{map:?} {color:?}");
        }
    }
}

#[test]
fn lines_and_bands_have_gaps_at_missing_values() {
    let xs = [0.0, 0.3, 0.5, 0.7, 1.0];
    let gap = |x: f64, y: f64| if x == 0.5 { f64::NAN } else { y };
    let color = Color::series(0);
    let line = Line::new(xs.map(|x| [x, gap(x, 0.8)]).to_vec(), Stroke::new(color));
    let band = Band { spans: xs.map(|x| (x, [gap(x, 0.1), 0.3])).to_vec(), fill: color };
    let picture = Picture::of(&alone(Panel::at(0, 0).with(line).with(band)));
    for y in [0.2, 0.8] {
        assert_eq!([0.15, 0.5, 0.85].map(|x| picture.at(x, y)), [color.rgb, WHITE, color.rgb]);
    }
}

#[test]
fn bars_rise_from_the_bottom_of_a_logarithmic_axis() {
    let fill = Color::series(1);
    let mut panel = Panel::at(0, 0).with(Bars { points: vec![[0.5, 10.0]], width: 0.2, fill });
    panel.y = Axis { scale: Scale::Log, range: Some([1.0, 100.0]), ..Axis::default() };
    let picture = Picture::of(&alone(panel));
    assert_eq!([0.01, 0.49, 0.51].map(|y| picture.at(0.5, y)), [fill.rgb, fill.rgb, WHITE]);
}

#[test]
fn sparse_and_dense_scatters_put_dots_in_the_same_place() {
    for count in [1, 3000] {
        let coloring = Coloring::Mapped { values: vec![1.0; count], colors: ColorScaleId(0) };
        let scatter = Scatter { points: vec![[0.2, 0.7]; count], radius: 2.0, coloring };
        let picture = Picture::of(&alone(Panel::at(0, 0).with(scatter)));
        assert_eq!([picture.at(0.2, 0.7), picture.at(0.2, 0.3)], [HIGH, WHITE]);
    }
}

#[test]
fn the_near_side_of_a_surface_hides_the_far_side() {
    // A cylinder about z, yellow where x > 0 and violet elsewhere.
    let positions = Array2::from_shape_fn((32, 2), |(i, j)| {
        let (sin, cos) = (i as f64 * std::f64::consts::TAU / 32.0).sin_cos();
        [cos, sin, 2.0 * j as f64]
    });
    let values = positions.mapv(|[x, ..]| f64::from(x > 0.0));
    for (azimuth, yellow) in [(0.0, true), (std::f64::consts::PI, false)] {
        let surface = Surface {
            positions: positions.clone(),
            values: values.clone(),
            periodic: [true, false],
            colors: ColorScaleId(0),
            view: View { azimuth, elevation: 0.0 },
        };
        let [_, green, blue] = Picture::of(&alone(Panel::at(0, 0).with(surface))).at(0.5, 0.5);
        assert_eq!(green > blue, yellow);
    }
}

#[test]
fn neighbours_share_one_colour_bar() {
    let mut figure = Figure::default();
    figure.add_color_scale(ColorScale::sequential("shared", [0.0, 1.0]));
    for (row, column) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        figure.panels.push(Panel { marks: heatmap(array![[0.5]]).marks, ..Panel::at(row, column) });
    }
    assert_eq!(figure.to_svg().unwrap().matches(">shared<").count(), 1);
}

#[test]
fn extreme_and_empty_data_are_drawn() {
    for value in [0.0, -1.0, 1e-310, f64::MAX, f64::MIN, f64::INFINITY, f64::NAN] {
        for scale in [Scale::Linear, Scale::Log, Scale::Symlog { threshold: 1.0 }] {
            let points = vec![[value, value], [-value, value], [value, 1.0]];
            let surface = Surface {
                positions: Array2::from_elem((2, 2), [value; 3]),
                values: Array2::from_elem((2, 2), value),
                periodic: [true; 2],
                colors: ColorScaleId(0),
                view: View::default(),
            };
            let mut figure = alone(heatmap(Array2::zeros((0, 3))).with(surface));
            let mut panel = Panel::at(0, 1).with(Line::new(points, Stroke::new(Color::INK)));
            (panel.x.scale, panel.y.scale) = (scale, scale);
            figure.panels.push(panel);
            (figure.column_widths, figure.row_heights) = (vec![20.0], vec![20.0]);
            assert!(figure.to_pdf().unwrap().starts_with(b"%PDF"));
        }
    }
}
