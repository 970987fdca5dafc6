use ndarray::array;
use pullback_figures::*;

use crate::picture::{alone, heatmap};

#[test]
fn the_extension_picks_the_format() {
    let folder = tempfile::tempdir().unwrap();
    let figure = alone(heatmap(array![[0.5]]));
    for (name, start) in [("a.png", &b"\x89PNG"[..]), ("a.svg", b"<svg"), ("a.PDF", b"%PDF")] {
        figure.save(folder.path().join(name)).unwrap();
        assert!(std::fs::read(folder.path().join(name)).unwrap().starts_with(start));
    }
    let error = figure.save(folder.path().join("a.jpg")).unwrap_err();
    assert!(error.to_string().contains("a.jpg") && error.help().unwrap().contains(".png"));
    assert!(figure.save(folder.path().join("a.png/b.png")).is_err());
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
}

#[test]
fn a_faulty_figure_is_refused_and_the_earlier_file_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.svg");
    std::fs::write(&path, "earlier").unwrap();
    let refuses = |cause: &str, spoil: fn(&mut Figure)| {
        let mut figure = alone(heatmap(array![[0.5]]));
        spoil(&mut figure);
        let error = figure.save(&path).unwrap_err();
        assert!(error.to_string().contains(cause) && error.help().is_some(), "{error}");
    };
    refuses("no panels", |figure| figure.panels.clear());
    refuses("shares a cell", |figure| figure.panels.push(Panel::spanning(0..2, 0..2)));
    refuses("cannot cover", |figure| figure.panels.push(Panel::at(usize::MAX, 0)));
    refuses("uses colour scale 0", |figure| figure.color_scales.clear());
    refuses("cannot span", |figure| figure.panels[0].x.scale = Scale::Log);
    refuses("cannot span", |figure| figure.color_scales[0].range = [1.0, 1.0]);
    refuses("sizes", |figure| figure.row_heights = vec![f64::NAN]);
    assert_eq!(std::fs::read_to_string(path).unwrap(), "earlier");
}

#[test]
fn text_stays_text() {
    let mut figure = alone(heatmap(array![[0.5]]));
    figure.column_widths = vec![400.0];
    figure.title = "</text><b a=\"&amp;\"/>]]>\u{1}\u{fffe}".into();
    let svg = figure.to_svg().unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let text = document.descendants().find(|node| node.has_tag_name("text")).unwrap();
    assert_eq!(text.text(), Some(r#"</text><b a="&amp;"/>]]>\u{1}\u{fffe}"#));
}

#[test]
fn the_same_figure_gives_the_same_bytes() {
    let figure = Figure { title: "θ".into(), ..alone(heatmap(array![[0.5]])) };
    assert_eq!(figure.to_pdf().unwrap(), figure.to_pdf().unwrap());
    assert_eq!(figure.to_svg().unwrap(), figure.to_svg().unwrap());
}
