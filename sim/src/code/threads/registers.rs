//! The registers of all threads, held as one array of lanes for each register.

use tiletime_isa::num::simd::dispatch;
use tiletime_isa::{BinaryOp, CompareOp, DType, eval, num};

use super::floats::Floats;
use super::set::Threads;
use crate::code::{Op, Reg, Trap};
use crate::lanes::specialised;

#[derive(Default)]
pub(crate) struct Lanes {
    registers: Vec<Register>,
    spare: Vec<u64>,
    floats: Floats,
    threads: usize,
}

#[derive(Default)]
struct Register {
    /// The value, while every thread has the same. Most address and loop arithmetic stays so.
    uniform: Option<u64>,
    /// One value for each thread, or for more.
    lanes: Vec<u64>,
    /// How many of them a uniform value has been spread to.
    spread: usize,
}

/// [`specialised`] for the types that threads mostly compute in.
macro_rules! for_type {
    ($dtype:ident => $body:expr) => { specialised!($dtype in DType [F32 I32 I64 U32 U64] => $body) };
}

impl Lanes {
    /// Gives each of `threads` the registers in `initial`.
    pub fn reset(&mut self, initial: &[u64], threads: usize) {
        self.threads = threads;
        self.registers.resize_with(self.registers.len().max(initial.len()), Register::default);
        for (register, &bits) in initial.iter().enumerate() {
            self.set_uniform(register as Reg, bits);
        }
    }

    #[inline]
    pub fn uniform(&self, register: Reg) -> Option<u64> {
        self.registers[register as usize].uniform
    }

    #[inline]
    pub fn get(&self, register: Reg, thread: u16) -> u64 {
        let register = &self.registers[register as usize];
        register.uniform.unwrap_or_else(|| register.lanes[usize::from(thread)])
    }

    /// A register's lanes, to change some of them.
    #[inline]
    pub fn lanes_mut(&mut self, register: Reg) -> &mut [u64] {
        self.spread(register);
        let register = &mut self.registers[register as usize];
        register.uniform = None;
        &mut register.lanes[..self.threads]
    }

    fn set_uniform(&mut self, register: Reg, bits: u64) {
        let register = &mut self.registers[register as usize];
        if register.uniform.replace(bits) != Some(bits) {
            register.spread = 0;
        }
    }

    #[inline]
    fn spread(&mut self, register: Reg) {
        let register = &mut self.registers[register as usize];
        if let Some(bits) = register.uniform
            && register.spread < self.threads
        {
            register.lanes.clear();
            register.lanes.resize(self.threads, bits);
            register.spread = self.threads;
        }
    }

    /// The lanes of some registers.
    #[inline]
    pub fn all<const N: usize>(&mut self, registers: [Reg; N]) -> [&[u64]; N] {
        registers.into_iter().for_each(|register| self.spread(register));
        registers.map(|register| &self.registers[register as usize].lanes[..self.threads])
    }

    /// A register's value in each active thread: in place if they are neighbours, or else in `spare`.
    pub fn active<'a>(
        &'a mut self,
        register: Reg,
        active: &Threads,
        spare: &'a mut Vec<u64>,
    ) -> &'a [u64] {
        let [lanes] = self.all([register]);
        if let [run] = active.runs() {
            return &lanes[run.clone()];
        }
        spare.clear();
        active.runs().iter().for_each(|run| spare.extend_from_slice(&lanes[run.clone()]));
        spare
    }

    /// Gives each active thread the next of `values`, which is left with anything.
    pub fn scatter(&mut self, register: Reg, active: &Threads, values: &mut Vec<u64>) {
        if active.len() == self.threads {
            let register = &mut self.registers[register as usize];
            register.uniform = None;
            return std::mem::swap(&mut register.lanes, values);
        }
        let (lanes, mut rest) = (self.lanes_mut(register), &values[..]);
        for run in active.runs() {
            lanes[run.clone()].copy_from_slice(rest.split_off(..run.len()).unwrap_or_default());
        }
    }

    /// Sets `dst` to `f` of `sources` in the active threads. False if one computation served all.
    #[inline(always)]
    pub fn map<const N: usize>(
        &mut self,
        dst: Reg,
        sources: [Reg; N],
        active: &Threads,
        mut f: impl FnMut([u64; N]) -> u64,
    ) -> bool {
        if self.are_uniform(&sources) {
            let bits = f(sources.map(|source| self.get(source, 0)));
            self.fill(dst, active, bits);
            return false;
        }
        let mut results = std::mem::take(&mut self.spare);
        results.resize(active.len(), 0);
        let (inputs, mut rest) = (self.all(sources), &mut results[..]);
        for run in active.runs() {
            let outputs = rest.split_off_mut(..run.len()).unwrap_or_default();
            let inputs = inputs.map(|lanes| &lanes[run.start..][..outputs.len()]);
            for (at, output) in outputs.iter_mut().enumerate() {
                *output = f(std::array::from_fn(|source| inputs[source][at]));
            }
        }
        self.scatter(dst, active, &mut results);
        self.spare = results;
        true
    }

    #[inline]
    pub fn are_uniform(&self, registers: &[Reg]) -> bool {
        registers.iter().all(|&register| self.uniform(register).is_some())
    }

    fn fill(&mut self, register: Reg, active: &Threads, bits: u64) {
        if active.len() == self.threads {
            return self.set_uniform(register, bits);
        }
        let lanes = self.lanes_mut(register);
        active.runs().iter().for_each(|run| lanes[run.clone()].fill(bits));
    }

    /// Carries out an op that neither jumps nor has an effect. False if no thread had to compute.
    pub fn compute(&mut self, op: Op, active: &Threads) -> Result<bool, Trap> {
        let mut floats = std::mem::take(&mut self.floats);
        let is_done = floats.compute(self, op, active);
        self.floats = floats;
        if is_done {
            return Ok(true);
        }
        dispatch(
            #[inline(always)]
            || self.compute_each(op, active),
        )
    }

    #[inline(always)]
    fn compute_each(&mut self, op: Op, active: &Threads) -> Result<bool, Trap> {
        let mut defined = true;
        let varies = match op {
            Op::Move { dst, a } | Op::Chosen { dst, a, .. } => self.map(dst, [a], active, |[a]| a),
            Op::Unary { op, dtype, dst, a } => {
                for_type!(dtype => self.map(dst, [a], active, |[a]| eval::unary(op, dtype, a)))
            }
            Op::Binary { op, dtype, dst, a, b } => {
                specialised!(op in BinaryOp [Add Sub Mul Max And Or Xor Shl Shr Div Rem] => for_type!(dtype => {
                    self.map(dst, [a, b], active, #[inline(always)] |[a, b]| {
                        let result = eval::binary(op, dtype, a, b);
                        defined &= result.is_some();
                        result.unwrap_or(0)
                    })
                }))
            }
            Op::Compare { op, dtype, dst, a, b } => {
                specialised!(op in CompareOp [Lt Eq] => for_type!(dtype => {
                    self.map(dst, [a, b], active, |[a, b]| eval::compare(op, dtype, a, b).into())
                }))
            }
            Op::Fma { dtype, dst, a, b, c } => {
                self.map(dst, [a, b, c], active, |[a, b, c]| eval::fma(dtype, a, b, c))
            }
            Op::Select { dst, condition, then, otherwise } => self.map(
                dst,
                [condition, then, otherwise],
                active,
                |[c, a, b]| if c != 0 { a } else { b },
            ),
            Op::Cast { from, to, dst, a } if from.is_integer() && to.is_integer() => {
                for_type!(to => self.map(dst, [a], active, |[a]| num::wrap(to, a)))
            }
            Op::Cast { from, to, dst, a } => {
                self.map(dst, [a], active, |[a]| eval::cast(from, to, a))
            }
            Op::Bitcast { to, dst, a } => {
                for_type!(to => self.map(dst, [a], active, |[a]| num::wrap(to, a)))
            }
            Op::GetElement { dst, first, len, index } => {
                self.move_element(first, len, index, active, |element| (dst, element))?
            }
            Op::SetElement { first, len, index, a } => {
                self.move_element(first, len, index, active, |element| (element, a))?
            }
            Op::Jump { .. } | Op::JumpUnless { .. } | Op::LoopNext { .. } | Op::Effect(_) => false,
        };
        if defined { Ok(varies) } else { Err(Trap::DivisionByZero) }
    }

    /// Copies between an array's element and a register, as `route` says: (to, from).
    fn move_element(
        &mut self,
        first: Reg,
        len: u32,
        index: Reg,
        active: &Threads,
        route: impl Fn(Reg) -> (Reg, Reg),
    ) -> Result<bool, Trap> {
        if let Some(index) = self.uniform(index) {
            let (to, from) = route(first + Trap::element(index, len)?);
            self.map(to, [from], active, |[bits]| bits);
            return Ok(false);
        }
        for thread in active.iter() {
            let (to, from) = route(first + Trap::element(self.get(index, thread), len)?);
            self.lanes_mut(to)[usize::from(thread)] = self.get(from, thread);
        }
        Ok(true)
    }
}
