//! The operators of dense networks.

use pullback_cpu::Evaluate;
use pullback_graph::Tensor;
use pullback_onnx::proto::DataType;

use crate::sketch::*;

#[test]
fn gemm_scales_and_transposes() {
    let model = Sketch::new(&[-1, 2]).reals("w", &[3, 2], &[1., 2., 3., 4., 5., 6.]);
    let model = model.reals("b", &[3], &[1., 0., -1.]).nodes("y = Gemm x w b");
    let model = model.int("transB", 1).float("alpha", 2.0).float("beta", 0.5);
    assert_close(&model.run(&[1., -2.]), &[-5.5, -10., -14.5]);
}

#[test]
fn layer_norm_has_the_right_second_derivative() {
    let model = Sketch::new(&[1, 2]).reals("w", &[2], &[1., 2.]);
    let model = model.nodes("n = LayerNormalization x w").float("epsilon", 0.25);
    let network = model.integers("last", &[-1]).nodes("y = ReduceSum n last").lower().unwrap();
    let jet = network.graph.along(&[0.7, 0.], &[1., 0.], network.layers[0].1).unwrap();
    assert_close(&jet[2], &[0.774914207959094]);
}

#[test]
fn batch_norm_uses_its_stored_statistics() {
    let model = Sketch::new(&[1, 2, 1]).reals("v", &[2], &[3., 8.]).reals("m", &[2], &[1., 2.]);
    let model = model.nodes("y = BatchNormalization x v m m v").float("epsilon", 1.0);
    assert_close(&model.run(&[3., 5.]), &[4., 10.]);
    assert_says(model.int("training_mode", 1).error(), "training mode");
}

#[test]
fn softmax_changed_its_axes_at_opset_13() {
    let model = Sketch::new(&[1, 2, 2]).nodes("y = Softmax x");
    let x = [1., 3., 2., 2.].map(f64::ln);
    assert_close(&model.clone().opset(13).run(&x), &[0.25, 0.75, 0.5, 0.5]);
    assert_close(&model.opset(12).run(&x), &[0.125, 0.375, 0.25, 0.25]);
}

#[test]
fn powers_of_negative_numbers_have_derivatives() {
    let model = Sketch::new(&[1, 2]).reals("p", &[2], &[3., 2.]).nodes("y = Pow x p");
    let network = model.lower().unwrap();
    let jet = network.graph.along(&[-2., 0.], &[1., 1.], network.layers[0].1).unwrap();
    assert_close(&jet.concat(), &[-8., 0., 12., 0., -12., 2.]);
}

#[test]
fn shape_arithmetic_is_exact() {
    let model = Sketch::new(&[-1, 49]).integers("d", &[1, 49]).integers("last", &[-1]);
    let model = model.nodes("s = Shape x; q = Div s d; t = Concat q last").int("axis", 0);
    let network = model.nodes("y = Reshape x t").lower().unwrap();
    assert_eq!(network.graph.shape(network.layers[0].1), [1, 49]);
    let model = Sketch::new(&[1, 1]).integers("big", &[1 << 40]);
    assert_says(model.nodes("s = Mul big big; y = Expand x s").error(), "2^53");
}

#[test]
fn einsum_contracts_and_reorders() {
    let model = Sketch::new(&[1, 2, 2]).reals("w", &[2], &[1., 10.]).nodes("y = Einsum x x w");
    let model = model.text("equation", "...ij, ...kj, i -> ...ki");
    assert_close(&model.run(&[1., 2., 3., 4.]), &[5., 110., 11., 250.]);
}

#[test]
fn slices_run_backwards_to_an_open_end() {
    let model = Sketch::new(&[1, 5]).integers("last", &[-1]).integers("end", &[i64::MIN]);
    let model = model.integers("step", &[-2]).nodes("y = Slice x last end last step");
    assert_close(&model.run(&[0., 1., 2., 3., 4.]), &[4., 2., 0.]);
}

#[test]
fn dropout_is_refused_only_in_training() {
    assert_close(&Sketch::new(&[1, 1]).nodes("y = Dropout x 0.5 0").run(&[3.]), &[3.]);
    let error = Sketch::new(&[1, 1]).nodes("y = Dropout x 0.5 1").lower().unwrap_err();
    assert_says(error.help().unwrap(), "model.eval()");
}

#[test]
fn unknown_attributes_and_modes_are_refused_by_name() {
    let model = Sketch::new(&[1, 1]).nodes("y = Gelu x");
    assert_says(model.clone().int("sharpness", 2).error(), "\"sharpness\"");
    assert_says(model.clone().int("approximate", 1).error(), "must be of type String");
    assert_says(model.text("approximate", "sigmoid").error(), "\"sigmoid\"");
}

#[test]
fn other_inputs_are_fixed_by_name() {
    let mut sketch = Sketch::new(&[-1, 2]).nodes("h = Neg x; y = Sub x shift");
    sketch.graph.input.push(declare("shift", DataType::Float, &[-1, 2]));
    let model = sketch.load().unwrap();
    assert_says(sketch.error(), "needs a value for \"shift\"");
    assert_close(&run(&lower(&model, "h").unwrap(), &[1., 2.]), &[-1., -2.]);

    let value = |name: &str| [(name.to_string(), Tensor::new(&[2], vec![1.0, 3.0]).unwrap())];
    let fixed = model.with_inputs(None, value("shift")).unwrap();
    assert_close(&run(&lower(&fixed, "output").unwrap(), &[5., 5.]), &[4., 2.]);
    let swapped = model.with_inputs(Some("shift"), value("x")).unwrap();
    let copy = pullback_onnx::OnnxModel::from_bytes(&swapped.to_bytes()).unwrap();
    assert_close(&run(&lower(&copy, "output").unwrap(), &[5., 5.]), &[-4., -2.]);
    assert_says(model.with_inputs(None, value("mask")).unwrap_err(), "no input \"mask\"");
}

#[test]
fn a_flat_sample_is_reshaped_and_a_wrong_one_refused() {
    let model = Sketch::new(&[1, 2, 3]).nodes("y = Tanh x").load().unwrap();
    let network = model.lower(&[6], &["y".into()]).unwrap();
    assert_eq!(network.graph.shape(network.layers[0].1), [2, 3]);
    assert_says(model.lower(&[5], &["y".into()]).unwrap_err(), "takes the shape [2, 3]");
}

#[test]
fn a_length_is_computed_in_the_files_own_precision() {
    // 10 × 0.7 is 7 in single precision, and just under it if that 0.7 is widened first.
    let length = Sketch::new(&[1, 10]).nodes("n = Size x; single = Cast n").int("to", 1);
    let scaled = length.nodes(&format!("p = Mul single {}", f64::from(0.7_f32)));
    assert_close(&scaled.nodes("whole = Floor p; y = Mul x whole").run(&[1.0; 10]), &[7.0; 10]);
}

#[test]
fn the_highest_of_several_opsets_holds() {
    let mut proto = Sketch::new(&[1, 2, 2]).nodes("y = Softmax x").opset(11).proto();
    proto.opset_import.extend(Sketch::new(&[1]).nodes("y = Relu x").proto().opset_import);
    let model = pullback_onnx::OnnxModel::from_bytes(&prost::Message::encode_to_vec(&proto));
    assert_close(&run(&lower(&model.unwrap(), "output").unwrap(), &[1.0; 4]), &[0.5; 4]);
}
