//! What follows from a data instruction's operands alone.

use std::sync::atomic::AtomicBool;

use tiletime_isa::event::Amounts;
use tiletime_isa::instr::{Access, Footprint, Instr, VectorWork};
use tiletime_isa::limits::REPETITIONS;
use tiletime_isa::{SiteId, Space};
use tiletime_models::Cost;

use crate::checks::Halt;
use crate::execute::{BlockState, Scope};
use crate::observe::what_if;

/// A data instruction that the chip can run.
pub(crate) struct Prepared {
    pub instr: Instr,
    pub footprint: Footprint,
    pub vector: Option<VectorWork>,
    pub pipe: usize,
    pub cost: Cost,
    pub amounts: Amounts,
    pub scope: Scope,
    /// Roughly the nanoseconds that a host takes for it.
    pub effort: u64,
    /// Whether it is known to pass the checks that look only at its operands.
    pub is_well_formed: AtomicBool,
}

impl Prepared {
    #[inline]
    pub fn new(
        state: &mut BlockState<'_>,
        core: usize,
        instr: Instr,
        site: SiteId,
    ) -> Result<Prepared, Halt> {
        let (plan, mnemonic) = (state.plan, instr.opcode().schema().mnemonic);
        if instr.repetitions() > REPETITIONS {
            return Err(state.illegal(
                core,
                format!("`{mnemonic}` repeats more than any chip allows"),
                site,
            ));
        }
        let mut footprint = Footprint::default();
        instr.footprint(&mut footprint);
        let supposed = what_if::footprint(plan, &footprint, site);
        let placement = plan.chip.place(&instr, supposed.as_ref().unwrap_or(&footprint));
        let (placement, kind) =
            (placement.map_err(|reason| state.refuse(core, reason, site))?, plan.cores[core].kind);
        if placement.core != kind {
            let message = format!(
                "this `{mnemonic}` needs a {} core, and runs on a {kind} core",
                placement.core
            );
            return Err(state.illegal(core, message, site));
        }
        let cost = if footprint.is_empty() { Cost::default() } else { placement.cost };
        Ok(Prepared {
            vector: instr.vector_work(),
            pipe: state.pipe(core, placement.pipe, site)?,
            cost,
            amounts: plan.chip.amounts(&instr, &footprint, cost),
            scope: Scope::of(plan, &footprint),
            effort: effort(&instr, &footprint),
            is_well_formed: AtomicBool::new(false),
            instr,
            footprint,
        })
    }

    /// Whether it may well come again. Addresses in global memory seldom do.
    #[inline]
    pub fn is_worth_keeping(&self) -> bool {
        self.footprint.iter().all(|access| access.address.space != Space::Gm)
    }
}

fn effort(instr: &Instr, footprint: &[Access]) -> u64 {
    let bytes = footprint.last().map_or(0, |access| access.pattern.bytes());
    let products = match instr {
        Instr::Mmad(op) => u64::from(op.m).saturating_mul(u64::from(op.n) * u64::from(op.k)),
        _ => 0,
    };
    800 + bytes / 16 + products / 64
}
