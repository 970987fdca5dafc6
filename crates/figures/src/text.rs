//! Text in the bundled font: making it printable, measuring it and wrapping it.

use std::ops::Range;
use std::sync::LazyLock;

use rustybuzz::ttf_parser::GlyphId;
use rustybuzz::{BufferClusterLevel, Direction, Face, UnicodeBuffer};
use unicode_bidi::{BidiClass, ParagraphBidiInfo, bidi_class};

use crate::Color;

/// Text beyond this many characters loses its middle.
const MAX_CHARACTERS: usize = 1000;

/// A weight of DejaVu Sans.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    Regular,
    Bold,
}

impl Weight {
    pub fn font_file(self) -> &'static [u8] {
        match self {
            Self::Regular => dejavu::sans::regular(),
            Self::Bold => dejavu::sans::bold(),
        }
    }

    pub fn face(self) -> &'static Face<'static> {
        static FACES: LazyLock<[Face; 2]> = LazyLock::new(|| {
            [Weight::Regular, Weight::Bold]
                .map(|weight| Face::from_slice(weight.font_file(), 0).expect("the font is bundled"))
        });
        &FACES[self as usize]
    }
}

/// A glyph and its offset from the start of its line, in the font's units.
pub(crate) struct Glyph {
    pub id: GlyphId,
    pub offset: [i32; 2],
    /// The bytes of the line that it stands for.
    pub text: Range<usize>,
}

/// The look of a text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Font {
    pub size: f64,
    pub weight: Weight,
    pub color: Color,
}

impl Font {
    pub const HEADING: Self = Self { size: 10.0, weight: Weight::Bold, color: Color::INK };
    pub const TITLE: Self = Self { size: 8.0, weight: Weight::Regular, color: Color::INK };
    pub const LABEL: Self = Self { size: 7.5, ..Self::TITLE };
    pub const SMALL: Self = Self { size: 7.0, ..Self::TITLE };
    pub const NOTE: Self = Self { size: 6.5, color: Color::hex(0x444444), ..Self::TITLE };

    pub fn cap_height(self) -> f64 {
        0.73 * self.size
    }

    pub fn line_height(self) -> f64 {
        1.25 * self.size
    }

    /// Points to one unit of the font.
    pub fn unit(self) -> f64 {
        self.size / f64::from(self.weight.face().units_per_em())
    }

    /// The text as it is drawn: each character that the font lacks, that is invisible or that
    /// reorders its neighbours is spelled as its escape, so different names still look different.
    pub fn printable(self, text: &str) -> String {
        use BidiClass::*;
        let mut characters = Vec::new();
        for character in text.chars() {
            let hidden = character.is_control()
                || matches!(
                    bidi_class(character),
                    B | BN | LRE | RLE | LRO | RLO | PDF | LRI | RLI | FSI | PDI
                );
            match hidden || self.weight.face().glyph_index(character).is_none_or(|id| id.0 == 0) {
                true => characters.extend(character.escape_default()),
                false => characters.push(character),
            }
        }
        if characters.len() > MAX_CHARACTERS {
            characters.splice(MAX_CHARACTERS / 2..=characters.len() - MAX_CHARACTERS / 2, ['…']);
        }
        characters.into_iter().collect()
    }

    /// The glyphs of a printable line, and its width in points.
    pub fn shape(self, line: &str) -> (Vec<Glyph>, f64) {
        let (mut glyphs, mut pen) = (Vec::new(), 0);
        if line.is_empty() {
            return (glyphs, 0.0);
        }
        let bidi = ParagraphBidiInfo::new(line, Some(unicode_bidi::LTR_LEVEL));
        let (levels, runs) = bidi.visual_runs(0..line.len());
        for run in runs {
            let mut buffer = UnicodeBuffer::new();
            let backwards = levels[run.start].is_rtl();
            buffer.set_direction(if backwards {
                Direction::RightToLeft
            } else {
                Direction::LeftToRight
            });
            buffer.set_cluster_level(BufferClusterLevel::Characters);
            buffer.push_str(&line[run.clone()]);
            let shaped = rustybuzz::shape(self.weight.face(), &[], buffer);
            let mut starts = Vec::from_iter(shaped.glyph_infos().iter().map(|glyph| glyph.cluster));
            starts.sort_unstable();
            for (glyph, position) in shaped.glyph_infos().iter().zip(shaped.glyph_positions()) {
                let offset = [pen + position.x_offset, position.y_offset];
                let next = starts.get(starts.partition_point(|&start| start <= glyph.cluster));
                let end = next.map_or(run.end, |&next| run.start + next as usize);
                let text = run.start + glyph.cluster as usize..end;
                glyphs.push(Glyph { id: GlyphId(glyph.glyph_id as u16), offset, text });
                pen += position.x_advance;
            }
        }
        (glyphs, f64::from(pen) * self.unit())
    }

    pub fn width(self, text: &str) -> f64 {
        self.shape(&self.printable(text)).1
    }

    /// Breaks text into lines no wider than `width`, at newlines and spaces if it can, then after
    /// the separators in a layer's name. Text beyond `max_lines` loses its middle, since the end
    /// of a name tells the most.
    pub fn wrap(self, text: &str, width: f64, max_lines: usize) -> Vec<String> {
        let mut lines = Vec::new();
        for paragraph in text.split_terminator('\n').map(|paragraph| self.printable(paragraph)) {
            let mut line = String::new();
            for piece in self.pieces(&paragraph, width, &[&[' '], &['/'], &['.', '_', ':', '-']]) {
                if !line.is_empty() && self.width(format!("{line}{piece}").trim_end()) > width {
                    lines.push(std::mem::take(&mut line).trim_end().to_owned());
                }
                line.push_str(piece);
            }
            lines.push(line.trim_end().to_owned());
        }
        if lines.len() > max_lines {
            let cut = (max_lines - 1) / 2;
            lines.drain(cut..cut + lines.len() - max_lines);
            lines[cut] = self.shorten(&format!("…{}", lines[cut]), width);
        }
        lines
    }

    /// One printable line, with an ellipsis for as much of its beginning as exceeds `width`.
    pub fn shorten(self, text: &str, width: f64) -> String {
        let text = self.printable(text);
        if self.width(&text) <= width {
            return text;
        }
        let starts: Vec<_> = text.char_indices().map(|(start, _)| start).collect();
        let from = |start: usize| format!("…{}", &text[start..]);
        let fitting = starts.partition_point(|&start| self.width(&from(start)) > width);
        from(starts.get(fitting).copied().unwrap_or(text.len()))
    }

    /// Splits text that is too wide after the first kind of separator, the pieces that are still
    /// too wide after the next kind, and at last between characters.
    fn pieces<'a>(self, text: &'a str, width: f64, separators: &[&[char]]) -> Vec<&'a str> {
        match separators {
            _ if self.width(text.trim_end()) <= width => vec![text],
            [first, rest @ ..] => text
                .split_inclusive(*first)
                .flat_map(|part| self.pieces(part, width, rest))
                .collect(),
            [] => text.split_inclusive(|_| true).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layer_names_break_at_their_separators() {
        let lines = Font::TITLE.wrap("/encoder/layers.11/mlp/Add_output_0", 108.0, 3);
        assert_eq!(lines, ["/encoder/layers.11/mlp/", "Add_output_0"]);
    }

    #[test]
    fn overlong_text_keeps_both_ends() {
        let lines = Font::TITLE.wrap(&format!("start{}end", "W".repeat(5000)), 80.0, 3);
        assert_eq!(lines.len(), 3);
        assert!(lines[0].starts_with("start") && lines[1].starts_with('…'));
        assert!(lines[2].ends_with('d'));
        assert!(lines.iter().all(|line| Font::TITLE.width(line) <= 80.0));
    }

    #[test]
    fn hidden_and_missing_characters_are_spelled_out() {
        let text = Font::TITLE.printable("θ₁\t\0\u{202e}层\u{ffff}");
        assert_eq!(text, r"θ₁\t\u{0}\u{202e}\u{5c42}\u{ffff}");
    }
}
