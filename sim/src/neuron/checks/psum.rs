//! `accumulator`: which elements of PSUM a matmul may add to.
//!
//! The hardware's mechanism is not published. One that fits its documented rules is a flag for each
//! element, which a matmul sets and other engines leave alone. `accumulate=auto` follows that flag,
//! so the states are kept even when the checks are off.

use std::collections::BTreeMap;
use std::ops::Range;

use bevy_ecs::prelude::Component;
use tiletime_isa::instr::neuron::{Accumulate, PARTITIONS};
use tiletime_isa::instr::{Access, Instr};
use tiletime_isa::{Code, Finding, PARTITION_PITCH, Severity, Space};
use tiletime_models::neuron::Array;

use crate::checks::{Cause, Port, rectangle};
use crate::neuron::values::{Adds, Tile};

/// A matmul has written it in this life of its buffer.
const STARTED: u8 = 1;
/// Another engine has written it since.
const WRITTEN: u8 = 2;
/// That was not a zero fill.
const NONZERO: u8 = 4;
/// Nor has anything read it yet.
const PENDING: u8 = 8;
/// The bytes that one state stands for: the narrowest result.
const GRAIN: u64 = 2;

/// Whether there are states, and all are alike. They nearly always are, and this is one comparison.
fn is_uniform(states: &[u8]) -> bool {
    states.split_last().is_some_and(|(_, earlier)| *earlier == states[1..])
}

fn update(states: &mut [u8], keep: u8, set: u8) {
    if !is_uniform(states) {
        states.iter_mut().for_each(|state| *state = *state & keep | set);
    } else if states[0] != states[0] & keep | set {
        states.fill(states[0] & keep | set);
    }
}

#[derive(Component, Default)]
pub(crate) struct Accumulations {
    /// The states of each partition of PSUM.
    partitions: Vec<Vec<u8>>,
    /// For a first partition and a bank, the bytes that the latest matmul was told to overwrite.
    overwritten: BTreeMap<(u64, u64), Range<u64>>,
}

impl Accumulations {
    /// The states of `bytes` bytes from a flat address, as far as its partition goes.
    fn states(&mut self, at: u64, bytes: u64) -> &mut [u8] {
        self.partitions.resize_with(PARTITIONS, Vec::new);
        let Some(row) = self.partitions.get_mut((at / PARTITION_PITCH) as usize) else {
            return &mut [];
        };
        let first = at % PARTITION_PITCH;
        let end = (first + bytes).min(PARTITION_PITCH).div_ceil(GRAIN) as usize;
        row.resize(row.len().max(end), 0);
        &mut row[(first / GRAIN) as usize..end]
    }

    fn each_run(&mut self, access: &Access, mut visit: impl FnMut(&mut [u8])) {
        let (start, run) = (access.address.at as u64, access.pattern.run_bytes());
        access.pattern.for_each_run(|at| visit(self.states(start + at, run)));
    }

    /// Notes an instruction whose footprint lies in its memories. For a matmul, `accumulation` is
    /// its mode and whether its buffer is fresh, and the result says where it adds.
    pub fn note(
        &mut self,
        port: &mut Port<'_, '_>,
        array: &Array,
        instr: &Instr,
        footprint: &[Access],
        accumulation: Option<(Accumulate, bool)>,
    ) -> Adds {
        let zeroes = matches!(instr, Instr::Memset(op) if op.value.0 == 0.0);
        for access in footprint.iter().filter(|access| access.address.space == Space::Psum) {
            let (keep, set) = match accumulation {
                Some((mode, fresh)) => {
                    return self.multiply(port, array, instr, access, mode, fresh);
                }
                None if access.kind.writes() => {
                    (STARTED, if zeroes { WRITTEN } else { WRITTEN | NONZERO | PENDING })
                }
                None => (!PENDING, 0),
            };
            self.each_run(access, |states| update(states, keep, set));
        }
        Adds::None
    }

    fn multiply(
        &mut self,
        port: &mut Port<'_, '_>,
        array: &Array,
        instr: &Instr,
        result: &Access,
        mode: Accumulate,
        fresh: bool,
    ) -> Adds {
        match port.plan.regions.extent(result.address.region) {
            Some(buffer) if fresh => {
                for row in buffer.partitions().take(PARTITIONS) {
                    let states =
                        self.states(row * PARTITION_PITCH + buffer.columns().start, buffer.bytes);
                    update(states, !STARTED, 0);
                }
            }
            None if fresh => self.each_run(result, |states| update(states, !STARTED, 0)),
            _ => {}
        }
        let (mut any, mut all, mut least) = (0, u8::MAX, u8::MAX);
        if mode != Accumulate::Overwrite {
            self.each_run(result, |states| {
                for &state in if is_uniform(states) { &states[..1] } else { &*states } {
                    (any, all, least) = (any | state, all & state, least.min(state));
                }
            });
        }
        let adds = match mode {
            Accumulate::Add => Adds::All,
            Accumulate::Auto if all & STARTED != 0 => Adds::All,
            Accumulate::Auto if any & STARTED != 0 => self.started(instr),
            _ => Adds::None,
        };
        let fault = match mode {
            Accumulate::Add if least == 0 => Some(Fault::Unstarted),
            Accumulate::Add if any & NONZERO != 0 && !array.adds_to_written => Some(Fault::Foreign),
            Accumulate::Add if any & WRITTEN != 0 && !array.adds_to_written => Some(Fault::Zeroed),
            Accumulate::Auto if any & PENDING != 0 && all & STARTED == 0 => Some(Fault::Lost),
            Accumulate::Auto if any & PENDING != 0 && !array.adds_to_written => {
                Some(Fault::Foreign)
            }
            _ => None,
        };
        fault
            .into_iter()
            .filter(|_| port.plan.options.checks)
            .for_each(|fault| fault.report(port, result));
        self.each_run(result, |states| update(states, 0, STARTED));
        if port.checks() {
            self.share_bank(port, result, mode);
        }
        adds
    }

    /// AWS describes one open sum in each bank, and is silent on what starting a second does to it.
    fn share_bank(&mut self, port: &mut Port<'_, '_>, result: &Access, mode: Accumulate) {
        let Some(neuron) = &port.chip().neuron else { return };
        let [partitions, bytes] = rectangle(result);
        let bank = (partitions.start, bytes.start / neuron.psum_bank_bytes);
        let is_beside = |other: &Range<u64>| bytes.start < other.start || bytes.end > other.end;
        match mode {
            Accumulate::Overwrite => drop(self.overwritten.insert(bank, bytes)),
            Accumulate::Auto => drop(self.overwritten.remove(&bank)),
            Accumulate::Add if self.overwritten.get(&bank).is_some_and(is_beside) => {
                let message = "a sum in PSUM stays open while a matmul starts another in its bank";
                port.assume(message, port.site);
            }
            Accumulate::Add => {}
        }
    }

    fn started(&mut self, instr: &Instr) -> Adds {
        let mut flags = Vec::new();
        for (_, dst) in instr.views().take(1) {
            Tile::new(dst)
                .for_each_element(|at| flags.push(self.states(at as u64, 1)[0] & STARTED != 0));
        }
        Adds::Some(flags)
    }
}

#[derive(Clone, Copy)]
enum Fault {
    Unstarted,
    Foreign,
    /// Only a warning: zeros give the same sum whether the matmul adds or overwrites.
    Zeroed,
    Lost,
}

impl Fault {
    fn report(self, port: &mut Port<'_, '_>, result: &Access) {
        let (site, region) = (port.site, result.address.region);
        let severity =
            if matches!(self, Fault::Zeroed) { Severity::Warning } else { Severity::Error };
        port.report(Cause::new(Code::Accumulator, site).in_region(region).at_severity(severity), |plan| {
            let (name, chip) = (plan.regions.name(region), &plan.chip.name);
            let (message, help) = match self {
                Fault::Unstarted => (
                    format!("this matmul adds to {name}, which no matmul has started"),
                    "let the first matmul of the group overwrite",
                ),
                Fault::Foreign => (
                    format!("this matmul adds to what another engine put in {name}, which {chip} leaves undefined"),
                    "let the first matmul of the group overwrite, and add the other values afterwards",
                ),
                Fault::Zeroed => (
                    format!("this matmul adds to zeros that another engine put in {name}, which AWS does not support on {chip}"),
                    "let the first matmul of the group overwrite, or leave `accumulate` out",
                ),
                Fault::Lost => (
                    format!("this is the first matmul to {name}, so it overwrites what another engine put there"),
                    "add those values after the last matmul of the group",
                ),
            };
            Finding::new(Code::Accumulator, severity, message).at(plan.program.site(site), "multiplies here").help(help)
        });
    }
}
