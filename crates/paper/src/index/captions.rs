//! What each figure shows. The text is HTML. What the figures find depends on the seed, and is
//! left to the claims.

/// The title and the caption of a figure.
pub(super) fn of(name: &str) -> Option<(&'static str, &'static str)> {
    Some(match name {
        "1" => (
            "the geometry of logic gates",
            "<b>a</b> The XOR task on a torus, where each angle carries one bit. \
             <b>b</b> The network, with four hidden units. \
             <b>c</b> One input circle, and both circles folded onto their sines. \
             <b>d</b> The input weights after training. \
             <b>e</b> The hidden layer’s curvature K, drawn on the torus. \
             <b>f</b> The three components of the hidden layer’s metric. \
             <b>g</b> The trace of the metric in the hidden layer (top) and at the output (bottom), \
             for gates on the torus and on the plane.",
        ),
        "scaling" => (
            "how curvature grows as the cosine weights vanish",
            "The paper has no such figure; it tests Appendix A.2. The cosine weights of trained XOR \
             networks are scaled to each ε. \
             <b>a</b> |K| on the way to the fold at θ₁ = π/2. The dashed line is the paper’s 1/cos⁴ θ₁. \
             <b>b</b>, <b>c</b> The height and the width of the ridge of curvature along a fold, with \
             one line for each seed. \
             <b>d</b> The height of the peak where two folds cross.",
        ),
        "S1" => (
            "XOR with one hidden layer and with two",
            "<b>a</b> The accuracy of each seed. \
             <b>b</b> The mix of the first layer, for each seed that converged. \
             <b>c</b> The metric of each layer in a network with one hidden layer. \
             <b>d</b> The same with two hidden layers.",
        ),
        "2" => (
            "rich and lazy networks on XOR",
            "<b>a</b> The output after training without the outlined square. \
             <b>b</b> The Gram matrix of the input weights. \
             <b>c</b> The participation ratio of the hidden layer during training. \
             <b>d</b> The largest |K| of the hidden layer, with one dot for each seed, and a map of K \
             for one network of each kind.",
        ),
        "3" => (
            "training with noise",
            "Rich networks learn XOR with noise of standard deviation σ on the angles. \
             <b>a</b> The output (top) and the hidden layer’s curvature (bottom). \
             <b>b</b> The mean of K against the noise. \
             <b>c</b> The hidden metric along θ₁, and its slope. \
             <b>d</b> The output across a boundary. The dashed lines are the posterior.",
        ),
        "S2" => (
            "more on rich and lazy networks",
            "<b>a</b>, <b>b</b> The metric of a rich and of a lazy XOR network, in the hidden layer and \
             at the output. \
             <b>c</b> The loss during training. \
             <b>d</b> On AND, the accuracy in the held-out square, and the outputs. \
             <b>e</b> On AND, the participation ratio during training. \
             <b>f</b> On AND, the largest |K| and maps of K. \
             <b>g</b> Accuracy under noise on the inputs, with the torus placed in 4 to 256 of them. \
             <b>h</b> Accuracy under noise on the angles.",
        ),
        "shaping" => (
            "can a penalty on the metric make a lazy network act like a rich one?",
            "This study is not in the paper. The top row scores accuracy in a held-out square, and the \
             second row accuracy under noise. \
             <b>a</b>, <b>c</b> The search for each remedy’s best strength. \
             <b>b</b>, <b>d</b> That strength, tested on other seeds. The thin lines are the means of \
             lazy and rich networks. \
             <b>e</b> The first seed’s output, with the held-out square.",
        ),
        _ => return None,
    })
}

#[test]
fn every_figure_has_a_caption() {
    assert!(crate::figure_names().into_iter().all(|name| of(name).is_some()));
}
