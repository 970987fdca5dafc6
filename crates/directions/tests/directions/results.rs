use pullback_geometry::{Field, measure};
use pullback_graph::Function;

use super::*;

fn network() -> Model {
    layer(normal(1, 0.2, &[60, 300]), normal(2, 0.5, &[300]), Function::Tanh, 1.0, 1.0)
}

#[test]
fn a_seed_fixes_the_result_on_any_number_of_threads() {
    let run = |seed, threads| {
        let (settings, workers) =
            (DirectionSettings { seed, ..asking(4, false) }, &mut Workers::new(Some(threads)));
        directions(&network(), Array1::ones(60), "hidden", &settings, workers).unwrap()
    };
    assert_eq!(run(7, 1), run(7, 3));
    assert_close(run(7, 1).vectors().iter().copied(), run(8, 1).vectors().iter().copied(), 1e-6);
}

#[test]
fn the_plane_of_two_directions_has_their_stretches() {
    let found = find(&network(), &asking(4, false));
    let plane = found.manifold(&[0, 3], None).unwrap();
    let geometry = measure(Some(&network()), &plane, &at(&[[0.0, 0.0]])).unwrap();
    let all = stretches(&found);
    assert_close(field(&geometry, Field::Metric), [all[0].powi(2), 0.0, 0.0, all[3].powi(2)], 1e-9);
    for chosen in [&[][..], &[1, 1], &[4]] {
        assert!(found.manifold(chosen, None).is_err());
    }
    assert!(found.manifold(&[0], Some(0.0)).is_err());
}

#[test]
fn a_search_that_is_cut_short_says_so() {
    let found = find(&network(), &DirectionSettings { max_products: 6, ..asking(6, false) });
    assert!(found.each().iter().all(|x| !x.converged && x.residual > 1e-3), "{found}");
    assert!(found.to_string().contains("gave up"), "{found}");
}

#[test]
fn a_file_holds_all_of_a_result() {
    let (found, folder) = (find(&network(), &asking(3, true)), tempfile::tempdir().unwrap());
    let path = folder.path().join("directions.npz");
    found.save(&path).unwrap();
    assert_eq!(Directions::file_at(folder.path()), Some(path.clone()));
    assert_eq!(Directions::load(&path).unwrap(), found);
    let bytes = std::fs::read(&path).unwrap();
    for at in (0..bytes.len()).step_by(97) {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x55;
        std::fs::write(&path, damaged).unwrap();
        assert!(Directions::load(&path).ok().is_none_or(|loaded| loaded == found), "byte {at}");
    }
}

#[test]
fn bad_input_is_refused() {
    let root = model(3, |graph| graph.map(Function::Sqrt, Graph::INPUT));
    let refusal = |input: [f64; 3], settings| {
        let input = Array1::from(input.to_vec());
        directions(&root, input, "output", &settings, &mut Workers::default())
            .unwrap_err()
            .to_string()
    };
    assert!(refusal([1.0, 0.0, 1.0], asking(1, false)).contains("no finite derivative"));
    assert!(refusal([1.0, f64::NAN, 1.0], asking(1, false)).contains("NaN"));
    assert!(refusal([1.0; 3], asking(4, false)).contains("4 directions"));
    let loose = DirectionSettings { tolerance: Some(f64::NAN), ..Default::default() };
    assert!(refusal([1.0; 3], loose).contains("tolerance"));
}
