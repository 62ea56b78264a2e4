//! Finds the name that a user probably meant.

/// The known name nearest to a mistyped one, if any is near. Letter case counts for nothing.
pub fn nearest_name<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 64;
    let lowered = (name.len() <= LONGEST).then(|| name.to_lowercase())?;
    let most_edits = (name.len() + 1) / 3;
    known
        .into_iter()
        .filter(|known| *known != name && known.len().abs_diff(name.len()) <= most_edits)
        .map(|known| (strsim::osa_distance(&lowered, &known.to_lowercase()), known))
        .filter(|(edits, _)| *edits <= most_edits)
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, known)| known)
}
