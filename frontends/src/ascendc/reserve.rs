//! The end of the 950's UB, which the vendor keeps for spilled registers and for its library's scratch data.
//!
//! Nothing guards those bytes on a card, and the vendor's own benchmarks lay tensors over them. So an address
//! of the author's own may reach them, with a warning where its buffer is known. `InitBuffer` is held to the
//! documented size, as the vendor's CPU mode holds it, and so is a kernel whose SIMT cache lies there.

use tiletime_isa::{Action, Code, Finding, Program, Reserve, Space, Stmt, VectorKind};
use tiletime_models::Chip;

use super::buffers::Placement;

const RESERVES: [Reserve; 2] = [Reserve::VectorStack, Reserve::Library];

/// The bytes of UB with its reserves.
pub(super) fn whole_ub(chip: &Chip) -> u64 {
    chip.memories.get(&Space::Ub).map_or(0, |ub| ub.capacity_with(&RESERVES.into()))
}

pub(super) fn settle(program: &mut Program, placements: &[Placement], chip: &Chip) {
    let Some(ub) = chip.memories.get(&Space::Ub) else { return };
    let (usable, whole) = (ub.capacity, whole_ub(chip));
    let beyond = || placements.iter().filter(|it| it.space == Space::Ub && it.end() > usable);
    let mut has_threads = false;
    for core in &program.cores {
        Stmt::walk(&core.body, &mut |stmt| {
            has_threads |= matches!(&stmt.action, Action::Vector(it) if it.kind != VectorKind::Simd)
        });
    }
    if has_threads || beyond().any(|it| !it.may_alias || it.end() > whole) {
        return program.unreserved.clear();
    }
    program.unreserved.extend(RESERVES.into_iter().filter(|_| whole > usable));
    if let Some(last) = beyond().max_by_key(|it| it.end()) {
        let message = format!(
            "a tensor reaches into the last {} bytes of UB, which are reserved",
            whole - usable
        );
        let help = "stay below them, or compile with --cce-disable-vf-stack-reserved-ubuf and --cce-disable-asc-reserved-ubuf";
        program.findings.push(
            Finding::warning(Code::Capacity, message)
                .at(last.site.as_ref(), format!("ends at byte {}", last.end()))
                .note("a spilled register, or a call that needs scratch memory, would overwrite it")
                .help(help),
        );
    }
}
