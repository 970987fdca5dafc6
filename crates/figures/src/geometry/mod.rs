//! The figure of a measured result: a column for each layer and a row for each quantity.

pub(crate) mod boundary;
mod depth;
mod doubt;
pub(crate) mod panel;
pub(crate) mod quantity;
pub(crate) mod range;
pub(crate) mod section;
pub(crate) mod values;

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};

use boundary::Boundary;
pub use boundary::Classes;
use pullback_geometry::{Ambient, Field, Geometry, Layer, Survey, ensure_memory};
use quantity::Component;
pub use quantity::Quantity;
use section::Section;
use values::{Reason, Values};

use crate::{Color, Error, Figure, LegendEntry, Panel, Result, Swatch};

/// The most layers that are shown when none are named.
const DEFAULT_LAYERS: usize = 24;
/// Over a curve, more layers than this are one map by default.
const MANY_LAYERS: usize = 12;
const MAX_PANELS: usize = 256;

/// What [`geometry_figure`] shows.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct FigureOptions {
    /// The layers by name. With none, all of them, or 24 evenly spaced ones if each needs a panel.
    pub layers: Vec<String>,
    /// The rows. With none, stretch and curvature; a curve has mean curvature instead.
    pub fields: Vec<Quantity>,
    /// Coordinates to hold fixed, by name, each at the cell of the grid that holds a value.
    ///
    /// The first two that remain are the axes, and any others are held at their middle. If only
    /// one remains, the panels show lines.
    pub slice: Vec<(String, f64)>,
    /// Whether all layers share one range for each quantity, so that they can be compared.
    pub shared_colors: bool,
    /// The most layers side by side. By default up to five, or six if there are many.
    pub columns: Option<usize>,
    /// Whether each quantity over a curve is one map of layer against position. By default it is for
    /// more than 12 layers, unless `columns` is given.
    pub depth: Option<bool>,
    /// Names for the classes on each side of a decision boundary. Others go by their numbers.
    pub classes: Classes,
}

/// Draws the layers of a result side by side.
///
/// Variation within the rounding error is drawn as none. Marked points are grey, and notes say
/// where curvature is averaged at a scale or the grid is too coarse. A fit's intervals are bands on
/// curves, and on maps the cells whose interval includes zero are hatched.
///
/// ```
/// use pullback_figures::{FigureOptions, geometry_figure};
/// use pullback_geometry::{Manifold, Settings, measure};
///
/// let geometry = measure(None, &Manifold::sphere(), &Settings::on_grid(32))?;
/// let figure = geometry_figure(&geometry, &FigureOptions::default())?;
/// assert_eq!(figure.panels[1].note, "constant at 1");
/// # Ok::<(), pullback_figures::Error>(())
/// ```
pub fn geometry_figure(geometry: &Geometry, options: &FigureOptions) -> Result<Figure> {
    means_figure(&Survey::new(vec![geometry])?, options)
}

/// The same figure of the means over a survey, with their 95% intervals.
pub fn survey_figure(
    survey: &Survey<impl Borrow<Geometry>>,
    options: &FigureOptions,
) -> Result<Figure> {
    means_figure(&survey.borrowed(), options)
}

fn means_figure(survey: &Survey<&Geometry>, options: &FigureOptions) -> Result<Figure> {
    let geometry = survey.first();
    let components = Component::all(geometry, &options.fields)?;
    let mut section = Section::new(geometry, &options.slice)?;
    section.keep_labels_shared_by(survey);
    let is_depth = is_depth(geometry, &section, options)?;
    let layers = chosen_layers(
        geometry,
        &options.layers,
        if is_depth { usize::MAX } else { DEFAULT_LAYERS },
    )?;
    let arrangement = match is_depth {
        true => Arrangement::new(1, components.len(), options.columns.or(Some(2)))?,
        false => Arrangement::new(layers.len(), components.len(), options.columns)?,
    };
    // Each panel keeps a number for each point, and a row is made from a few arrays more.
    let arrays = (components.len() + 1) * layers.len() + 7;
    let bytes = (arrays * size_of::<f64>()) as f64 * geometry.sampling().count() as f64;
    ensure_memory(bytes, "this figure", |_| "draw fewer layers or fields".into())?;

    // Each result of a survey has a boundary of its own.
    let boundary =
        Boundary::of(geometry, &section, &options.classes)?.filter(|_| survey.results().len() == 1);
    let mut figure = Figure::default();
    if section.axes.len() == 1 {
        (figure.column_widths, figure.row_heights) = (vec![120.0], vec![76.0]);
    }
    let (mut reasons, mut is_hatched) = (BTreeSet::new(), false);
    for (row, component) in components.iter().enumerate() {
        let values = layers
            .iter()
            .map(|layer| Values::of_survey(survey, layer.name(), component, &section.points));
        let values = values.collect::<Result<Vec<_>>>()?;
        let first_panel = figure.panels.len();
        if is_depth {
            let mut panel = depth::draw(&section, component, &values, &mut figure);
            panel.place = Panel::at(row / arrangement.columns, row % arrangement.columns).place;
            panel.y.bare = panel.place.columns.start > 0;
            figure.panels.push(panel);
        } else {
            let groups = values.chunks(if options.shared_colors { layers.len() } else { 1 });
            let panels: Vec<_> = groups
                .flat_map(|group| panel::draw(&section, component, group, &mut figure))
                .collect();
            for (column, (mut panel, values)) in panels.into_iter().zip(&values).enumerate() {
                let same_y = section.axes.len() == 2 || options.shared_colors;
                arrangement.place(&mut panel, values, [column, row], same_y);
                figure.panels.push(panel);
            }
        }
        if let Some(boundary) = boundary.as_ref().filter(|_| component.field() == Field::Trace) {
            for (panel, values) in figure.panels[first_panel..].iter_mut().zip(&values) {
                match panel.marks.iter().find_map(|mark| Some(mark.colored_values()?.0)) {
                    Some(id) if !is_depth => {
                        boundary.over_map(panel, &values.numbers, &figure.color_scales[id.0])
                    }
                    _ => boundary.over_curve(panel, figure.row_heights[0]),
                }
            }
        }
        is_hatched |=
            values.iter().any(|values| values.intervals.is_some() && values.doubted() > 0.0);
        reasons.extend(values.iter().filter(|values| !values.is_blank()).flat_map(Values::reasons));
    }

    if layers.len() > 1 && !is_depth {
        label_last_bars(&mut figure);
    }
    figure.legend = reasons.into_iter().map(explain).collect();
    figure.legend.extend((is_hatched && (is_depth || section.axes.len() == 2)).then(|| {
        LegendEntry {
            swatch: Swatch::Patch(Color::DOUBTFUL),
            label: "within noise: the 95% interval includes zero, or has no end".into(),
        }
    }));
    if boundary.is_some() && components.iter().any(|component| component.field() == Field::Trace) {
        figure.legend.push(LegendEntry {
            swatch: Swatch::Line(Boundary::PEN),
            label: "decision boundary".into(),
        });
    }
    let all = geometry.layers().len();
    let omission = (options.layers.is_empty() && layers.len() < all).then(|| {
        format!("{} of the {all} layers are shown; name others to see them.", layers.len())
    });
    let count = survey.results().len();
    let means = (count > 1).then(|| format!("Means over {count} manifolds."));
    let blur = geometry.smoothing_in_words().map(|width| format!("At a smoothing of {width}."));
    figure.caption =
        Vec::from_iter([blur, means, section.caption, omission].into_iter().flatten()).join(" ");
    Ok(figure)
}

fn is_depth(geometry: &Geometry, section: &Section, options: &FigureOptions) -> Result<bool> {
    let layers =
        if options.layers.is_empty() { geometry.layers().len() } else { options.layers.len() };
    match (section.axes.len(), options.depth) {
        (1, depth) => Ok(depth.unwrap_or(layers > MANY_LAYERS && options.columns.is_none())),
        (_, Some(true)) => Err(Error::invalid(
            "a map of layer against position needs a curve",
            "hold all coordinates but one fixed with a slice",
        )),
        _ => Ok(false),
    }
}

fn chosen_layers<'a>(
    geometry: &'a Geometry,
    names: &[String],
    most: usize,
) -> Result<Vec<&'a Layer>> {
    let all = geometry.layers();
    if !names.is_empty() {
        return names.iter().map(|name| Ok(geometry.layer(name)?)).collect();
    }
    let count = all.len().min(most);
    Ok((0..count).map(|n| &all[n * (all.len() - 1) / (count - 1).max(1)]).collect())
}

/// Leaves a label on the last colour bar of each row only. Between two panels, it would read as
/// the axis of the second.
fn label_last_bars(figure: &mut Figure) {
    let mut last_in_row = BTreeMap::new();
    for panel in &figure.panels {
        let used = panel.marks.iter().filter_map(|mark| Some(mark.colored_values()?.0.0));
        for index in used.filter(|&index| figure.color_scales[index].bar) {
            last_in_row.insert(panel.place.rows.start, index);
        }
    }
    for (index, colors) in figure.color_scales.iter_mut().enumerate() {
        if !last_in_row.values().any(|&last| last == index) {
            colors.label.clear();
        }
    }
}

fn explain(reason: Reason) -> LegendEntry {
    let label = format!("{}: {}", reason.name(), reason.explanation());
    LegendEntry { swatch: Swatch::Patch(Color::MISSING), label }
}

/// Where panels go. Layers wrap into bands; a lone layer has its quantities side by side.
struct Arrangement {
    layers: usize,
    components: usize,
    columns: usize,
}

impl Arrangement {
    fn new(layers: usize, components: usize, columns: Option<usize>) -> Result<Self> {
        if layers * components > MAX_PANELS {
            return Err(Error::invalid(
                format!(
                    "{layers} layers with {components} rows each are past the limit of {MAX_PANELS} panels"
                ),
                "name fewer layers or fields",
            ));
        }
        let count = if layers == 1 { components } else { layers }.max(1);
        let balanced = count.div_ceil(count.div_ceil(if count > 15 { 6 } else { 5 }));
        match columns.unwrap_or(balanced) {
            0 => Err(Error::invalid("a figure cannot have 0 columns", "ask for 1 or more")),
            columns => Ok(Self { layers, components, columns }),
        }
    }

    /// Places a panel, and gives it the text that its neighbours do not already show.
    fn place(
        &self,
        panel: &mut Panel,
        values: &Values,
        [index, component]: [usize; 2],
        same_y: bool,
    ) {
        let alone = self.layers == 1;
        let (row, column) = match alone {
            true => (component / self.columns, component % self.columns),
            false => (index / self.columns * self.components + component, index % self.columns),
        };
        let last = component + 1 == self.components;
        panel.place = Panel::at(row, column).place;
        panel.x.bare = !alone && !last;
        if !alone && column > 0 {
            panel.y.label.clear();
            panel.y.bare = same_y;
        }
        if alone || component == 0 {
            let is_fisher = values.layer.ambient() != Ambient::Euclidean;
            panel.title = values.layer.name().to_owned() + if is_fisher { " (Fisher)" } else { "" };
        }
        if let Some(advice) = values.advice.as_ref().filter(|_| last) {
            panel::add_note(panel, format!("not resolved: {advice}"));
        }
    }
}
