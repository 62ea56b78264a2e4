//! Loops that never end.
//!
//! Execution is deterministic, so code that comes back to a state will do so for ever. The state is
//! the position, the registers that can reach a branch and, if a load can, all of memory. Samples of
//! it are compared as in Brent's search for cycles.
//!
//! A loop whose state never repeats is stopped at [`limits::LOOP_TURNS`]. Where no load controls it,
//! its branches are run ahead alone, to learn that without the cost of its instructions.

use std::hash::{DefaultHasher, Hash, Hasher};

use tiletime_isa::{Code as Fault, Finding, SiteId, limits};

use crate::checks::Cause;
use crate::checks::{Halt, Port};
use crate::code::{Code, ControlSlice, Effect, Frame, Reg, Stop};
use crate::plan::Plan;

/// The loop turns of a vector function from one sample to the next.
pub(crate) const FUNCTION_TURNS: u64 = 1 << 14;

/// Why a loop ends the launch.
#[derive(Clone, Copy)]
pub(crate) enum Endless {
    /// Its registers repeat.
    Repeats,
    /// Its registers repeat, and the memory that it reads stays as it is.
    Spins,
    /// It has passed [`limits::LOOP_TURNS`], or is sure to.
    TooLong,
}

impl Endless {
    /// A finding's message and help.
    fn explain(self, plan: &Plan) -> (String, String) {
        const SPINS: &str = "this loop waits for a change in memory that never comes";
        let (slots, blocks) = (plan.slots(), plan.blocks);
        match self {
            Endless::Repeats => (
                "this loop never ends: what decides its course repeats".into(),
                "make each turn change what the loop's condition reads".into(),
            ),
            Endless::Spins if blocks as usize > slots => (
                SPINS.into(),
                format!(
                    "only {slots} of the {blocks} blocks fit the chip at once, so none can wait \
                     for a later one"
                ),
            ),
            Endless::Spins => (
                SPINS.into(),
                "every other core has ended or waits too: one must write what this loop reads"
                    .into(),
            ),
            Endless::TooLong => (
                format!("this loop does not end within {} turns", limits::LOOP_TURNS),
                "check its bounds and its step; if they are right, spread the work over more blocks"
                    .into(),
            ),
        }
    }
}

/// The samples so far.
#[derive(Default)]
pub(crate) struct Search {
    pub samples: u64,
    /// The digest that later ones are compared with.
    kept: Option<u64>,
    matches: u64,
    memory: Option<u64>,
}

/// What one sample shows.
#[derive(PartialEq, Eq)]
pub(crate) enum Sample {
    Repeated,
    /// Later samples are compared with this one.
    Kept,
    New,
}

impl Search {
    /// Takes a digest of positions and registers. One of `memory` is slow, and is seldom asked for.
    pub fn sample(&mut self, control: u64, memory: Option<impl FnOnce() -> u64>) -> Sample {
        self.samples += 1;
        if self.kept == Some(control) {
            self.matches += 1;
            let repeated = memory.is_none_or(|digest| {
                self.matches.is_power_of_two() && {
                    let digest = digest();
                    self.memory.replace(digest) == Some(digest)
                }
            });
            return if repeated { Sample::Repeated } else { Sample::New };
        }
        if !self.samples.is_power_of_two() {
            return Sample::New;
        }
        *self = Search { samples: self.samples, kept: Some(control), ..Search::default() };
        Sample::Kept
    }
}

/// Watches one run of a vector function.
#[derive(Default)]
pub(crate) struct FunctionWatch {
    search: Search,
    /// `None` inside where the state is more than scalar registers and memory.
    slice: Option<Option<ControlSlice>>,
    /// The last op of the outermost loop that has turned since the sample that is kept.
    turned: usize,
}

/// A vector function in a loop.
pub(crate) struct Moment<Position, Get> {
    pub pc: usize,
    /// Where its threads are.
    pub position: Position,
    /// Reads a register of a thread.
    pub get: Get,
    /// A thread that is at `pc`.
    pub thread: u16,
    pub threads: u16,
    /// Whether threads elsewhere in it could run, and only wait for their turn.
    pub holds_others_up: bool,
    pub turns: u64,
    /// The last op of the outermost loop that has turned since the moment before.
    pub turned: usize,
}

impl FunctionWatch {
    /// Ends the launch if the function cannot end, or if the launch is cancelled.
    #[cold]
    pub fn sample(
        &mut self,
        code: &Code,
        port: &mut Port<'_, '_>,
        moment: Moment<impl Hash, impl Fn(Reg, u16) -> u64>,
    ) -> Result<(), Halt> {
        let Moment { pc, position, get, thread, threads, holds_others_up, turns, turned } = moment;
        if port.plan.options.is_cancelled() {
            return Err(Halt);
        }
        self.turned = self.turned.max(turned);
        let last = overlong(code, pc, |register| get(register, thread));
        if let Some(last) = last.or((turns > limits::LOOP_TURNS).then_some(self.turned)) {
            return Err(port.endless_loop(Endless::TooLong, code.sites[last]));
        }
        let slice = self.slice.get_or_insert_with(|| {
            let own = code.control_slice(0..code.ops.len(), false);
            let has_vectors = code.effects.iter().any(|effect| matches!(effect, Effect::Simd(_)));
            match own.by_memory {
                false => Some(own),
                true => (!has_vectors).then(|| code.control_slice(0..code.ops.len(), true)),
            }
        });
        let Some(ControlSlice { registers, by_memory, .. }) = slice else { return Ok(()) };
        let mut control = DefaultHasher::new();
        position.hash(&mut control);
        for &register in registers.iter() {
            (0..threads).for_each(|thread| control.write_u64(get(register, thread)));
        }
        let memory = by_memory
            .then_some(|| port.memories.digest(|tensor| port.plan.flow.is_written(tensor)));
        match self.search.sample(control.finish(), memory) {
            Sample::Repeated if *by_memory => {
                let what = "a loop in a vector function that waits for a write by another";
                let waits_for_others =
                    holds_others_up || port.plan.blocks > 1 || port.plan.cores.len() > 1;
                return Err(match waits_for_others {
                    true => port.unsupported(what, code.sites[self.turned]),
                    false => port.endless_loop(Endless::Spins, code.sites[self.turned]),
                });
            }
            Sample::Repeated => {
                return Err(port.endless_loop(Endless::Repeats, code.sites[self.turned]));
            }
            Sample::Kept => self.turned = 0,
            Sample::New => {}
        }
        Ok(())
    }
}

/// The last op of a counted loop around `pc` that has more turns left than a core may take.
pub(crate) fn overlong(code: &Code, pc: usize, get: impl Fn(Reg) -> u64) -> Option<usize> {
    let mut loops = code.loops_around(pc);
    loops.find(|body| code.outlasts(body.clone(), limits::LOOP_TURNS, &get)).map(|it| it.end - 1)
}

/// Runs only what controls a loop, from `frame` on. If that repeats, or has not ended after `turns`, says so and
/// gives the last op of the outermost loop that still turns.
pub(crate) fn run_ahead(
    code: &Code,
    slice: &ControlSlice,
    frame: &Frame,
    turns: u64,
    is_cancelled: impl Fn() -> bool,
) -> Option<(Endless, usize)> {
    const STRETCHES: u64 = 256;
    /// One in so many turns are first taken singly, in case their state repeats.
    const SINGLY: u64 = 1 << 16;
    let skeleton = code.skeleton(&slice.ops);
    let pc = slice.ops.partition_point(|&at| at < frame.pc);
    let mut ahead = Frame { registers: frame.registers.clone(), pc, ..Frame::default() };
    let run = |ahead: &mut Frame, mut fuel: u64| loop {
        match ahead.run(&skeleton, &mut fuel) {
            Stop::OutOfFuel if !is_cancelled() => return Some(()),
            // The only effects that control without memory are assertions.
            Stop::Effect(effect)
                if matches!(code.effects[effect], Effect::Assert { condition, .. }
                    if ahead.get(condition) != 0) => {}
            _ => return None,
        }
    };
    let mut search = Search::default();
    for _ in 0..turns / SINGLY {
        run(&mut ahead, 1)?;
        let mut control = DefaultHasher::new();
        (ahead.pc, &ahead.registers).hash(&mut control);
        match search.sample(control.finish(), None::<fn() -> u64>) {
            Sample::Repeated => return Some((Endless::Repeats, slice.ops[ahead.turned?])),
            Sample::Kept => ahead.turned = None,
            Sample::New => {}
        }
    }
    for stretch in 0..STRETCHES {
        if stretch == STRETCHES / 2 {
            ahead.turned = None;
        }
        run(&mut ahead, turns / STRETCHES)?;
    }
    Some((Endless::TooLong, slice.ops[ahead.turned?]))
}

impl Port<'_, '_> {
    /// Ends the launch at a loop.
    pub fn endless_loop(&mut self, why: Endless, site: SiteId) -> Halt {
        let (block, pipe) = (self.actor.block, self.actor.pipe);
        self.report(Cause::new(Fault::Deadlock, site), |plan| {
            let (message, help) = why.explain(plan);
            let place = format!("in block {block}, on {}", plan.pipes[pipe]);
            Finding::error(Fault::Deadlock, message).at(plan.program.site(site), place).help(help)
        });
        Halt
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line that running ahead for 4096 turns blames, from the first turn of the outer loop.
    fn blamed(body: &str) -> Option<u32> {
        let text = format!("tile 1\nvector {{\nlet i = 1; let j = 0; let sum = 0\n{body}\n}}");
        let program = tiletime_isa::text::parse(&text, "k.tile").unwrap();
        let (code, mut frame) = (&crate::code::compile(&program)[0], Frame::default());
        frame.restart(code);
        while frame.run(code, &mut 1) != Stop::OutOfFuel {}
        let slice = code.control_slice(code.loops_around(frame.pc).last().unwrap(), false);
        let (_, last) = run_ahead(code, &slice, &frame, 4096, || false)?;
        Some(program.site(code.sites[last]).unwrap().line)
    }

    #[test]
    fn running_ahead_finds_the_loop_that_outlasts_it() {
        assert_eq!(blamed("while i != 0 { i += 2; sum += i; barrier_all }"), Some(4));
        assert_eq!(blamed("while i < 4200 { barrier_all; i += 1 }"), Some(4));
        assert_eq!(blamed("while i < 4000 { barrier_all; i += 1 }"), None);
        assert_eq!(blamed("while i > 0 { i += 1; if i == 99 { break }; barrier_all }"), None);
        assert_eq!(blamed("while i > 0 { i += 1; assert i < 99 }"), None);
        assert_eq!(blamed("for a in 0..99 {\nfor b in 0..99 { barrier_all }\n}"), Some(4));
        assert_eq!(blamed("for a in 0..9 {\nwhile a == 5 { j += 1; barrier_all }\n}"), Some(5));
    }
}
