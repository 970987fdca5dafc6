//! The part of a font that a PDF file uses, with the text that each glyph stands for.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use pdf_writer::types::{CidFontType, FontFlags, SystemInfo, UnicodeCmap};
use pdf_writer::{Filter, Finish, Name, Rect, Ref, Str};
use rustybuzz::ttf_parser::GlyphId;
use subsetter::GlyphRemapper;

use super::{File, compressed};
use crate::text::Weight;
use crate::{Error, Result};

/// A code is the glyph's number in the subset.
const IDENTITY: SystemInfo =
    SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };

pub(super) struct Subset {
    weight: Weight,
    glyphs: GlyphRemapper,
    texts: BTreeMap<u16, String>,
}

impl Subset {
    pub fn new(weight: Weight) -> Self {
        Self { weight, glyphs: GlyphRemapper::new(), texts: BTreeMap::new() }
    }

    pub fn name(&self) -> Name<'static> {
        Name(self.family().as_bytes())
    }

    fn family(&self) -> &'static str {
        match self.weight {
            Weight::Regular => "DejaVuSans",
            Weight::Bold => "DejaVuSans-Bold",
        }
    }

    /// Adds a glyph that stands for some text, and gives the bytes that show it.
    pub fn code(&mut self, glyph: GlyphId, text: &str) -> [u8; 2] {
        let code = self.glyphs.remap(glyph.0);
        self.texts.entry(code).or_insert_with(|| text.into());
        code.to_be_bytes()
    }

    /// How far a glyph moves the pen, in the font's units.
    pub fn advance(&self, glyph: GlyphId) -> i32 {
        self.weight.face().glyph_hor_advance(glyph).unwrap_or(0).into()
    }

    /// A length in the font's units, in thousandths of its size.
    pub fn thousandths(&self, length: impl Into<i32>) -> f32 {
        1000.0 * length.into() as f32 / self.weight.face().units_per_em() as f32
    }

    pub fn embed(&self, file: &mut File) -> Result<Ref> {
        let [font, glyphs, descriptor, program, texts] = [(); 5].map(|()| file.next.bump());
        let subset = subsetter::subset(self.weight.font_file(), 0, &self.glyphs);
        let subset = subset.map_err(Error::render)?;
        // Six letters tell subsets apart, so that several figures can stand in one document.
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&subset).to_le_bytes();
        let tag: String = hash[..6].iter().map(|byte| char::from(b'A' + byte % 26)).collect();
        let name = format!("{tag}+{}", self.family());
        let name = Name(name.as_bytes());

        (file.pdf.type0_font(font).base_font(name).encoding_predefined(Name(b"Identity-H")))
            .descendant_font(glyphs)
            .to_unicode(texts);
        let mut cid_font = file.pdf.cid_font(glyphs);
        cid_font.subtype(CidFontType::Type2).base_font(name).system_info(IDENTITY);
        cid_font.font_descriptor(descriptor).cid_to_gid_map_predefined(Name(b"Identity"));
        let width = |glyph| self.thousandths(self.advance(GlyphId(glyph)));
        cid_font.widths().consecutive(0, self.glyphs.remapped_gids().map(width));
        cid_font.finish();

        let face = self.weight.face();
        let outer = face.global_bounding_box();
        let [left, bottom, right, top] =
            [outer.x_min, outer.y_min, outer.x_max, outer.y_max].map(|at| self.thousandths(at));
        (file.pdf.font_descriptor(descriptor).name(name).flags(FontFlags::SYMBOLIC))
            .bbox(Rect::new(left, bottom, right, top))
            .italic_angle(0.0)
            .ascent(self.thousandths(face.ascender()))
            .descent(self.thousandths(face.descender()))
            .cap_height(self.thousandths(face.capital_height().unwrap_or(face.ascender())))
            // The thickness of stems is required, and 0 says that it is not known.
            .stem_v(0.0)
            .font_file2(program);
        (file.pdf.stream(program, &compressed(&subset)).filter(Filter::FlateDecode))
            .pair(Name(b"Length1"), subset.len() as i32);

        let mut map = UnicodeCmap::new(Name(b"Custom"), IDENTITY);
        for (&code, text) in &self.texts {
            map.pair_with_multiple(code, text.chars());
        }
        file.compressed_stream(texts, &map.finish());
        Ok(font)
    }
}
