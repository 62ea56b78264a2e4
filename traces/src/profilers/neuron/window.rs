//! Cuts a kernel's own work out of a core's records, which also hold the runtime's set-up and barriers.

use std::collections::BTreeMap;

use tiletime_isa::Pipe;

use super::ntff::{Core, Instruction, Packet, Update};

pub(super) const SEMAPHORE: u8 = 0xa0;
pub(super) const DRAIN: u8 = 0xa2;
const WRITE: u8 = 0xa5;
/// Each engine runs this as the profiler's total time begins, and again as it ends.
const NOTIFY: u8 = 0xa6;
/// The opcodes of the sequencers, which compute nothing.
const CONTROL: std::ops::RangeInclusive<u8> = 0xa0..=0xb1;
/// The engines end together, so one that is further than this from the others has a clock of its own.
const SKEW_LIMIT_PS: u64 = 2_000_000;

/// What one core did from its first transfer or computation to its last. Times are picoseconds from the
/// start of the profiler's total.
#[derive(Clone, Debug)]
pub(super) struct Kernel {
    pub start: u64,
    pub end: u64,
    pub instructions: Vec<Instruction>,
    pub updates: Vec<Update>,
    pub packets: Vec<Packet>,
    pub queues: BTreeMap<u8, String>,
}

impl Instruction {
    /// Whether it starts a transfer, which is a write to the register of a DMA queue.
    pub fn triggers(&self) -> bool {
        self.opcode == WRITE && self.engine.dma_queue().is_some()
    }

    fn computes(&self) -> bool {
        !CONTROL.contains(&self.opcode)
    }

    /// The opcode's name, where we have made it out.
    pub fn name(&self) -> String {
        let name = match self.opcode {
            0x01 => "load_stationary",
            0x02 => "matmul",
            0x23 => "activation_table",
            0x41 => "tensor_tensor",
            0x42 => "tensor_reduce",
            0x46 => "copy",
            0x47 => "cast",
            SEMAPHORE => "semaphore",
            DRAIN => "drain",
            WRITE => "write",
            other => return format!("opcode {other:#04x}"),
        };
        name.to_owned()
    }
}

impl Kernel {
    /// The kernel's part of a core's records, if the core had any.
    pub fn of(core: Core) -> Option<Kernel> {
        let Core { total_ps, mut instructions, mut updates, mut packets, queues } = core;
        let (common_end, own_ends) = ends(&instructions)?;
        let relative = |pipe: Pipe, time: u64| {
            let end = own_ends.get(&pipe).copied().unwrap_or(common_end);
            total_ps.checked_sub(end.checked_sub(time)?)
        };
        let shift = |pipe: Pipe, start: &mut u64, end: &mut u64| {
            let times = relative(pipe, *start).zip(relative(pipe, *end));
            times.map(|times| (*start, *end) = times).is_some()
        };
        instructions.retain_mut(|it| shift(it.engine, &mut it.start, &mut it.end));
        packets.retain_mut(|it| shift(Pipe::Dma, &mut it.start, &mut it.end));
        updates.retain_mut(|it| relative(it.by, it.time).map(|time| it.time = time).is_some());

        let works = instructions.iter().filter(|it| it.computes() || it.triggers());
        let start = works.map(|it| it.start).min()?;
        let computed = instructions.iter().filter(|it| it.computes()).map(|it| it.end);
        let moved = updates.iter().filter(|it| it.by == Pipe::Dma).map(|it| it.time);
        let end = computed.chain(moved).max().filter(|&end| end > start)?;
        let clip = |from: &mut u64, to: &mut u64| {
            (*from, *to) = ((*from).max(start), (*to).min(end));
            from <= to
        };
        instructions.retain_mut(|it| clip(&mut it.start, &mut it.end));
        packets.retain_mut(|it| clip(&mut it.start, &mut it.end));
        instructions.sort_by_key(|it| it.start);
        updates.sort_by_key(|it| it.time);
        Some(Kernel { start, end, instructions, updates, packets, queues })
    }
}

/// When the profiler's total ends; and the same on the clock of each engine that has one of its own, as
/// Vector does on Trn1.
fn ends(instructions: &[Instruction]) -> Option<(u64, BTreeMap<Pipe, u64>)> {
    let notes = instructions.iter().filter(|it| it.opcode == NOTIFY);
    let mut ends: BTreeMap<Pipe, u64> = notes.map(|it| (it.engine, it.end)).collect();
    let mut times: Vec<u64> = ends.values().copied().collect();
    times.sort_unstable();
    let Some(&median) = times.get(times.len() / 2) else {
        return Some((instructions.iter().map(|it| it.end).max()?, ends));
    };
    let is_common = |end: u64| end.abs_diff(median) <= SKEW_LIMIT_PS;
    ends.retain(|_, end| !is_common(*end));
    Some((times.into_iter().rfind(|&end| is_common(end))?, ends))
}
