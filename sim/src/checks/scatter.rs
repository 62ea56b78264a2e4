//! `race` within one scatter, whose parts reach memory in no fixed order. It is a warning, as
//! padding is often sent to one spare place.

use tiletime_isa::{Address, Code, Finding, Severity, SiteId};

use super::Cause;
use crate::checks::Port;

/// Checks the places to which one instruction writes its `parts`, each with its part's number.
/// `are_alike` says whether the order of two parts cannot matter. Returns what it reported.
pub(crate) fn check(
    port: &mut Port<'_, '_>,
    (parts, site): (&str, SiteId),
    places: &mut [(Address, usize)],
    are_alike: impl Fn(usize, usize) -> bool,
) -> Option<Cause> {
    places.sort_unstable_by_key(|&(place, part)| (place.at, part));
    let clashes =
        |[(a, first), (b, second)]: &&[(Address, usize); 2]| a == b && !are_alike(*first, *second);
    let &[(at, first), (_, second)] = places.array_windows().find(clashes)?;
    let cause = Cause::new(Code::Race, site).in_region(at.region).at_severity(Severity::Warning);
    port.report(cause, |plan| {
        let message = format!("this scatter has the same index for several {parts}");
        let label =
            format!("{parts} {first} and {second} both go to {}", plan.regions.describe(at));
        Finding::warning(Code::Race, message)
            .at(plan.program.site(site), label)
            .note("they are written in no fixed order, so all but one may be lost")
            .help(format!("make the indices unique, or leave the other {parts} out"))
    });
    Some(cause)
}
