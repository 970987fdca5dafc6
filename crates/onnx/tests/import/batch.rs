//! Models exported with a fixed batch.

use crate::sketch::*;

/// Flattens the batch into rows, adds a constant that spans it, and ends time-major.
fn tokens(batch: i64) -> Sketch {
    let offsets: Vec<f64> = (0..batch).flat_map(|_| [10., 20.]).collect();
    Sketch::new(&[batch, 2, 2])
        .integers("rows", &[2 * batch, 2])
        .integers("back", &[batch, 2, 2])
        .reals("w", &[2, 2], &[1., 0., 1., 1.])
        .reals("offsets", &[2 * batch, 1], &offsets)
        .nodes("r = Reshape x rows; g = Gemm r w offsets; t = Reshape g back; y = Transpose t")
        .ints("perm", &[1, 0, 2])
}

#[test]
fn a_baked_in_batch_costs_one_sample() {
    for batch in [1, 2, 7] {
        let network = tokens(batch).lower().unwrap();
        assert_eq!(network.graph.shape(network.layers[0].1), [2, 2]);
        assert_close(&run(&network, &[1., 2., 3., 4.]), &[13., 12., 27., 24.]);
        assert!(network.graph.nodes().all(|(_, node)| !node.varies || node.size() == 4));
    }
}

#[test]
fn mixing_samples_is_refused() {
    let model = Sketch::new(&[2, 3]).integers("first", &[0]).integers("turned", &[3, 2]);
    let mixers =
        ["y = ReduceMean x first", "y = Reshape x turned", "t = Transpose x; y = MatMul x t"];
    for nodes in mixers {
        assert_says(model.clone().nodes(nodes).error(), "mixes the samples");
    }
}

#[test]
fn a_whole_tensor_can_be_one_sample() {
    let model = Sketch::new(&[2, 2]).integers("first", &[0]).nodes("y = ReduceSum x first");
    let network = lower(&model.load().unwrap().unbatched(), "y").unwrap();
    assert_close(&run(&network, &[1., 2., 3., 4.]), &[4., 6.]);
}
