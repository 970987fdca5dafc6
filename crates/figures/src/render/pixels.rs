//! Drawing operations as pixels.

use std::collections::BTreeMap;

use rustybuzz::ttf_parser::GlyphId;
use tiny_skia::{
    ColorU8, FillRule, FilterQuality, LineJoin, Paint, Path, PathBuilder, Pattern, Pixmap,
    PixmapPaint, SpreadMode, StrokeDash, Transform,
};

use super::outline::outline;
use crate::draw::canvas::{Canvas, Item, Point, Rect, Text};
use crate::image::{Image, Pixels};
use crate::text::Weight;
use crate::{Color, Error, Result, Stroke};

/// The page on white, at `density` pixels to a point.
pub(super) fn paint(canvas: &Canvas, density: f64) -> Result<Image> {
    let page = canvas.bounds;
    let size = [page.width(), page.height()].map(|side| (side * density).ceil() as usize);
    let mut pixmap = blank(size)?;
    pixmap.fill(tiny_skia::Color::WHITE);
    let zoom = Transform::from_scale(density as f32, density as f32);
    let place = zoom.pre_translate(-page.left as f32, -page.top as f32);
    let mut sheet = Sheet { pixmap, place, glyphs: &mut BTreeMap::new() };
    canvas.items.iter().try_for_each(|item| sheet.item(item))?;
    let mut rgb = vec![[0; 3]; size[0] * size[1]];
    for (rgb, &[red, green, blue, _]) in rgb.iter_mut().zip(sheet.pixmap.data().as_chunks().0) {
        *rgb = [red, green, blue];
    }
    Ok(Image { bytes: rgb.into_flattened(), size, pixels: Pixels::Rgb })
}

/// Dots over a rectangle of the page, on a clear image.
pub(crate) fn dots(
    dots: impl Iterator<Item = (Point, Color)>,
    radius: f64,
    rect: Rect,
    size: [usize; 2],
) -> Result<Image> {
    let zoom = [size[0] as f64 / rect.width(), size[1] as f64 / rect.height()].map(|z| z as f32);
    let place =
        Transform::from_scale(zoom[0], zoom[1]).pre_translate(-rect.left as f32, -rect.top as f32);
    let mut sheet = Sheet { pixmap: blank(size)?, place, glyphs: &mut BTreeMap::new() };
    for (center, fill) in dots {
        sheet.item(&Item::Dot { center, radius, fill })?;
    }
    Ok(Image { bytes: sheet.pixmap.take_demultiplied(), size, pixels: Pixels::Rgba })
}

fn blank([width, height]: [usize; 2]) -> Result<Pixmap> {
    Pixmap::new(width as u32, height as u32).ok_or_else(|| Error::render("an image has no area"))
}

struct Sheet<'a> {
    pixmap: Pixmap,
    /// From points of the page to pixels.
    place: Transform,
    glyphs: &'a mut BTreeMap<(Weight, GlyphId), Option<Path>>,
}

impl Sheet<'_> {
    fn item(&mut self, item: &Item) -> Result<()> {
        match item {
            Item::Path { points, closed, fill, stroke } => {
                let Some(path) = path_through(points, *closed) else { return Ok(()) };
                if let Some(fill) = fill {
                    self.fill(&path, *fill);
                }
                if let Some(stroke) = stroke {
                    let paint = solid(stroke.color);
                    self.pixmap.stroke_path(&path, &paint, &pen(stroke), self.place, None);
                }
            }
            Item::Dot { center: [x, y], radius, fill } => {
                if let Some(path) = PathBuilder::from_circle(*x as f32, *y as f32, *radius as f32) {
                    self.fill(&path, *fill);
                }
            }
            Item::Image { image, rect, crisp } => self.image(image, *rect, *crisp)?,
            Item::Text(text) => self.text(text),
            Item::Clipped { rect, items } => self.clipped(*rect, items)?,
        }
        Ok(())
    }

    fn fill(&mut self, path: &Path, color: Color) {
        self.pixmap.fill_path(path, &solid(color), FillRule::Winding, self.place, None);
    }

    fn image(&mut self, image: &Image, rect: Rect, crisp: bool) -> Result<()> {
        let mut source = blank(image.size)?;
        for (n, pixel) in source.pixels_mut().iter_mut().enumerate() {
            let [red, green, blue, alpha] = image.rgba(n);
            *pixel = ColorU8::from_rgba(red, green, blue, alpha).premultiply();
        }
        let whole = tiny_skia::IntSize::from_wh(source.width(), source.height());
        let whole = whole.expect("a pixmap has an area").to_int_rect(0, 0).to_rect();
        let place = (self.place.pre_translate(rect.left as f32, rect.top as f32))
            .pre_scale(rect.width() as f32 / whole.width(), rect.height() as f32 / whole.height());
        let quality = if crisp { FilterQuality::Nearest } else { FilterQuality::Bilinear };
        let shader =
            Pattern::new(source.as_ref(), SpreadMode::Pad, quality, 1.0, Transform::identity());
        self.pixmap.fill_rect(whole, &Paint { shader, ..Paint::default() }, place, None);
        Ok(())
    }

    fn text(&mut self, text: &Text) {
        let (font, [a, b, c, d, e, f]) = (text.font, text.matrix());
        let (unit, paint) = (font.unit() as f32, solid(font.color));
        let line = self.place.pre_concat(Transform::from_row(a, b, c, d, e, f));
        for glyph in font.shape(&text.line).0 {
            let shape = self.glyphs.entry((font.weight, glyph.id));
            if let Some(path) = shape.or_insert_with(|| outline(font.weight, glyph.id)) {
                let [x, y] = glyph.offset.map(|offset| offset as f32);
                let place = line.pre_scale(unit, unit).pre_translate(x, y);
                self.pixmap.fill_path(path, &paint, FillRule::Winding, place, None);
            }
        }
    }

    /// Draws on a sheet that is only as large as the rectangle, to the nearest pixel.
    fn clipped(&mut self, rect: Rect, items: &[Item]) -> Result<()> {
        let [[left, top], [right, bottom]] = [[rect.left, rect.top], [rect.right, rect.bottom]]
            .map(|[x, y]| {
                let mut corner = tiny_skia::Point::from_xy(x as f32, y as f32);
                self.place.map_point(&mut corner);
                [corner.x.round(), corner.y.round()]
            });
        let pixmap = blank([right - left, bottom - top].map(|side| side.max(1.0) as usize))?;
        let place = self.place.post_translate(-left, -top);
        let mut inner = Sheet { pixmap, place, glyphs: self.glyphs };
        items.iter().try_for_each(|item| inner.item(item))?;
        let (drawn, paint) = (inner.pixmap.as_ref(), PixmapPaint::default());
        self.pixmap.draw_pixmap(
            left as i32,
            top as i32,
            drawn,
            &paint,
            Transform::identity(),
            None,
        );
        Ok(())
    }
}

fn path_through(points: &[Point], closed: bool) -> Option<Path> {
    let (mut path, ([x, y], rest)) = (PathBuilder::new(), points.split_first()?);
    path.move_to(*x as f32, *y as f32);
    rest.iter().for_each(|&[x, y]| path.line_to(x as f32, y as f32));
    if closed {
        path.close();
    }
    path.finish()
}

fn solid(Color { rgb: [red, green, blue], alpha }: Color) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, alpha);
    paint
}

fn pen(stroke: &Stroke) -> tiny_skia::Stroke {
    let dash =
        stroke.dashes().and_then(|dashes| StrokeDash::new(dashes.map(|d| d as f32).into(), 0.0));
    let width = stroke.width as f32;
    tiny_skia::Stroke { width, line_join: LineJoin::Round, dash, ..Default::default() }
}
