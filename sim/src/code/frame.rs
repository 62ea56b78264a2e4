//! Runs flat code up to its next effect.

use tiletime_isa::recording::ScalarWork;
use tiletime_isa::{eval, num};

use super::taint::{self, Flow, Sink};
use super::{Code, Op, Reg, Slot, next_count};

/// The state of one scalar unit or SIMD function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Frame {
    pub registers: Vec<u64>,
    /// The taints of undefined data in each register; empty until there are any.
    pub taints: Vec<u64>,
    /// Whether the variables that start undefined have yet to get their taints.
    pub has_unset: bool,
    /// The position of the next op.
    pub pc: usize,
    /// The arithmetic operations and branches run so far.
    pub work: ScalarWork,
    /// The last op of the outermost loop that has turned since this was cleared.
    pub turned: Option<usize>,
}

/// Why [`Frame::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// The op before `pc` is this effect, for the caller to carry out.
    Effect(usize),
    End,
    /// It may be run again with more fuel.
    OutOfFuel,
    /// The op before `pc` has no result.
    Trap(Trap),
    /// Undefined data with these taints controls the op at `pc`. Running again goes on with it.
    Undefined(Sink, u64),
}

/// An operation that has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trap {
    DivisionByZero,
    Index { index: i64, len: u32 },
}

impl Trap {
    /// `index`, if an array of `len` elements has it.
    #[inline]
    pub fn element(index: u64, len: u32) -> Result<u32, Trap> {
        if index < len.into() {
            Ok(index as u32)
        } else {
            Err(Trap::Index { index: index as i64, len })
        }
    }
}

impl Frame {
    /// Goes back to the start of `code`.
    pub fn restart(&mut self, code: &Code) {
        self.registers.clone_from(&code.registers);
        self.taints.clear();
        self.has_unset = !code.unset.is_empty();
        (self.pc, self.work, self.turned) = Default::default();
    }

    #[inline]
    pub fn get(&self, register: Reg) -> u64 {
        self.registers[register as usize]
    }

    #[inline]
    pub fn set(&mut self, register: Reg, bits: u64) {
        self.registers[register as usize] = bits;
    }

    #[inline]
    pub fn taints(&self, register: Reg) -> u64 {
        self.taints.get(register as usize).copied().unwrap_or(0)
    }

    #[inline]
    pub fn set_taints(&mut self, register: Reg, taints: u64) {
        if taints != self.taints(register) {
            self.taints.resize(self.registers.len(), 0);
            self.taints[register as usize] = taints;
        }
    }

    /// The number of a vector or mask register.
    #[inline]
    pub fn slot(&self, slot: Slot) -> Result<usize, Trap> {
        let element =
            slot.index.map_or(Ok(0), |(index, len)| Trap::element(self.get(index), len))?;
        Ok((slot.first + element) as usize)
    }

    /// Runs to the next effect. Each turn of a loop uses up one unit of `fuel`.
    #[inline(always)]
    pub fn run(&mut self, code: &Code, fuel: &mut u64) -> Stop {
        if self.taints.is_empty() {
            self.run_ops::<false>(code, fuel, |_, _| {})
        } else {
            self.run_tainted(code, fuel)
        }
    }

    #[inline(never)]
    fn run_tainted(&mut self, code: &Code, fuel: &mut u64) -> Stop {
        self.run_watched(code, fuel, |_, _| {})
    }

    /// The same. `watch` is called before each op with its position, and after it with `None`.
    pub fn run_watched(
        &mut self,
        code: &Code,
        fuel: &mut u64,
        watch: impl FnMut(&Frame, Option<usize>),
    ) -> Stop {
        self.run_ops::<true>(code, fuel, watch)
    }

    #[inline(always)]
    fn run_ops<const TAINTED: bool>(
        &mut self,
        code: &Code,
        fuel: &mut u64,
        mut watch: impl FnMut(&Frame, Option<usize>),
    ) -> Stop {
        while let Some(&op) = code.ops.get(self.pc) {
            if TAINTED {
                match taint::flow(
                    &code.ops,
                    self.pc,
                    |from| self.get(from),
                    |from| self.taints(from),
                ) {
                    Flow::Nothing => {}
                    Flow::Into(dst, taints) => self.set_taints(dst, taints),
                    Flow::Controls(sink, by) => {
                        return Stop::Undefined(
                            sink,
                            std::mem::take(&mut self.taints[by as usize]),
                        );
                    }
                }
            }
            self.pc += 1;
            if let Op::Effect(effect) = op {
                return Stop::Effect(effect as usize);
            }
            self.work.operations += 1;
            if code.divides(op) {
                self.work.divisions += 1;
            }
            watch(self, Some(self.pc - 1));
            let by = match self.step(op) {
                Ok(by) => by,
                Err(trap) => return Stop::Trap(trap),
            };
            watch(self, None);
            let next = self.pc;
            self.pc = next.wrapping_add_signed(by as isize);
            if by < 0 {
                self.work.turns += 1;
                self.turned = self.turned.max(Some(next - 1));
                *fuel = fuel.saturating_sub(1);
                if *fuel == 0 {
                    return Stop::OutOfFuel;
                }
            }
        }
        Stop::End
    }

    /// Carries out `op`, and returns how far it jumps.
    #[inline(always)]
    pub fn step(&mut self, op: Op) -> Result<i32, Trap> {
        let (dst, bits) = match op {
            Op::Move { dst, a } | Op::Chosen { dst, a, .. } => (dst, self.get(a)),
            Op::Unary { op, dtype, dst, a } => (dst, eval::unary(op, dtype, self.get(a))),
            Op::Binary { op, dtype, dst, a, b } => (
                dst,
                eval::binary(op, dtype, self.get(a), self.get(b)).ok_or(Trap::DivisionByZero)?,
            ),
            Op::Compare { op, dtype, dst, a, b } => {
                (dst, eval::compare(op, dtype, self.get(a), self.get(b)).into())
            }
            Op::Fma { dtype, dst, a, b, c } => {
                (dst, eval::fma(dtype, self.get(a), self.get(b), self.get(c)))
            }
            Op::Select { dst, condition, then, otherwise } => {
                (dst, self.get(if self.get(condition) != 0 { then } else { otherwise }))
            }
            Op::Cast { from, to, dst, a } => (dst, eval::cast(from, to, self.get(a))),
            Op::Bitcast { to, dst, a } => (dst, num::wrap(to, self.get(a))),
            Op::GetElement { dst, first, len, index } => {
                (dst, self.get(first + Trap::element(self.get(index), len)?))
            }
            Op::SetElement { first, len, index, a } => {
                (first + Trap::element(self.get(index), len)?, self.get(a))
            }
            Op::Jump { by } => return Ok(by),
            Op::JumpUnless { condition, by } => {
                return Ok(if self.get(condition) == 0 { by } else { 0 });
            }
            Op::LoopNext { counter, step, end, by } => {
                let next = next_count(self.get(counter), self.get(step), self.get(end));
                return Ok(next.map_or(0, |next| {
                    self.set(counter, next);
                    by
                }));
            }
            Op::Effect(_) => return Ok(0),
        };
        self.set(dst, bits);
        Ok(0)
    }
}
