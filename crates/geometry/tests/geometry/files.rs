//! Result files and manifold files.

use std::io::{Cursor, Write};

use ndarray::array;
use pullback_geometry::{Error, write_atomically};
use rand::RngExt;

use crate::*;

fn bytes(geometry: &Geometry) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    geometry.write_to(&mut file).unwrap();
    file.into_inner()
}

#[test]
fn a_result_comes_back_whole() {
    let folder = tempfile::tempdir().unwrap();
    let corners =
        [array![0.0, 1.0, 0.5, 0.0], array![1.0, 0.0, 0.0, 2.0], array![0.1, 0.2, 3.0, 0.4]];
    let span = Manifold::span(&corners.each_ref().map(|corner| corner.view().into_dyn())).unwrap();
    let model = torus_layer(0, 9, Function::Relu, 1.0, 1.0);
    for settings in [
        Settings { fields: vec![Field::Riemann], ..Settings::on_grid(12) },
        Settings { curvature: false, ..at(&[[0.1, 0.2], [0.3, 0.4]]) },
    ] {
        let (saved, path) =
            (measure(Some(&model), &span, &settings).unwrap(), folder.path().join("result.npz"));
        saved.save(&path).unwrap();
        let loaded = Geometry::load(&path).unwrap();
        assert_eq!(format!("{loaded:?}"), format!("{saved:?}"));
    }
}

#[test]
fn a_damaged_result_is_refused_or_reads_the_same() {
    let geometry = alone(&Manifold::sphere(), &Settings::on_grid(3));
    let (whole, mut rng, mut refused) = (bytes(&geometry), ChaCha8Rng::seed_from_u64(4), 0);
    for round in 0..1500 {
        let (mut damaged, at) = (whole.clone(), rng.random_range(0..whole.len()));
        if round % 5 == 0 {
            damaged.truncate(at)
        } else {
            damaged[at] = rng.random()
        }
        match Geometry::read_from(Cursor::new(damaged), "the file") {
            Ok(read) => assert_eq!(bytes(&read), whole),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 750);
}

/// Why a result is refused once one of its arrays has other bytes, under a true checksum.
fn refusal(geometry: &Geometry, key: &str, array: &[u8]) -> String {
    let mut whole = zip::ZipArchive::new(Cursor::new(bytes(geometry))).unwrap();
    let (mut changed, name) = (zip::ZipWriter::new(Cursor::new(Vec::new())), format!("{key}.npy"));
    changed.start_file(&name, zip::write::SimpleFileOptions::DEFAULT).unwrap();
    changed.write_all(array).unwrap();
    let replaced = whole.index_for_name(&name).unwrap();
    for index in (0..whole.len()).filter(|&index| index != replaced) {
        changed.raw_copy_file(whole.by_index(index).unwrap()).unwrap();
    }
    Geometry::read_from(changed.finish().unwrap(), "the file").unwrap_err().to_string()
}

fn npy(kind: &str, shape: &str, data: &str) -> Vec<u8> {
    let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': {shape}}}\n");
    let len = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &len[..], header.as_bytes(), data.as_bytes()].concat()
}

#[test]
fn a_small_result_cannot_take_much_time_or_memory() {
    let line = Manifold::of_coordinates(vec![Coordinate::interval("u", 0.0, 1.0)]).unwrap();
    let geometry = alone(&line, &Settings::on_grid(3));
    let mut manifest: serde_json::Value = serde_json::from_str(&geometry.manifest()).unwrap();
    manifest["layers"] = vec![manifest["layers"][0].clone(); 2].into();
    let repeated = manifest.to_string();
    for (key, array, message) in [
        ("manifest", b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "its header"),
        ("manifest", npy("|u1", &"[".repeat(50), ""), "its header"),
        ("manifest", npy("|u1", &format!("({},)", repeated.len()), &repeated), "twice"),
        ("corners", npy("<f8", "(1000000000000, 0)", ""), "no inputs"),
    ] {
        let error = refusal(&geometry, key, &array);
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_failed_write_leaves_the_earlier_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("result");
    write_atomically(&path, |file| file.write_all(b"earlier")).unwrap();
    let failed = write_atomically(&path, |file| {
        file.write_all(&[0; 1 << 20])?;
        Err(std::io::ErrorKind::StorageFull.into())
    });
    assert!(matches!(failed, Err(Error::File { .. })));
    assert_eq!(std::fs::read(&path).unwrap(), b"earlier");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

fn load(text: &str) -> Result<Manifold, Error> {
    let folder = tempfile::tempdir().unwrap();
    ndarray_npy::write_npy(folder.path().join("end.npy"), &array![3.0_f32, 4.0]).unwrap();
    std::fs::write(folder.path().join("manifold.toml"), text).unwrap();
    Manifold::load(folder.path().join("manifold.toml"))
}

const CYLINDER: &str = r#"[coordinates]
z = { interval = [-1, 1.5] }
a = { periodic = [0, "2*pi"] }
[embedding]
formulas = ["cos(a)", "sin(a)", "z", 1]
"#;

#[test]
fn a_manifold_file_keeps_the_order_of_its_coordinates() {
    for text in [CYLINDER.into(), format!("\u{feff}{}", CYLINDER.replace('\n', "\r\n"))] {
        let manifold = load(&text).unwrap();
        let expected = [
            Coordinate::interval("z", -1.0, 1.5),
            Coordinate::periodic("a", 0.0, std::f64::consts::TAU),
        ];
        assert_eq!(manifold.coordinates, expected);
        assert_eq!(manifold.embed(&[0.5, 0.0]).unwrap(), [1.0, 0.0, 0.5, 1.0]);
    }
    let span = load("[embedding]\nspan = [[1, 0], 'end.npy']").unwrap();
    assert_eq!(span.embed(&[0.5]).unwrap(), [2.0, 2.0]);
}

#[test]
fn mistakes_in_a_manifold_file_are_named() {
    for (old, new, message) in [
        ("formulas", "formula", "unknown field `formula`"),
        ("periodic", "periodical", "periodical"),
        ("1.5", "1,5", "3 ends"),
        ("-1, 1.5", "2, 1", "runs from 2 to 1"),
        ("formulas =", "decoder = 'x'\nformulas =", "exactly one"),
    ] {
        let error = load(&CYLINDER.replace(old, new)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
