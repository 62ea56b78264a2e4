//! Moves the taints of whole accesses between a memory and a buffer in which a rule can work on them.

use tiletime_isa::Address;
use tiletime_isa::instr::{Access, AccessKind};

use crate::checks::Port;
use crate::lanes::taint::Taint;

/// Calls `visit` with the address and the place in `taints` of each run of `access`, where `taints`
/// starts at the address `base`.
pub(crate) fn for_each_run(
    access: &Access,
    taints: &mut Vec<Taint>,
    base: i64,
    mut visit: impl FnMut(Address, &mut [Taint]),
) {
    let (start, pattern) = ((access.address.at - base) as usize, &access.pattern);
    taints.resize(taints.len().max(start + pattern.span() as usize), 0);
    pattern.for_each_run(|at| {
        let run = &mut taints[start + at as usize..][..pattern.run_bytes() as usize];
        visit(access.address.offset(at as i64), run);
    });
}

/// Reads the taints of `access` into `taints`, which starts at the address `base`.
pub(crate) fn stage(port: &mut Port<'_, '_>, access: &Access, taints: &mut Vec<Taint>, base: i64) {
    for_each_run(access, taints, base, |at, run| port.read_taints(at, run, port.site));
}

/// Writes the taints of `access` from `taints`, which starts at the address `base`.
pub(crate) fn commit(port: &mut Port<'_, '_>, access: &Access, taints: &mut Vec<Taint>, base: i64) {
    let merges = access.kind == AccessKind::Atomic;
    for_each_run(access, taints, base, |at, run| port.write_taints(at, run, merges, port.site));
}

/// Lets the results of an instruction count as defined, as far as they lie in their memories.
pub(crate) fn define_results(port: &mut Port<'_, '_>, footprint: &[Access]) {
    for access in footprint.iter().filter(|access| access.kind.writes()) {
        if port.checks() && port.memories.locate(access.address, access.pattern.span()).is_some() {
            port.define_all(access, port.site);
        }
    }
}

/// The rule of an opaque instruction: its results are undefined only if all that it reads is. False
/// if they are to count as defined.
pub(crate) fn follow_opaque(
    port: &mut Port<'_, '_>,
    footprint: &[Access],
    taints: &mut Vec<Taint>,
) -> bool {
    let (mut taint, mut is_all_tainted) = (0, true);
    for Access { address, pattern, .. } in footprint.iter().filter(|access| access.kind.reads()) {
        taints.resize(pattern.run_bytes() as usize, 0);
        pattern.for_each_run(|at| {
            if is_all_tainted {
                port.read_taints(address.offset(at as i64), taints, port.site);
                (taint, is_all_tainted) = (taints[0], !taints.contains(&0));
            }
        });
    }
    if taint == 0 || !is_all_tainted {
        return false;
    }
    for Access { address, pattern, .. } in footprint.iter().filter(|access| access.kind.writes()) {
        taints.clear();
        taints.resize(pattern.run_bytes() as usize, taint);
        pattern.for_each_run(|at| {
            port.write_taints(address.offset(at as i64), taints, false, port.site)
        });
    }
    true
}
