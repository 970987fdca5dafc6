use std::f64::consts::{PI, TAU};

use ndarray::{Array2, array};
use pullback_figures::*;
use pullback_geometry::{
    Ambient, Coordinate, Field, Geometry, Manifold, Model, Quantity, Sampling, Settings, measure,
};
use pullback_graph::{Function, Graph, Network, Precision, Tensor};

/// Dense layers of these widths after four inputs, with scrambled weights.
fn network(widths: &[usize], activation: Function, gain: f64) -> Model {
    let mut graph = Graph::new(&[4]).unwrap();
    let (mut node, mut inputs, mut layers) = (Graph::INPUT, 4, Vec::new());
    let mut scrambled = (1..).map(|n| (1e3 * f64::from(n).sqrt()).sin());
    for (index, &width) in widths.iter().enumerate() {
        let mut tensor = |shape: &[usize], size: f64| {
            let values = scrambled.by_ref().take(shape.iter().product()).map(|value| size * value);
            Tensor::new(shape, values.collect::<Vec<_>>()).unwrap()
        };
        let weights = tensor(&[inputs, width], gain / (inputs as f64).sqrt());
        node = graph.dense(node, weights, tensor(&[width], 0.5)).unwrap();
        node = graph.map(activation, node).unwrap();
        layers.push((format!("hidden{index}"), node));
        inputs = width;
    }
    Model::from_network("network", Network { graph, layers })
}

/// Formulas over x, y and z from 0 to 1, as many as `k`.
fn formulas(k: usize, formulas: &[&str]) -> Manifold {
    let coordinates = ["x", "y", "z"][..k].iter().map(|&name| Coordinate::interval(name, 0.0, 1.0));
    Manifold::from_formulas(coordinates.collect(), formulas).unwrap()
}

fn on_torus(model: &Model, settings: &Settings) -> Geometry {
    measure(Some(model), &Manifold::torus(), settings).unwrap()
}

fn alone(manifold: &Manifold, sampling: Sampling) -> Geometry {
    measure(None, manifold, &Settings { sampling, ..Settings::default() }).unwrap()
}

fn drawn(geometry: &Geometry, options: &FigureOptions) -> Figure {
    let figure = geometry_figure(geometry, options).unwrap();
    figure.to_svg().unwrap();
    figure
}

fn default(geometry: &Geometry) -> Figure {
    drawn(geometry, &FigureOptions::default())
}

fn cell(figure: &Figure, row: usize, column: usize) -> &Panel {
    figure.panels.iter().find(|panel| panel.place == Panel::at(row, column).place).unwrap()
}

fn heatmap(panel: &Panel) -> &Heatmap {
    let [Mark::Heatmap(map)] = &panel.marks[..] else { panic!("no heat map") };
    map
}

#[test]
fn a_sphere_shows_its_stretch_along_the_polar_axis() {
    let figure = default(&alone(&Manifold::sphere(), Sampling::Grid(vec![8, 5])));
    let map = heatmap(&figure.panels[0]);
    assert_eq!((map.x, map.y, &figure.panels[0].x.ticks), ([0.0, PI], [0.0, TAU], &Ticks::Pi));
    for ((i, _), stretch) in map.values.indexed_iter() {
        let polar = (i as f64 + 0.5) * PI / 8.0;
        assert!((stretch - polar.sin().hypot(1.0)).abs() < 1e-12);
    }
}

#[test]
fn rounding_noise_is_one_colour_and_faint_structure_is_not() {
    let colors = |height: &str, dtype| {
        // A cylinder, rolled obliquely so that its terms cancel only to rounding.
        let manifold = formulas(2, &["cos(3*x + 4*y)", "sin(3*x + 4*y)", "4*x - 3*y", height]);
        let settings = Settings { dtype: Some(dtype), ..Settings::on_grid(32) };
        let identity = network(&[], Function::Tanh, 1.0);
        let figure = default(&measure(Some(&identity), &manifold, &settings).unwrap());
        [0, 1].map(|n| {
            let map = heatmap(&figure.panels[n]);
            let colors = map.values.iter().map(|&v| figure.color_scales[map.colors.0].color(v).rgb);
            colors.collect::<std::collections::HashSet<_>>().len()
        })
    };
    assert_eq!(colors("0", Precision::Float64), [1, 1]);
    assert_eq!(colors("0", Precision::Float32), [1, 1]);
    assert!(colors("0.0001 * sin(5*x) * cos(4*y)", Precision::Float64)[1] > 20);
}

#[test]
fn marked_points_and_scales_are_explained() {
    let figure =
        default(&on_torus(&network(&[24, 1], Function::Relu, 1.5), &Settings::on_grid(64)));
    assert!(cell(&figure, 1, 0).note.contains("zero to within rounding"));
    assert!(cell(&figure, 1, 1).note.contains("averaged at scale 0.59"));
    assert!(cell(&figure, 1, 2).message.contains("collapses a direction"));
    assert!(cell(&figure, 0, 2).message.is_empty());

    // The middle column of cells lies on the fold.
    let fold = default(&alone(&formulas(2, &["(x - 0.5)^2", "y"]), Sampling::Grid(vec![5])));
    assert_eq!(fold.panels[1].legend[0].label, "20% singular");
    assert!(fold.legend[0].label.starts_with("singular: "));
}

#[test]
fn a_coarse_grid_gets_advice() {
    let figure = default(&on_torus(&network(&[16], Function::Tanh, 12.0), &Settings::on_grid(16)));
    assert!(cell(&figure, 1, 1).note.contains("not resolved: try grid"));
}

#[test]
fn a_curve_shows_its_mean_curvature_as_a_line() {
    let figure = default(&alone(&formulas(1, &["x", "x^2 / 2"]), Sampling::Grid(vec![10])));
    let [Mark::Line(line)] = &figure.panels[1].marks[..] else { panic!("no line") };
    assert_eq!(line.points.len(), 10);
    assert!(line.points.iter().all(|[x, y]| (y - (1.0 + x * x).powf(-1.5)).abs() < 1e-12));
}

#[test]
fn a_slice_shows_the_cells_that_its_caption_names() {
    let manifold = formulas(3, &["x^2 / 2", "y^2", "3 * z^2 / 2"]);
    let geometry = alone(&manifold, Sampling::Grid(vec![4, 5, 3]));
    assert_eq!(default(&geometry).caption, "Slice at z = 0.5.");

    let slice = vec![("y".into(), 0.25)];
    let options = FigureOptions { slice, fields: vec![Field::Trace.into()], ..Default::default() };
    let figure = drawn(&geometry, &options);
    assert_eq!((&figure.caption[..], &figure.panels[0].y.label[..]), ("Slice at y = 0.3.", "z"));
    for ((i, j), trace) in heatmap(&figure.panels[0]).values.indexed_iter() {
        let (x, z) = ((i as f64 + 0.5) / 4.0, (j as f64 + 0.5) / 3.0);
        assert!((trace - (x * x + 0.36 + 9.0 * z * z)).abs() < 1e-12);
    }
}

#[test]
fn given_points_are_scattered() {
    let points = Sampling::Points(array![[0.5, 1.0], [1.5, 4.0]]);
    let figure = default(&alone(&Manifold::sphere(), points));
    let [Mark::Scatter(scatter)] = &figure.panels[0].marks[..] else { panic!("no scatter") };
    assert_eq!(scatter.points, [[0.5, 1.0], [1.5, 4.0]]);
    default(&alone(&Manifold::circle(), Sampling::Points(Array2::zeros((1, 1)))));
}

#[test]
fn many_layers_wrap_and_can_share_their_colours() {
    let settings = Settings { curvature: false, ..Settings::on_grid(4) };
    let geometry = on_torus(&network(&[5; 40], Function::Tanh, 1.5), &settings);
    let figure = drawn(&geometry, &FigureOptions { shared_colors: true, ..Default::default() });
    assert_eq!((figure.panels.len(), figure.color_scales.len()), (24, 1));
    assert_eq!(cell(&figure, 3, 5).title, "hidden39");
    assert!(figure.caption.starts_with("24 of the 41 layers"));
}

#[test]
fn every_field_can_be_drawn() {
    let fields = vec![Field::Norm, Field::Christoffel, Field::Ricci, Field::Riemann];
    let settings = Settings { fields, ambient: Ambient::Fisher, ..Settings::on_grid(6) };
    let geometry = measure(None, &Manifold::torus(), &settings).unwrap();
    let all: [Quantity; _] = Field::ALL.map(|field| field.name().parse().unwrap());
    let (errors, fields) = all.into_iter().partition(|field| *field == Field::MetricError.into());
    let figure = drawn(&geometry, &FigureOptions { fields, ..Default::default() });
    // Nine scalars, and the components of the metric, stretches, Christoffel, Ricci and Riemann.
    assert_eq!(figure.panels.len(), 9 + 3 + 2 + 6 + 3 + 1);

    let settings = Settings { smoothing: Some(vec![0.5]), ..Settings::on_grid(32) };
    let blurred = measure(None, &Manifold::torus(), &settings).unwrap();
    assert_eq!(
        drawn(&blurred, &FigureOptions { fields: errors, ..Default::default() }).panels.len(),
        1
    );
}

#[test]
fn bad_options_name_the_cause_and_the_remedy() {
    let geometry = alone(&Manifold::plane(), Sampling::Grid(vec![4]));
    let refuses = |cause: &str, spoil: fn(&mut FigureOptions)| {
        let mut options = FigureOptions::default();
        spoil(&mut options);
        let error = geometry_figure(&geometry, &options).unwrap_err();
        assert!(error.to_string().contains(cause) && error.help().is_some(), "{error}");
    };
    refuses("no layer", |options| options.layers = vec!["hidden".into()]);
    refuses("not measured", |options| options.fields = vec![Field::Ricci.into()]);
    refuses("no coordinate", |options| options.slice = vec![("z".into(), 0.0)]);
    refuses("outside", |options| options.slice = vec![("x".into(), f64::NAN)]);
    refuses("twice", |options| options.slice = vec![("x".into(), 0.0); 2]);
    refuses("every coordinate", |options| {
        options.slice = vec![("x".into(), 0.0), ("y".into(), 0.0)]
    });
    refuses("0 columns", |options| options.columns = Some(0));
    refuses("limit", |options| options.fields = vec![Quantity::Stretch; 300]);
    assert!("strech".parse::<Quantity>().unwrap_err().help().unwrap().contains("\"stretch\""));
}
