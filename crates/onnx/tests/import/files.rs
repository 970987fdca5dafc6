//! Data files, and files that are broken.

use std::path::Path;

use prost::Message;
use pullback_onnx::proto::{StringStringEntryProto, TensorProto};
use pullback_onnx::{OnnxModel, Result};

use crate::sketch::*;

fn product() -> Sketch {
    Sketch::new(&[1, 2]).reals("w", &[2], &[]).nodes("y = Mul x w")
}

fn load_with_data(folder: &Path, location: &str) -> Result<OnnxModel> {
    let mut sketch = product();
    let entries = [("location", location), ("offset", "8")];
    let weights = &mut sketch.graph.initializer[0];
    weights.data_location = 1;
    for (key, value) in entries {
        weights.external_data.push(StringStringEntryProto { key: key.into(), value: value.into() });
    }
    std::fs::write(folder.join("model.onnx"), sketch.proto().encode_to_vec()).unwrap();
    OnnxModel::load(folder.join("model.onnx"))
}

#[test]
fn data_files_are_read_only_from_the_models_folder() {
    let root = tempfile::tempdir().unwrap();
    let (folder, outside) = (root.path().join("model"), root.path().join("outside"));
    let data = [0., 2., 3.].map(f64::to_le_bytes).concat();
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("data"), &data).unwrap();
    std::fs::write(folder.join("short"), &data[..20]).unwrap();
    std::fs::write(&outside, &data).unwrap();

    let copy = OnnxModel::from_bytes(&load_with_data(&folder, "data").unwrap().to_bytes()).unwrap();
    assert_close(&run(&lower(&copy, "y").unwrap(), &[1., 10.]), &[2., 30.]);
    assert_says(load_with_data(&folder, "gone.data").unwrap_err(), "gone.data");
    assert_says(load_with_data(&folder, "short").unwrap_err(), "too short");
    let mut escapes = vec!["../outside", outside.to_str().unwrap()];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, folder.join("link")).unwrap();
        escapes.push("link");
    }
    for location in escapes {
        assert_says(load_with_data(&folder, location).unwrap_err(), "outside the model's folder");
    }
}

#[test]
fn broken_files_say_what_is_wrong() {
    assert_says(OnnxModel::from_bytes(b"PK\x03\x04 a zip file").unwrap_err(), "not a valid ONNX");
    assert_says(OnnxModel::from_bytes(b"").unwrap_err(), "no graph");
    let with_weights = |change: fn(&mut TensorProto)| {
        let mut sketch = product();
        change(&mut sketch.graph.initializer[0]);
        sketch.error()
    };
    assert_says(with_weights(|_| {}), "do not fill");
    assert_says(with_weights(|w| w.raw_data = vec![0; 15].into()), "has 15 bytes, and needs 16");
    assert_says(with_weights(|w| w.dims = vec![-2]), "negative");
    assert_says(with_weights(|w| w.dims = vec![1 << 40; 2]), "more than");
    let base = Sketch::new(&[1, 1]).integers("huge", &[1 << 30, 1 << 30]);
    assert_says(base.clone().nodes("a = Add x b; b = Neg a").error(), "before it is defined");
    assert_says(base.clone().nodes("a = Neg x; a = Neg x").error(), "defined twice");
    assert_says(base.clone().nodes("y = Expand x huge").error(), "too large");
    let square = base.clone().integers("sides", &[1 << 15; 2]).nodes("c = ConstantOfShape sides");
    assert_says(square.nodes("s = ReduceSum c; y = Add x s").error(), "a constant of more than");
    assert_says(base.clone().nodes("r = Range 0 1e12 1; y = Add x r").error(), "more than");
    assert_says(base.nodes("y = Neg x").opset(6).error(), "opset 6");
}
