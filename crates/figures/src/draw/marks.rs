//! The data in a panel.

use ndarray::ArrayView2;

use super::canvas::{Canvas, Item, Point, Rect};
use super::frame::Frame;
use super::{raster, surface};
use crate::image::Image;
use crate::render::pixels;
use crate::{
    Band, Bars, Color, ColorScale, Coloring, ErrorBars, Hatching, Heatmap, Line, Mark, Panel,
    Picture, Result, Scatter, Stroke,
};

/// A scatter of more dots than this becomes a raster, to keep files small and viewers quick.
const MAX_VECTOR_DOTS: usize = 2000;

pub(super) fn draw(
    page: &mut Canvas,
    panel: &Panel,
    frame: &Frame,
    scales: &[ColorScale],
    density: f64,
) -> Result<()> {
    let mut painter = Painter { canvas: Canvas::new(frame.rect), frame, scales, density };
    for mark in &panel.marks {
        painter.mark(mark)?;
    }
    // With no frame to end at, outlines on the edge keep their full width.
    let rect = frame.rect.grown(if panel.framed { 0.0 } else { 2.0 });
    match rect.grown(1e-6).union(painter.canvas.bounds) == rect.grown(1e-6) {
        true => page.append(painter.canvas),
        false => page.push(Item::Clipped { rect, items: painter.canvas.items }),
    }
    Ok(())
}

struct Painter<'a> {
    canvas: Canvas,
    frame: &'a Frame,
    scales: &'a [ColorScale],
    density: f64,
}

impl Painter<'_> {
    fn mark(&mut self, mark: &Mark) -> Result<()> {
        match mark {
            Mark::Heatmap(Heatmap { values, x, y, colors }) => {
                let colors = &self.scales[colors.0];
                self.cells(values.view(), [x, y], |cells, size| {
                    raster::heatmap(cells, colors, size)
                })
            }
            Mark::Hatching(Hatching { cells, x, y }) => {
                self.cells(cells.view(), [x, y], raster::hatching)
            }
            Mark::Picture(Picture { pixels, x, y }) => {
                self.cells(pixels.view(), [x, y], raster::picture)
            }
            Mark::Line(line) => self.line(line),
            Mark::Band(band) => self.band(band),
            Mark::Scatter(scatter) => self.scatter(scatter)?,
            Mark::Bars(bars) => self.bars(bars),
            Mark::ErrorBars(bars) => self.error_bars(bars),
            Mark::Shape(shape) => {
                self.shape(shape.points.iter().copied(), shape.fill, shape.stroke)
            }
            Mark::Ellipse(ellipse) => self.shape(ellipse.outline(), ellipse.fill, ellipse.stroke),
            Mark::Surface(mesh) => {
                let size = self.pixels(self.frame.rect);
                self.fill_frame(surface::render(mesh, &self.scales[mesh.colors.0], size));
            }
            // Labels take room in the layout, so they are drawn with the decoration.
            Mark::Label(_) => {}
        }
        Ok(())
    }

    fn pixels(&self, rect: Rect) -> [usize; 2] {
        [rect.width(), rect.height()].map(|l| ((l * self.density).round() as usize).clamp(1, 2048))
    }

    fn fill_frame(&mut self, image: Image) {
        self.canvas.push(Item::Image { image, rect: self.frame.rect, crisp: false });
    }

    /// Draws a grid between some edges, given what makes its image at a size.
    fn cells<T>(
        &mut self,
        mut cells: ArrayView2<T>,
        [x, y]: [&[f64; 2]; 2],
        image: impl FnOnce(ArrayView2<T>, [usize; 2]) -> Image,
    ) {
        let corner = |end: usize| self.frame.point([x[end], y[end]]);
        let (Some(first), Some(last), false) = (corner(0), corner(1), cells.is_empty()) else {
            return;
        };
        for axis in (0..2).filter(|&axis| last[axis] < first[axis]) {
            cells.invert_axis(ndarray::Axis(axis));
        }
        let rect = Rect::between(first, last);
        let image = image(cells, self.pixels(rect));
        self.canvas.push(Item::Image { image, rect, crisp: true });
    }

    fn line(&mut self, line: &Line) {
        let mut runs = runs(line.points.iter().map(|&at| self.frame.point(at)));
        for run in &mut runs {
            run.dedup_by(|next, kept| (next[0] - kept[0]).hypot(next[1] - kept[1]) < 0.05);
        }
        if let (true, Some([.., from, tip])) = (line.arrow, runs.last_mut().map(|run| &mut run[..]))
        {
            let (sin, cos) = (tip[1] - from[1]).atan2(tip[0] - from[0]).sin_cos();
            let (end, size) = (*tip, 2.5 + 2.0 * line.stroke.width);
            let back = |along: f64, across: f64| {
                [
                    end[0] - size * (along * cos - across * sin),
                    end[1] - size * (along * sin + across * cos),
                ]
            };
            let head = vec![end, back(1.0, 0.38), back(1.0, -0.38)];
            self.canvas.polygon(head, Some(line.stroke.color), None);
            *tip = back(0.8, 0.0);
        }
        for run in runs {
            match run[..] {
                // A value between two gaps would otherwise vanish.
                [center] => self.canvas.push(Item::Dot {
                    center,
                    radius: 0.75 * line.stroke.width,
                    fill: line.stroke.color,
                }),
                _ => self.canvas.line(run, line.stroke),
            }
        }
    }

    /// The lower and upper end of an upright span.
    fn span(&self, &(x, [low, high]): &(f64, [f64; 2])) -> Option<[Point; 2]> {
        Some([self.frame.point([x, self.frame.floor(low)])?, self.frame.point([x, high])?])
    }

    fn band(&mut self, band: &Band) {
        for run in runs(band.spans.iter().map(|span| self.span(span))) {
            let outline =
                run.iter().map(|ends| ends[0]).chain(run.iter().rev().map(|ends| ends[1]));
            self.canvas.polygon(outline.collect(), Some(band.fill), None);
        }
    }

    fn bars(&mut self, bars: &Bars) {
        for &[x, y] in &bars.points {
            let foot = self.frame.point([x - bars.width / 2.0, self.frame.floor(0.0)]);
            if let (Some(foot), Some(end)) = (foot, self.frame.point([x + bars.width / 2.0, y])) {
                self.canvas.polygon(Rect::between(foot, end).corners(), Some(bars.fill), None);
            }
        }
    }

    fn error_bars(&mut self, bars: &ErrorBars) {
        const CAP: f64 = 2.0;
        for span in &bars.spans {
            let Some(ends) = self.span(span) else { continue };
            self.canvas.line(ends.to_vec(), bars.stroke);
            for [x, y] in ends {
                self.canvas.line(vec![[x - CAP, y], [x + CAP, y]], bars.stroke);
            }
        }
    }

    fn shape(
        &mut self,
        points: impl Iterator<Item = [f64; 2]>,
        fill: Option<Color>,
        stroke: Option<Stroke>,
    ) {
        for run in runs(points.map(|at| self.frame.point(at))) {
            self.canvas.polygon(run, fill, stroke);
        }
    }

    fn scatter(&mut self, scatter: &Scatter) -> Result<()> {
        let (frame, scales, radius) = (self.frame, self.scales, scatter.radius);
        let dots = scatter.points.iter().enumerate().filter_map(|(index, &at)| {
            let fill = match &scatter.coloring {
                Coloring::Plain(color) => *color,
                Coloring::Mapped { values, colors } => scales[colors.0].color(values[index]),
            };
            Some((frame.point(at)?, fill))
        });
        if scatter.points.len() > MAX_VECTOR_DOTS {
            self.fill_frame(pixels::dots(dots, radius, frame.rect, self.pixels(frame.rect))?);
        } else {
            for (center, fill) in dots {
                // A pale dot needs a rim to be seen on the page.
                if fill.rgb.iter().all(|&channel| channel > 215) {
                    self.canvas.push(Item::Dot {
                        center,
                        radius: radius + 0.25,
                        fill: Color::hex(0xc4c4c4),
                    });
                }
                self.canvas.push(Item::Dot { center, radius, fill });
            }
        }
        Ok(())
    }
}

/// The stretches between missing items.
fn runs<T: Copy>(items: impl Iterator<Item = Option<T>>) -> Vec<Vec<T>> {
    let items: Vec<_> = items.collect();
    let runs = items.split(Option::is_none).filter(|run| !run.is_empty());
    runs.map(|run| run.iter().flatten().copied().collect()).collect()
}
