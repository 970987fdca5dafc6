//! Drawing operations as SVG.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use rustybuzz::ttf_parser::{GlyphId, OutlineBuilder};

use crate::draw::canvas::{Canvas, Item, Reading, Rect, Text};
use crate::text::Weight;
use crate::{Color, Stroke};

/// How text is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lettering {
    /// As outlines, which need no font, under invisible text that can be searched and copied.
    Outlines,
    /// As text, for a renderer that has the bundled font.
    Font,
}

pub(super) struct Svg<'a> {
    pub canvas: &'a Canvas,
    pub lettering: Lettering,
}

impl Display for Svg<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let page = self.canvas.bounds;
        let [x, y, width, height] = [page.left, page.top, page.width(), page.height()].map(Length);
        writeln!(
            out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" \
             width=\"{width}pt\" height=\"{height}pt\" viewBox=\"{x} {y} {width} {height}\" \
             font-family=\"DejaVu Sans, sans-serif\" stroke-linejoin=\"round\">"
        )?;
        let mut writer = Writer { out, lettering: self.lettering, glyphs: BTreeSet::new() };
        self.canvas.items.iter().try_for_each(|item| writer.item(item))?;
        writer.glyph_outlines()?;
        writeln!(out, "</svg>")
    }
}

struct Writer<'a, 'b> {
    out: &'a mut Formatter<'b>,
    lettering: Lettering,
    glyphs: BTreeSet<(Weight, GlyphId)>,
}

// Ids are made from what they name, so figures that are inlined in one page cannot clash.
impl Writer<'_, '_> {
    fn item(&mut self, item: &Item) -> fmt::Result {
        match item {
            Item::Path { points, closed, fill, stroke } => {
                write!(self.out, "<{} points=\"", if *closed { "polygon" } else { "polyline" })?;
                for &[x, y] in points {
                    write!(self.out, "{},{} ", Length(x), Length(y))?;
                }
                write!(self.out, "\"{}", Paint("fill", *fill))?;
                if let Some(Stroke { color, width, dashed }) = *stroke {
                    write!(
                        self.out,
                        "{} stroke-width=\"{}\"",
                        Paint("stroke", Some(color)),
                        Length(width)
                    )?;
                    if dashed {
                        let [dash, gap] = [3.2, 2.0].map(|part| Length(part * width.max(0.8)));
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
            Item::Image { png, rect, crisp } => {
                write!(self.out, "<image{} preserveAspectRatio=\"none\"", Placed(*rect))?;
                if *crisp {
                    self.out.write_str(" image-rendering=\"optimizeSpeed\"")?;
                    self.out.write_str(" style=\"image-rendering:pixelated\"")?;
                }
                let data = Base64Display::new(png, &STANDARD);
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

    fn text(&mut self, Text { line, font, origin, reading, .. }: &Text) -> fmt::Result {
        let [x, y] = origin.map(Length);
        let turn = if *reading == Reading::Upwards { " rotate(-90)" } else { "" };
        let fill = Paint("fill", Some(font.color));
        write!(self.out, "<g transform=\"translate({x} {y}){turn}\"{fill}>")?;
        let mut style =
            String::from(if font.weight == Weight::Bold { " font-weight=\"bold\"" } else { "" });
        if self.lettering == Lettering::Outlines {
            write!(self.out, "<g transform=\"scale({0} -{0})\">", font.unit())?;
            for glyph in font.shape(line).0 {
                let ([x, y], id) = (glyph.offset, GlyphName(font.weight, glyph.id));
                write!(self.out, "<use xlink:href=\"#{id}\" x=\"{x}\" y=\"{y}\"/>")?;
                self.glyphs.insert((font.weight, glyph.id));
            }
            self.out.write_str("</g>")?;
            style.push_str(" fill-opacity=\"0\"");
        }
        let line = line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let size = font.size;
        writeln!(
            self.out,
            "<text font-size=\"{size}\"{style} xml:space=\"preserve\">{line}</text></g>"
        )
    }

    fn glyph_outlines(&mut self) -> fmt::Result {
        writeln!(self.out, "<defs>")?;
        for &(weight, id) in &self.glyphs {
            let mut outline = Outline(String::new());
            weight.face().outline_glyph(id, &mut outline);
            writeln!(self.out, "<path id=\"{}\" d=\"{}\"/>", GlyphName(weight, id), outline.0)?;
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

/// The path data of a glyph.
struct Outline(String);

impl OutlineBuilder for Outline {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0 += &format!("M{x} {y}");
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.0 += &format!("L{x} {y}");
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.0 += &format!("Q{x1} {y1} {x} {y}");
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.0 += &format!("C{x1} {y1} {x2} {y2} {x} {y}");
    }

    fn close(&mut self) {
        self.0.push('Z');
    }
}
