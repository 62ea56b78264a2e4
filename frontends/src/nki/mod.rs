//! NKI: from the Python package's recording of a kernel to a program, by the steps that AWS's
//! compiler takes. None of that compiler's policies is documented. Each module describes ours,
//! and their constants are the table `neuron.compiler` of the chip's model.
//!
//! For each core in turn:
//!
//! 1. [`overlap`] checks the tensors that were placed by hand, and [`parallel_loops`] the older API's loops.
//! 2. [`copies`] drops needless copies, [`vectorize`] merges narrow turns of loops, and [`rename`]
//!    gives an overwritten tile a new tensor. [`cse`] and [`redundant_loads`] drop work whose result an earlier tile holds.
//! 3. [`place`] gives the other tensors addresses, in the order of the source, and spills.
//! 4. [`depend`] finds what must wait for what, from those addresses.
//! 5. [`schedule`] orders each engine's work, and picks among the choices of [`engines`]. It does so
//!    again once [`prefetch`] has held the loads back.
//! 6. [`semaphores`] keeps the waits that nothing else implies, and [`emit`] writes the statements.

mod copies;
mod cse;
mod depend;
mod emit;
mod engines;
mod handoff;
mod liveness;
mod overlap;
mod parallel_loops;
mod place;
mod prefetch;
mod recording;
mod redundant_loads;
mod rename;
mod schedule;
mod semaphores;
mod template;
mod tracker;
mod vectorize;

use tiletime_isa::{Finding, Program, Space, Unsupported};
use tiletime_models::Chip;

use crate::LowerError;
use emit::Emitter;
use place::{Memory, Slots};
use recording::{Core, Recording};

/// Compiles the JSON that the Python package records, for a chip that has NeuronCores.
///
/// A kernel that cannot be placed becomes a program with no code, and the finding that says why.
pub fn lower(json: &str, chip: &Chip) -> Result<Program, LowerError> {
    let memories = [Memory::of(chip, Space::Psum), Memory::of(chip, Space::Sbuf)];
    let ([Some(psum), Some(sbuf)], Some(neuron)) = (memories, &chip.neuron) else {
        return Err(Unsupported { what: format!("NKI on {}", chip.name), site: None }.into());
    };
    let (mut recording, cores) = handoff::read(json, neuron.compiler)?;
    let (mut slots, mut findings) = (Slots::default(), std::mem::take(&mut recording.warnings));
    let mut place = |core| prepare(&mut recording, core, [psum, sbuf], &mut slots, &mut findings);
    let placed: Result<Vec<Core>, _> = cores.into_iter().map(&mut place).collect();
    let cores = placed.unwrap_or_else(|fatal| {
        findings.push(*fatal);
        slots = Slots::default();
        vec![Core::default()]
    });
    Ok(Emitter::new(&recording, chip, &slots).program(&cores, findings))
}

/// Everything up to scheduling. An error is a fault that leaves nothing to run.
fn prepare(
    recording: &mut Recording,
    mut core: Core,
    [psum, sbuf]: [Memory; 2],
    slots: &mut Slots,
    findings: &mut Vec<Finding>,
) -> Result<Core, Box<Finding>> {
    place::check_manual(recording, &[psum, sbuf])?;
    parallel_loops::check(recording, &core, findings);
    depend::honour_waits(recording, &mut core)?;
    overlap::check(recording, &core.ops, findings);
    if recording.is_older_api {
        copies::propagate(recording, &mut core);
    }
    if recording.hoists_loads {
        vectorize::vectorize(recording, &mut core);
    }
    rename::rename(recording, &mut core);
    if recording.hoists_loads {
        cse::eliminate(recording, &mut core);
    }
    redundant_loads::eliminate(recording, &mut core, sbuf.capacity);
    // What leaves PSUM goes to SBUF, so PSUM comes first.
    for memory in [psum, sbuf] {
        core.ops = place::place(recording, &core.ops, memory, slots, findings)?;
    }
    Ok(core)
}
