//! The formula language.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pullback_geometry::evaluate_constant;

use crate::*;

fn at_three(formula: &str) -> f64 {
    patch(1, &[formula]).embed(&[3.0]).unwrap()[0]
}

#[test]
fn precedence_is_that_of_mathematics() {
    let cases = [
        ("-u^2", -9.0),
        ("2^3^2", 512.0),
        ("2**-u", 0.125),
        ("1 - u - 2", -4.0),
        ("12 / u / 2", 2.0),
        ("(-u)^(49/49 + 2)", -27.0),
        ("−2 × u + .5e1", -1.0),
        ("u^u + cos(pi) + log(e)", 27.0),
    ];
    assert_close(cases.map(|case| at_three(case.0)), cases.map(|case| case.1), 1e-15);
}

#[test]
fn mistakes_are_named_with_their_place_and_a_remedy() {
    let deep = "(".repeat(100_000);
    for (formula, message, help) in [
        ("2u", "character 2", "with *"),
        ("sine(u)", "\"sine\" is not known", "did you mean \"sin\""),
        ("sin u", "expected \"(\"", "sin(u)"),
        ("(u + 1", "at its end", "brackets"),
        ("u * ", "at its end", "missing operand"),
        ("0,5*u", "character 2", "point"),
        ("u + 1/0", "comes to inf", "division by zero"),
        (&deep, "nested more than 200", "network"),
    ] {
        let error = Manifold::from_formulas(vec![Coordinate::interval("u", 0.0, 1.0)], &[formula])
            .unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
        assert!(error.help().unwrap().contains(help), "{:?}", error.help());
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_a_finite_number_or_a_remedy(text in "([-+*/^() .eπ0-9]|sqrt|exp|nan|inf|\\PC){0,12}") {
        match evaluate_constant(&text) {
            Ok(number) => prop_assert!(number.is_finite()),
            Err(error) => prop_assert!(error.help().is_some()),
        }
    }
}
