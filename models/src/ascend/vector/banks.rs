//! Bank conflicts: what the places of its operands in UB add to a repeat.

use serde::{Deserialize, Serialize};
use tiletime_isa::instr::{BLOCK_BYTES, Shape, Stream, VectorWork};

/// Adjacent blocks of UB lie in adjacent groups. In a cycle a group serves one read and one write,
/// which must be in different banks of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Banks {
    /// The number of groups, a power of two.
    pub groups: u32,
    /// The bytes of UB that use one bank of each group, before the next bank begins; a power of two.
    pub bank_bytes: u64,
    /// The cycles of a repeat whose writes meet reads in a bank, even when held back one repeat.
    pub write_conflict: f64,
}

/// What one repeat asks of the banks for its reads, or for its writes.
#[derive(Clone, Copy)]
struct Demand {
    per_group: [u8; Banks::MAX_GROUPS],
    /// A bit for each bank of each group. Banks beyond its width share bits.
    banks: u128,
}

impl Demand {
    const NONE: Demand = Demand { per_group: [0; Banks::MAX_GROUPS], banks: 0 };

    fn cycles(&self) -> f64 {
        self.per_group.into_iter().fold(0, u8::max).into()
    }
}

impl Banks {
    pub(crate) const MAX_GROUPS: usize = 32;

    /// The cycles of a repeat, which takes `rate` at least. Groups recur after a few repeats, and
    /// the mean is over the first such period.
    pub(super) fn mean_cycles(&self, work: &VectorWork, rate: f64) -> f64 {
        // Packed operands need a block only now and then, and a repeat stride of 0 reads once.
        let is_banked = |stream: &&Stream| {
            matches!(stream.shape, Shape::Lanes { .. } | Shape::Rows { rows: 2.., .. })
                && (stream.repeat_step > 0 || work.walk.repeats == 1)
        };
        let streams = || work.streams.iter().filter(is_banked);
        let strides =
            streams().fold(self.groups.into(), |all: u64, it| all | (it.repeat_step / BLOCK_BYTES));
        let period = (self.groups >> strides.trailing_zeros()).min(work.walk.repeats).max(1);
        let demand = |repeat: u32, writes: bool| {
            let mut demand = Demand::NONE;
            let mut last = None;
            for stream in
                streams().filter(|it| if writes { it.kind.writes() } else { it.kind.reads() })
            {
                // Both sources of `x * x` are served by one read.
                let place = (stream.address.at, stream.shape, stream.step, stream.repeat_step);
                if last.replace(place) != Some(place) {
                    self.add(&mut demand, stream, repeat, work.walk.mask_of(repeat));
                }
            }
            demand
        };
        let (mut total, mut reads) = (0.0, demand(0, false));
        for repeat in 0..period {
            let writes = demand(repeat, true);
            let is_last = repeat + 1 >= work.walk.repeats;
            let next = if is_last { Demand::NONE } else { demand(repeat + 1, false) };
            let meets = |reads: &Demand| reads.banks & writes.banks != 0;
            let least =
                if meets(&reads) && meets(&next) { rate.max(self.write_conflict) } else { rate };
            total += least.max(reads.cycles()).max(writes.cycles());
            reads = next;
        }
        total / f64::from(period)
    }

    #[inline]
    fn add(&self, demand: &mut Demand, stream: &Stream, repeat: u32, mask: u128) {
        let start = (stream.address.at as u64).wrapping_add(u64::from(repeat) * stream.repeat_step);
        let mut last_block = None;
        stream.for_each_run(mask, |offset, bytes| {
            for block in offset / BLOCK_BYTES..(offset + bytes).div_ceil(BLOCK_BYTES) {
                if last_block.replace(block) == Some(block) {
                    continue;
                }
                let at = start.wrapping_add(block * BLOCK_BYTES);
                let group = (at / BLOCK_BYTES) as u32 & (self.groups - 1);
                let bank = (at >> self.bank_bytes.trailing_zeros()) as u32;
                let count = &mut demand.per_group[group as usize % Banks::MAX_GROUPS];
                *count = count.saturating_add(1);
                demand.banks |= 1_u128.wrapping_shl(bank.wrapping_mul(self.groups) | group);
            }
        });
    }
}
