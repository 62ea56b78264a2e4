//! The cube's own rules: `alignment` of its tiles, and `race` between small mmads into one result.

use tiletime_isa::instr::{Access, AccessKind, Mmad};
use tiletime_isa::{Address, Code, Finding, Severity};

use crate::checks::{Cause, Port, unordered_write};
use crate::world::Location;

/// The cube orders the mmads into one result by itself only if that is large enough. Just the manual
/// says so, and compilers chain small ones too.
#[inline]
pub(super) fn check_chain(
    port: &mut Port<'_, '_>,
    mmad: &Mmad,
    access: &Access,
    location: Location,
) {
    let [high, _, wide] = mmad.fractals();
    let least = port.chip().cube.as_ref().map_or(0, |cube| cube.ordered_fractals);
    if access.kind != AccessKind::Update || high * wide >= least {
        return;
    }
    let Some(previous) = unordered_write(port, access, location) else { return };
    let site = port.site;
    let cause = Cause::new(Code::Race, site).in_region(access.address.region);
    port.report(cause.at_severity(Severity::Warning), |plan| {
        let name = plan.regions.name(access.address.region);
        Finding::warning(
            Code::Race,
            format!("this mmad adds to {name} while an earlier one may still be writing it"),
        )
        .at(plan.program.site(site), format!("has a result of {} fractals", high * wide))
        .at(plan.program.site(previous).filter(|_| previous != site), "the earlier mmad")
        .note(format!("the cube orders the two by itself from {least} fractals on"))
        .help("put a barrier on M between the two")
    });
}

/// The cube's rules, which are stricter than those of its memories.
pub(super) fn check_alignment(port: &mut Port<'_, '_>, mmad: &Mmad) {
    let (Some(cube), site) = (&port.chip().cube, port.site) else { return };
    let mut require = |address: Address,
                       alignment: u64,
                       what: &str,
                       make: fn(Code, String) -> Finding| {
        if (address.at as u64).is_multiple_of(alignment) {
            return;
        }
        port.report(Cause::new(Code::Alignment, site).in_region(address.region), |plan| {
            let Address { space, at, region, .. } = address;
            make(
                Code::Alignment,
                format!("{what} is at byte {at} of {space}, which is no multiple of {alignment}"),
            )
            .at(plan.program.site(site), format!("uses {}", plan.regions.name(region)))
            .help(format!("allocate it first, or pad the tiles before it to {alignment} bytes"))
        });
    };
    require(mmad.dst, cube.result_alignment, "the result of an mmad", Finding::error);
    // Only the manual asks for this, and the vendor's own allocator does not keep to it.
    for (tile, dtype) in [(mmad.a, mmad.a_type), (mmad.b, mmad.b_type)] {
        if let Some(&alignment) = cube.scaled_alignment.get(&dtype).filter(|_| mmad.scaled) {
            require(tile, alignment, "an MX operand", Finding::warning);
        }
    }
}
