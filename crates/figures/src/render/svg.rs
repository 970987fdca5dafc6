//! Drawing operations as SVG.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter, Write};

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use rustybuzz::ttf_parser::GlyphId;
use tiny_skia::PathSegment;

use super::outline::outline;
use crate::draw::canvas::{Canvas, Item, Reading, Rect, Text};
use crate::text::Weight;
use crate::{Color, Error, Result};

pub(super) fn document(canvas: &Canvas) -> Result<String> {
    let mut writer = Writer { out: String::new(), glyphs: BTreeSet::new() };
    writer.page(canvas).map_err(Error::render)?;
    Ok(writer.out)
}

struct Writer {
    out: String,
    glyphs: BTreeSet<(Weight, GlyphId)>,
}

// Ids are made from what they name, so figures that are inlined in one page cannot clash.
impl Writer {
    fn page(&mut self, canvas: &Canvas) -> fmt::Result {
        let page = canvas.bounds;
        let [x, y, width, height] = [page.left, page.top, page.width(), page.height()].map(Length);
        writeln!(
            self.out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" \
             width=\"{width}pt\" height=\"{height}pt\" viewBox=\"{x} {y} {width} {height}\" \
             font-family=\"DejaVu Sans, sans-serif\" stroke-linejoin=\"round\">"
        )?;
        canvas.items.iter().try_for_each(|item| self.item(item))?;
        self.glyph_outlines()?;
        writeln!(self.out, "</svg>")
    }

    fn item(&mut self, item: &Item) -> fmt::Result {
        match item {
            Item::Path { points, closed, fill, stroke } => {
                write!(self.out, "<{} points=\"", if *closed { "polygon" } else { "polyline" })?;
                for &[x, y] in points {
                    write!(self.out, "{},{} ", Length(x), Length(y))?;
                }
                write!(self.out, "\"{}", Paint("fill", *fill))?;
                if let Some(stroke) = stroke {
                    let (paint, width) =
                        (Paint("stroke", Some(stroke.color)), Length(stroke.width));
                    write!(self.out, "{paint} stroke-width=\"{width}\"")?;
                    if let Some([dash, gap]) = stroke.dashes().map(|dashes| dashes.map(Length)) {
                        write!(self.out, " stroke-dasharray=\"{dash} {gap}\"")?;
                    }
                }
                writeln!(self.out, "/>")
            }
            Item::Dot { center, radius, fill } => {
                let [x, y, radius] = [center[0], center[1], *radius].map(Length);
                let fill = Paint("fill", Some(*fill));
                writeln!(self.out, "<circle cx=\"{x}\" cy=\"{y}\" r=\"{radius}\"{fill}/>")
            }
            Item::Image { image, rect, crisp } => {
                write!(self.out, "<image{} preserveAspectRatio=\"none\"", Placed(*rect))?;
                if *crisp {
                    self.out.write_str(" image-rendering=\"optimizeSpeed\"")?;
                    self.out.write_str(" style=\"image-rendering:pixelated\"")?;
                }
                let png = image.to_png(None).map_err(|_| fmt::Error)?;
                let data = Base64Display::new(&png, &STANDARD);
                writeln!(self.out, " xlink:href=\"data:image/png;base64,{data}\"/>")
            }
            Item::Text(text) => self.text(text),
            Item::Clipped { rect, items } => {
                let [a, b, c, d] = [rect.left, rect.top, rect.right, rect.bottom].map(Length);
                let id = format!("clip_{a}_{b}_{c}_{d}");
                writeln!(self.out, "<clipPath id=\"{id}\"><rect{}/></clipPath>", Placed(*rect))?;
                writeln!(self.out, "<g clip-path=\"url(#{id})\">")?;
                items.iter().try_for_each(|item| self.item(item))?;
                writeln!(self.out, "</g>")
            }
        }
    }

    /// Outlines, which need no font, under invisible text that can be searched and copied.
    fn text(&mut self, Text { line, font, origin, reading, .. }: &Text) -> fmt::Result {
        let [x, y] = origin.map(Length);
        let turn = if *reading == Reading::Upwards { " rotate(-90)" } else { "" };
        let fill = Paint("fill", Some(font.color));
        write!(self.out, "<g transform=\"translate({x} {y}){turn}\"{fill}>")?;
        write!(self.out, "<g transform=\"scale({0} -{0})\">", font.unit())?;
        for glyph in font.shape(line).0 {
            let ([x, y], id) = (glyph.offset, GlyphName(font.weight, glyph.id));
            write!(self.out, "<use xlink:href=\"#{id}\" x=\"{x}\" y=\"{y}\"/>")?;
            self.glyphs.insert((font.weight, glyph.id));
        }
        let bold = if font.weight == Weight::Bold { " font-weight=\"bold\"" } else { "" };
        let line = line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let size = font.size;
        writeln!(
            self.out,
            "</g><text font-size=\"{size}\"{bold} fill-opacity=\"0\" xml:space=\"preserve\">{line}</text></g>"
        )
    }

    fn glyph_outlines(&mut self) -> fmt::Result {
        writeln!(self.out, "<defs>")?;
        for &(weight, id) in &self.glyphs {
            write!(self.out, "<path id=\"{}\" d=\"", GlyphName(weight, id))?;
            for segment in outline(weight, id).iter().flat_map(|path| path.segments()) {
                let (command, points) = match segment {
                    PathSegment::MoveTo(a) => ('M', &[a][..]),
                    PathSegment::LineTo(a) => ('L', &[a][..]),
                    PathSegment::QuadTo(a, b) => ('Q', &[a, b][..]),
                    PathSegment::CubicTo(a, b, c) => ('C', &[a, b, c][..]),
                    PathSegment::Close => ('Z', &[][..]),
                };
                self.out.push(command);
                points.iter().try_for_each(|at| write!(self.out, "{} {} ", at.x, at.y))?;
            }
            writeln!(self.out, "\"/>")?;
        }
        writeln!(self.out, "</defs>")
    }
}

/// A length to a hundredth of a point.
struct Length(f64);

impl Display for Length {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let rounded = (self.0 * 100.0).round() / 100.0;
        write!(out, "{}", if rounded.is_finite() { rounded + 0.0 } else { 0.0 })
    }
}

/// The attributes that put an element on a rectangle.
struct Placed(Rect);

impl Display for Placed {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let [x, y, w, h] = [self.0.left, self.0.top, self.0.width(), self.0.height()].map(Length);
        write!(out, " x=\"{x}\" y=\"{y}\" width=\"{w}\" height=\"{h}\"")
    }
}

/// The attributes of a fill or a stroke.
struct Paint(&'static str, Option<Color>);

impl Display for Paint {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self(name, Some(Color { rgb: [red, green, blue], alpha })) = *self else {
            return write!(out, " {}=\"none\"", self.0);
        };
        write!(out, " {name}=\"#{red:02x}{green:02x}{blue:02x}\"")?;
        if alpha < 255 {
            write!(out, " {name}-opacity=\"{:.3}\"", f64::from(alpha) / 255.0)?;
        }
        Ok(())
    }
}

struct GlyphName(Weight, GlyphId);

impl Display for GlyphName {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}{}", if self.0 == Weight::Bold { "dvb" } else { "dv" }, self.1.0)
    }
}
