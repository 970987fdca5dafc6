//! Convolutions, pools, padding and resizing.

use crate::sketch::*;

fn line() -> Sketch {
    Sketch::new(&[1, 1, 4])
}

const X: [f64; 4] = [1., 2., 4., 8.];

#[test]
fn a_convolution_is_dilated_and_padded() {
    let model = line().reals("w", &[1, 1, 2], &[1., 10.]).nodes("y = Conv x w 0.5");
    assert_close(&model.clone().ints("dilations", &[2]).run(&X), &[41.5, 82.5]);
    assert_close(&model.clone().text("auto_pad", "SAME_UPPER").run(&X), &[21.5, 42.5, 84.5, 8.5]);
    assert_close(&model.text("auto_pad", "SAME_LOWER").run(&X), &[10.5, 21.5, 42.5, 84.5]);
}

/// ⟨conv(u), v⟩ = ⟨u, convᵀ(v)⟩
#[test]
fn a_transposed_convolution_is_the_adjoint() {
    let wave =
        |len: usize, rate: f64| (0..len).map(|i| (rate * i as f64).sin()).collect::<Vec<_>>();
    let layer = |shape: &[i64], nodes| {
        let model = Sketch::new(shape).reals("w", &[4, 3, 3, 2], &wave(72, 0.7)).nodes(nodes);
        let model = model.int("group", 2).ints("strides", &[2, 3]).ints("dilations", &[1, 2]);
        model.ints("pads", &[1, 0, 0, 2])
    };
    let (u, v) = (wave(6 * 7 * 8, 1.3), wave(4 * 3 * 3, 2.1));
    let forward = layer(&[2, 6, 7, 8], "y = Conv x w").run(&u);
    let adjoint = layer(&[2, 4, 3, 3], "y = ConvTranspose x w").ints("output_padding", &[1, 1]);
    let dot = |a: &[f64], b: &[f64]| {
        assert_eq!(a.len(), b.len());
        a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>()
    };
    assert_close(&[dot(&forward, &v)], &[dot(&u, &adjoint.run(&v))]);
}

#[test]
fn pools_treat_the_padding_as_told() {
    let pool = |nodes| line().nodes(nodes).ints("kernel_shape", &[3]).ints("strides", &[2]);
    assert_close(&pool("y = MaxPool x").int("ceil_mode", 1).run(&X.map(|x| -x)), &[-1., -4.]);
    let average = pool("y = AveragePool x").ints("pads", &[1, 1]);
    assert_close(&average.run(&X), &[1.5, 14. / 3.]);
    assert_close(&average.int("count_include_pad", 1).run(&X), &[1., 14. / 3.]);
}

#[test]
fn padding_follows_its_mode() {
    let model = line().integers("pads", &[0, 0, 2, 0, 0, -1]).nodes("y = Pad x pads 7");
    for (mode, [a, b]) in [("constant", [7., 7.]), ("edge", [1., 1.]), ("reflect", [4., 2.])] {
        assert_close(&model.clone().text("mode", mode).run(&X), &[a, b, 1., 2., 4.]);
    }
}

#[test]
fn resizing_follows_its_alignment() {
    let model = |len| line().integers("size", &[1, 1, len]).nodes("y = Resize x _ _ size");
    assert_close(&model(2).run(&X), &[1., 4.]);
    assert_close(&model(2).text("mode", "linear").run(&X), &[1.5, 6.]);
    let corners = model(3).text("coordinate_transformation_mode", "align_corners");
    assert_close(&corners.clone().text("mode", "linear").run(&X), &[1., 3., 8.]);
    // Halfway between cells, the cubic weights are (−3, 19, 19, −3) / 32.
    assert_close(&corners.text("mode", "cubic").run(&X), &[1., 87. / 32., 8.]);
}

#[test]
fn an_assignment_replaces_part_of_a_tensor() {
    let model = line().integers("at", &[0, 0, -2]).nodes("y = ScatterND x at 9");
    assert_close(&model.run(&X), &[1., 2., 9., 8.]);
}
