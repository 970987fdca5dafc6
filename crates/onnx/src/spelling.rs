//! Guessing the name that was meant.

/// `did you mean "x"? ` for the nearest of the known names, or nothing if none is near.
pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a String>) -> String {
    // Comparing two names takes the product of their lengths.
    let known = known.into_iter().filter(|known| known.len().max(name.len()) <= 256);
    let likeness = |known: &str| {
        strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &known.to_lowercase())
    };
    let near = known.map(|known| (likeness(known), known)).filter(|guess| guess.0 >= 0.5);
    let nearest = near.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1)));
    nearest.map_or(String::new(), |(_, guess)| format!("did you mean {guess:?}? "))
}
