//! Each instruction against an element-by-element reading of its definition, and its footprint.

mod cube;
mod fixpipe;
mod moves;

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tiletime_isa::instr::{AccessKind, Footprint, Instr};
use tiletime_isa::num::simd::{self, Level};
use tiletime_isa::{Address, Space};

use super::{Memories, Scratch, execute};

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// An address that is not the start of its memory.
fn at(space: Space) -> Address {
    Address::in_memory(space, 1024)
}

fn noise(seed: u64) -> impl Iterator<Item = u64> {
    (1..).map(move |i: u64| {
        let x = seed.wrapping_add(i).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (x ^ x >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 16
    })
}

/// Memories that end where one instruction's footprint ends, so that an overrun panics.
#[derive(Clone, PartialEq)]
struct Bench(BTreeMap<(Space, u8), Vec<u8>>);

impl Bench {
    fn new(instr: &Instr, seed: u64) -> Bench {
        let mut memories = BTreeMap::<_, Vec<u8>>::new();
        let mut bytes = noise(seed).map(|word| word as u8);
        for access in footprint(instr).iter() {
            let memory = memories.entry((access.address.space, access.address.sub)).or_default();
            let end = access.address.at as usize + access.pattern.span() as usize;
            memory.extend(bytes.by_ref().take(end.saturating_sub(memory.len())));
        }
        Bench(memories)
    }

    fn put(&mut self, at: Address, bytes: &[u8]) {
        self.write(at)[..bytes.len()].copy_from_slice(bytes);
    }

    /// Takes from `other` the bytes of each access of `instr` whose kind is `wanted`.
    fn take(&mut self, other: &Bench, instr: &Instr, wanted: fn(AccessKind) -> bool) {
        for access in footprint(instr).iter().filter(|access| wanted(access.kind)) {
            access.pattern.for_each_run(|offset| {
                let at = access.address.offset(offset as i64);
                self.put(at, &other.read(at)[..access.pattern.run_bytes() as usize]);
            });
        }
    }

    /// The memories after `instr`, having checked that every SIMD level agrees, that it wrote
    /// exactly the bytes it declares, and that they depend only on those it declares to read.
    fn after(&self, instr: &Instr) -> Bench {
        let mut scratch = Scratch::default();
        let mut result = self.clone();
        execute(instr, &mut result, &mut scratch);
        for level in Level::available() {
            let mut other = Bench::new(instr, 77 + level as u64);
            other.take(self, instr, AccessKind::reads);
            let mut expected = other.clone();
            expected.take(&result, instr, AccessKind::writes);
            simd::with_level(level, || execute(instr, &mut other, &mut scratch));
            assert!(other == expected, "{level:?} or the footprint disagrees: {instr:?}");
        }
        result
    }
}

fn footprint(instr: &Instr) -> Footprint {
    let mut footprint = Footprint::default();
    instr.footprint(&mut footprint);
    footprint
}

impl Memories for Bench {
    fn read(&self, at: Address) -> &[u8] {
        &self.0[&(at.space, at.sub)][at.at as usize..]
    }

    fn write(&mut self, at: Address) -> &mut [u8] {
        &mut self.0.get_mut(&(at.space, at.sub)).unwrap()[at.at as usize..]
    }

    fn write_and_read(&mut self, dst: Address, src: Address) -> Option<(&mut [u8], &[u8])> {
        let (mut to, mut from) = (None, None);
        for (&key, memory) in &mut self.0 {
            if key == (dst.space, dst.sub) {
                to = Some(&mut memory[dst.at as usize..]);
            } else if key == (src.space, src.sub) {
                from = Some(&memory[src.at as usize..]);
            }
        }
        to.zip(from)
    }
}
