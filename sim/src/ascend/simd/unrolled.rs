//! A SIMD function as straight-line code, for the calls that take the same [`Course`].
//!
//! Kernels call one function again and again on the same few buffers. The second such call is noted as
//! it is walked: its operations with their operands looked up, the ranges that it reads and writes,
//! its footprints and its time. A later call whose inputs are all defined then needs only the
//! arithmetic, and each check once for each range. Any other call is walked, so faults are found there.

use std::ops::Range;

use foldhash::HashMap;
use tiletime_isa::instr::{Access, BLOCK_BYTES};
use tiletime_isa::num::simd::dispatch;
use tiletime_isa::{Address, Region, SiteId};

use super::course::Course;
use super::path::Timed;
use super::{Executor, Operation, Origin};
use crate::checks::{Bits, Halt, Port};
use crate::code::{Code, Effect, Frame, Function};
use crate::lanes::register::Vector;
use crate::world::Memories;

/// The most steps that are kept of one call, and of all the calls of a function.
const MAX_STEPS: usize = 1 << 15;
const MAX_KEPT_STEPS: usize = 1 << 17;
/// The most courses that are told apart.
const MAX_COURSES: usize = 1 << 10;
/// How many of the latest ranges a new one may join: those of one turn of a loop.
const JOIN_WINDOW: usize = 32;

enum Step {
    /// A whole register.
    Load {
        register: u32,
        at: Address,
    },
    Store {
        register: u32,
        at: Address,
    },
    /// Any other operation: see [`Operation`].
    Other {
        effect: u32,
        results: [u32; 2],
        mask: Option<u32>,
        args: [u64; 3],
    },
}

/// Consecutive bytes of one buffer.
#[derive(Clone, Copy)]
struct Span {
    at: Address,
    len: u64,
    site: SiteId,
}

impl Span {
    fn bytes(&self) -> Range<u64> {
        self.at.at as u64..self.at.at as u64 + self.len
    }

    /// Adds it to `spans`, as part of a recent one if it starts in or right after that, and both
    /// meet at multiples of `unit`.
    fn add_to(self, spans: &mut Vec<Span>, unit: u64) {
        let new = self.bytes();
        let recent = spans.iter_mut().rev().take(JOIN_WINDOW);
        let mut same_line = recent
            .filter(|old| old.at.region == self.at.region)
            .take_while(|old| old.site == self.site);
        let joins = |old: &&mut Span| {
            let old = old.bytes();
            (old.start..=old.end).contains(&new.start) && (old.end | new.start).is_multiple_of(unit)
        };
        match same_line.find(joins) {
            Some(old) => old.len = old.len.max(new.end - old.bytes().start),
            None => spans.push(self),
        }
    }
}

/// What one call did.
#[derive(Default)]
pub(super) struct Unrolled {
    steps: Vec<Step>,
    /// The end of the last bytes that it reaches.
    reach: Option<Address>,
    /// The bytes that it reads before it has written them, and those that it writes.
    inputs: Vec<Span>,
    outputs: Vec<Span>,
    block_strides: Vec<(Address, u64)>,
    accesses: Vec<(Access, SiteId)>,
    pub timed: Timed,
    /// Its [`Frame::operations`].
    pub operations: u64,
}

/// An [`Unrolled`] while its call is walked.
#[derive(Default)]
pub(super) struct Draft {
    unrolled: Unrolled,
    written: Bits,
    /// For each buffer, the blocks from its first access to its last, and whether it is written or reads what the call
    /// has written.
    extents: Vec<(Region, Range<u64>, bool)>,
}

impl Draft {
    /// Notes an operation that is about to be carried out. False once there are too many.
    pub fn begin(&mut self, operation: &Operation<'_>) -> bool {
        self.unrolled.steps.push(Step::Other {
            effect: operation.origin.effect as u32,
            results: operation.results.map(|register| register as u32),
            mask: operation.mask.map(|register| register as u32),
            args: operation.args,
        });
        self.unrolled.steps.len() <= MAX_STEPS
    }

    /// Notes that the operation turned out to load a whole register.
    pub fn loads(&mut self, register: usize, at: Address) {
        self.replace_last(Step::Load { register: register as u32, at });
    }

    /// Notes that the operation turned out to store a whole register.
    pub fn stores(&mut self, register: usize, at: Address) {
        self.replace_last(Step::Store { register: register as u32, at });
    }

    fn replace_last(&mut self, step: Step) {
        self.unrolled.steps.pop();
        self.unrolled.steps.push(step);
    }

    pub fn reaches(&mut self, at: Address, len: usize) {
        let end = at.offset(len as i64);
        self.unrolled.reach = self.unrolled.reach.filter(|it| it.at > end.at).or(Some(end));
    }

    pub fn reads(&mut self, at: Address, len: usize) {
        let bytes = self.extend(at, len, false);
        for new in self.written.runs(bytes, false) {
            // No finding names the line of an input that is defined.
            let (at, site) = (Address { at: new.start as i64, ..at }, SiteId(0));
            Span { at, len: new.end - new.start, site }.add_to(&mut self.unrolled.inputs, 1);
        }
    }

    pub fn writes(&mut self, at: Address, len: usize, site: SiteId) {
        let bytes = self.extend(at, len, true);
        self.written.fill(bytes, true);
        // A block changes its owner only if one write covers it, so parts of blocks stay apart.
        Span { at, len: len as u64, site }.add_to(&mut self.unrolled.outputs, BLOCK_BYTES);
    }

    pub fn strides(&mut self, at: Address, stride: u64) {
        let strides = &mut self.unrolled.block_strides;
        if !strides.iter().any(|(known, by)| (known.region, *by) == (at.region, stride)) {
            strides.push((at, stride));
        }
    }

    /// Extends a buffer's extent to an access, and returns the bytes of that.
    fn extend(&mut self, at: Address, len: usize, writes: bool) -> Range<u64> {
        let (bytes, region) = (at.at as u64..at.at as u64 + len as u64, at.region);
        let blocks = bytes.start / BLOCK_BYTES..bytes.end.div_ceil(BLOCK_BYTES);
        self.written.grow(bytes.end, false);
        let is_changed = writes || self.written.any(bytes.clone());
        match self.extents.iter_mut().find(|(known, ..)| *known == region) {
            Some((_, all, any_changed)) => {
                *all = all.start.min(blocks.start)..all.end.max(blocks.end);
                *any_changed |= is_changed;
            }
            None => self.extents.push((region, blocks, is_changed)),
        }
        bytes
    }

    /// `None` if two buffers use the same bytes once the call has changed them, as the order then matters. A result may
    /// take the place of its operand.
    pub fn finish(
        self,
        accesses: Vec<(Access, SiteId)>,
        timed: Timed,
        operations: u64,
    ) -> Option<Unrolled> {
        let mut pairs = self.extents.iter().flat_map(|a| self.extents.iter().map(move |b| (a, b)));
        let overwrites = pairs.any(|((one, a, is_changed), (other, b, is_also))| {
            *is_changed && *is_also && one != other && a.start < b.end && b.start < a.end
        });
        (!overwrites).then_some(Unrolled { accesses, timed, operations, ..self.unrolled })
    }
}

impl Unrolled {
    /// Whether a call that starts now would read only defined bytes.
    pub fn applies(&self, port: &mut Port<'_, '_>) -> bool {
        // The walk would reach as far, whatever its data.
        self.reach.is_none_or(|end| port.memories.reserve(end.offset(-1), 1))
            && self.inputs.iter().all(|span| port.is_defined(span.at, span.len))
    }
}

impl Executor<'_, '_, '_> {
    /// Carries out a call to which `unrolled` applies.
    pub(super) fn repeat(&mut self, code: &Code, unrolled: &Unrolled) -> Result<(), Halt> {
        if self.port.values {
            (self.tracks, self.gathers) = (false, false);
            dispatch(
                #[inline(always)]
                || self.run_steps(code, unrolled),
            )?;
        }
        let port = &mut *self.port;
        unrolled.block_strides.iter().for_each(|&(at, stride)| port.note_block_stride(at, stride));
        unrolled.outputs.iter().for_each(|span| port.define(span.at, span.len, span.site));
        unrolled.accesses.iter().for_each(|(access, site)| port.check(access, 1, *site));
        Ok(())
    }

    #[inline(always)]
    fn run_steps(&mut self, code: &Code, unrolled: &Unrolled) -> Result<(), Halt> {
        for step in &unrolled.steps {
            match *step {
                Step::Load { register, at } => {
                    let loaded = Vector::read(self.port.memories.read(at));
                    loaded.write(&mut self.registers.vectors[register as usize].0);
                }
                Step::Store { register, at } => {
                    self.registers.vectors[register as usize].write(self.port.memories.write(at))
                }
                Step::Other { effect, results, mask, args } => {
                    let Effect::Simd(code) = &code.effects[effect as usize] else { continue };
                    self.execute(&Operation {
                        code,
                        results: results.map(|register| register as usize),
                        args,
                        mask: mask.map(|register| register as usize),
                        origin: Origin { effect: effect as usize, site: self.port.site },
                    })?;
                }
            }
        }
        Ok(())
    }
}

/// What is known of the calls that take one course.
pub(super) enum Known {
    /// One has been walked.
    Once,
    Unrolled(Box<Unrolled>),
    /// The second met undefined data or a fault, or was too long.
    Walked,
}

/// The courses that one function's calls have taken.
pub(super) struct Calls {
    course: Option<Course>,
    key: Vec<u64>,
    known: HashMap<Vec<u64>, Known>,
    kept_steps: usize,
}

impl Calls {
    pub fn new(function: &Function) -> Calls {
        Calls {
            course: Course::of(function),
            key: vec![],
            known: HashMap::default(),
            kept_steps: 0,
        }
    }

    /// What is known of a call on `pipe` that is about to start.
    pub fn find(&mut self, pipe: usize, frame: &mut Frame) -> Option<&Known> {
        // The pipe says whose UB the addresses are in.
        self.key.splice(.., [pipe as u64]);
        if !(frame.taints.is_empty() && self.course.as_ref()?.identify(frame, &mut self.key)) {
            return None;
        }
        if self.known.contains_key(&self.key) {
            return self.known.get(&self.key);
        }
        if self.known.len() < MAX_COURSES && self.kept_steps < MAX_KEPT_STEPS {
            self.known.insert(self.key.clone(), Known::Once);
        }
        None
    }

    /// Keeps what the walk of the call last found has shown.
    pub fn keep(&mut self, unrolled: Option<Unrolled>) {
        let unrolled = unrolled.filter(|_| self.kept_steps < MAX_KEPT_STEPS);
        self.kept_steps += unrolled.as_ref().map_or(0, |it| it.steps.len());
        let known = unrolled.map_or(Known::Walked, |it| Known::Unrolled(Box::new(it)));
        self.known.insert(self.key.clone(), known);
    }
}
