//! Drawing operations as a PDF file of one page.

mod font;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use flate2::Compression;
use flate2::bufread::ZlibEncoder;
use pdf_writer::types::LineJoinStyle;
use pdf_writer::{Content, Filter, Finish, Name, Pdf, Ref, Str};

use crate::draw::canvas::{Canvas, Item, Point, Rect, Text};
use crate::image::{Image, Pixels};
use crate::text::Weight;
use crate::{Color, Result, Stroke};
use font::Subset;

pub(super) fn file(canvas: &Canvas) -> Result<Vec<u8>> {
    let mut page = Page::new(canvas.bounds);
    canvas.items.iter().for_each(|item| page.item(item));
    page.finish(canvas.bounds)
}

/// A file, and the number of its next object.
struct File {
    pdf: Pdf,
    next: Ref,
}

impl File {
    fn compressed_stream(&mut self, id: Ref, bytes: &[u8]) {
        self.pdf.stream(id, &compressed(bytes)).filter(Filter::FlateDecode);
    }

    fn image(&mut self, image: &Image, crisp: bool) -> Ref {
        let Pixels::Rgba = image.pixels else {
            return self.samples(&image.bytes, image, crisp, None);
        };
        let pixels = image.bytes.as_chunks::<4>().0.iter();
        let (rgb, alpha): (Vec<_>, Vec<_>) = pixels.map(|&[r, g, b, a]| ([r, g, b], a)).unzip();
        let mask = self.samples(&alpha, image, crisp, None);
        self.samples(rgb.as_flattened(), image, crisp, Some(mask))
    }

    /// An image's colours, or its opacities.
    fn samples(&mut self, bytes: &[u8], image: &Image, crisp: bool, mask: Option<Ref>) -> Ref {
        let (id, bytes) = (self.next.bump(), compressed(bytes));
        let mut object = self.pdf.image_xobject(id, &bytes);
        object.filter(Filter::FlateDecode);
        object.width(image.size[0] as i32).height(image.size[1] as i32);
        object.bits_per_component(8).interpolate(!crisp);
        match (&image.pixels, mask) {
            (Pixels::Indexed(palette), _) => {
                let last = palette.len() as i32 - 1;
                object.color_space().indexed(Name(b"DeviceRGB"), last, palette.as_flattened())
            }
            (Pixels::Rgba, None) => object.color_space().device_gray(),
            (Pixels::Rgba, Some(mask)) => object.s_mask(mask).color_space().device_rgb(),
            (Pixels::Rgb, _) => object.color_space().device_rgb(),
        }
        id
    }
}

fn compressed(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    ZlibEncoder::new(bytes, Compression::new(3)).read_to_end(&mut packed).expect("it is in memory");
    packed
}

/// The page's operations, and the resources that they name.
struct Page {
    file: File,
    content: Content,
    images: Vec<Ref>,
    fonts: BTreeMap<Weight, Subset>,
    opacities: BTreeSet<u8>,
}

impl Page {
    fn new(bounds: Rect) -> Self {
        let mut content = Content::new();
        // The canvas has y downwards.
        content.transform([1.0, 0.0, 0.0, -1.0, -bounds.left as f32, bounds.bottom as f32]);
        content.set_line_join(LineJoinStyle::RoundJoin);
        let file = File { pdf: Pdf::new(), next: Ref::new(1) };
        Self { file, content, images: vec![], fonts: BTreeMap::new(), opacities: BTreeSet::new() }
    }

    fn item(&mut self, item: &Item) {
        self.content.save_state();
        match item {
            Item::Path { points, closed, fill, stroke } => {
                if let Some(fill) = fill {
                    self.fill_with(*fill);
                    self.path(points, *closed).fill_nonzero();
                }
                if let Some(stroke) = stroke {
                    self.stroke_with(stroke);
                    self.path(points, *closed).stroke();
                }
            }
            Item::Dot { center, radius, fill } => {
                self.fill_with(*fill);
                self.circle(*center, *radius).fill_nonzero();
            }
            Item::Image { image, rect, crisp } => {
                let matrix = [rect.width(), 0.0, 0.0, -rect.height(), rect.left, rect.bottom];
                let name = format!("I{}", self.images.len());
                self.images.push(self.file.image(image, *crisp));
                self.content.transform(matrix.map(|entry| entry as f32));
                self.content.x_object(Name(name.as_bytes()));
            }
            Item::Text(text) => self.text(text),
            Item::Clipped { rect, items } => {
                self.path(&rect.corners(), true).clip_nonzero().end_path();
                items.iter().for_each(|item| self.item(item));
            }
        }
        self.content.restore_state();
    }

    /// Sets the opacity of fills and strokes, and gives the colour's components.
    fn opacity(&mut self, color: Color) -> [f32; 3] {
        self.opacities.insert(color.alpha);
        self.content.set_parameters(Name(format!("A{}", color.alpha).as_bytes()));
        color.rgb.map(|channel| f32::from(channel) / 255.0)
    }

    fn fill_with(&mut self, color: Color) {
        let [red, green, blue] = self.opacity(color);
        self.content.set_fill_rgb(red, green, blue);
    }

    fn stroke_with(&mut self, stroke: &Stroke) {
        let [red, green, blue] = self.opacity(stroke.color);
        self.content.set_stroke_rgb(red, green, blue).set_line_width(stroke.width as f32);
        if let Some(dashes) = stroke.dashes() {
            self.content.set_dash_pattern(dashes.map(|length| length as f32), 0.0);
        }
    }

    fn path(&mut self, points: &[Point], closed: bool) -> &mut Content {
        for (n, &[x, y]) in points.iter().enumerate() {
            let step = if n == 0 { Content::move_to } else { Content::line_to };
            step(&mut self.content, x as f32, y as f32);
        }
        if closed { self.content.close_path() } else { &mut self.content }
    }

    /// Four cubic arcs, whose handles are 4(√2 − 1)/3 of the radius.
    fn circle(&mut self, [x, y]: Point, radius: f64) -> &mut Content {
        let handle = 4.0 * (std::f64::consts::SQRT_2 - 1.0) / 3.0;
        self.content.move_to((x + radius) as f32, y as f32);
        for [cos, sin] in [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]] {
            let [[x1, y1], [x2, y2], [x3, y3]] =
                [[1.0, handle], [handle, 1.0], [0.0, 1.0]].map(|[u, v]| {
                    [x + radius * (u * cos - v * sin), y + radius * (u * sin + v * cos)]
                        .map(|coordinate| coordinate as f32)
                });
            self.content.cubic_to(x1, y1, x2, y2, x3, y3);
        }
        self.content.close_path()
    }

    fn text(&mut self, text: &Text) {
        let font = text.font;
        self.fill_with(font.color);
        let subset = self.fonts.entry(font.weight).or_insert_with(|| Subset::new(font.weight));
        self.content.begin_text().set_font(subset.name(), font.size as f32);
        self.content.set_text_matrix(text.matrix());
        let mut pen = 0;
        for run in font.shape(&text.line).0.chunk_by(|a, b| a.offset[1] == b.offset[1]) {
            self.content.set_rise((f64::from(run[0].offset[1]) * font.unit()) as f32);
            let mut shown = self.content.show_positioned();
            let mut items = shown.items();
            for glyph in run {
                if pen != glyph.offset[0] {
                    items.adjust(subset.thousandths(pen - glyph.offset[0]));
                }
                items.show(Str(&subset.code(glyph.id, &text.line[glyph.text.clone()])));
                pen = glyph.offset[0] + subset.advance(glyph.id);
            }
        }
        self.content.end_text();
    }

    fn finish(self, bounds: Rect) -> Result<Vec<u8>> {
        let Self { mut file, content, images, fonts, opacities } = self;
        let [catalog, pages, page, operations] = [(); 4].map(|()| file.next.bump());
        file.compressed_stream(operations, &content.finish());
        let embed = |font: &Subset| Ok((font.name(), font.embed(&mut file)?));
        let fonts = fonts.values().map(embed).collect::<Result<Vec<_>>>()?;

        let mut pdf = file.pdf;
        pdf.catalog(catalog).pages(pages);
        pdf.pages(pages).kids([page]).count(1);
        let mut page = pdf.page(page);
        let area = pdf_writer::Rect::new(0.0, 0.0, bounds.width() as f32, bounds.height() as f32);
        page.parent(pages).media_box(area).contents(operations);
        let mut resources = page.resources();
        resources.fonts().pairs(fonts);
        let mut objects = resources.x_objects();
        for (n, &image) in images.iter().enumerate() {
            objects.pair(Name(format!("I{n}").as_bytes()), image);
        }
        objects.finish();
        let mut states = resources.ext_g_states();
        for alpha in opacities {
            let (name, opacity) = (format!("A{alpha}"), f32::from(alpha) / 255.0);
            let mut state = states
                .insert(Name(name.as_bytes()))
                .start::<pdf_writer::writers::ExtGraphicsState>();
            state.stroking_alpha(opacity).non_stroking_alpha(opacity);
        }
        states.finish();
        resources.finish();
        page.finish();
        Ok(pdf.finish())
    }
}
