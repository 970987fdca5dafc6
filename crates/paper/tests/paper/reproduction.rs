//! Figures and verdicts, for the figures whose networks are quick to train.

use pullback::Workers;
use pullback_paper::{Verdict, reproduce};

#[test]
fn two_figures_are_written_with_their_claims() {
    let folder = tempfile::tempdir().unwrap();
    let only = ["scaling".into(), "2".into()];
    let claims = reproduce(&only, 7, folder.path(), &mut Workers::default()).unwrap();
    let ids = Vec::from_iter(claims.iter().map(|claim| claim.id));
    assert_eq!(ids, ["A2-metric", "A2-divergence", "2a", "2b", "2c", "2d-size", "2d-sign"]);
    for claim in &claims {
        let differs = ["A2-divergence", "2d-sign"].contains(&claim.id);
        assert_eq!(
            claim.verdict,
            if differs { Verdict::Differs } else { Verdict::Holds },
            "{claim:?}"
        );
    }
    for (name, power) in [("ridge height", -2.0), ("ridge width", 1.0), ("central peak", -4.0)] {
        let measured = claims[1].measured[&format!("power of ε in the {name}")];
        assert!((measured - power).abs() < 0.05, "{name}: {measured}");
    }

    let read = |name: &str| std::fs::read(folder.path().join(name)).unwrap();
    assert!(
        read("figure-2.pdf").starts_with(b"%PDF") && read("figure-2.png").starts_with(b"\x89PNG")
    );
    assert!(!folder.path().join("figure-1.png").exists());
    let json = |name| serde_json::from_slice::<serde_json::Value>(&read(name)).unwrap();
    assert_eq!(json("claims.json")[6]["verdict"], "differs");
    let numbers = json("figure-2.json");
    let letters = numbers.as_array().unwrap().iter().map(|panel| panel["panel"].as_str().unwrap());
    assert_eq!(String::from_iter(letters), "aabbcddd");
}

#[test]
fn an_unknown_figure_is_refused_before_anything_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out");
    let error = reproduce(&["4".into()], 0, &out, &mut Workers::default()).unwrap_err();
    assert!(error.help().unwrap().contains("S2") && !out.exists());
}
