//! Carries taints between a SIMD function's registers and UB.

use crate::code::Code;
use crate::lanes::taint::GARBAGE;
use tiletime_isa::simd::{Load, SimdOp};
use tiletime_isa::{Address, Class, SiteId};

use super::{Executor, Operation};
use crate::checks::uninit::Origin;
use crate::checks::uninit::Why;
use crate::code::Sink;
use crate::code::{Frame, SimdOperand};
use crate::lanes::register::{BYTES, Mask, Vector};
use crate::lanes::taint::Taint;
use crate::lanes::taint::vector as lanes;

impl Executor<'_, '_, '_> {
    /// Gives garbage and taints to the registers that may be read before they are set, and lists what
    /// the function's operations assume.
    pub(super) fn begin(&mut self, code: &Code) {
        for unset in &code.unset {
            let taint = if self.tracks { self.port.unset_taint(unset) } else { 0 };
            for register in unset.registers.clone().map(|register| register as usize) {
                match unset.class {
                    Class::Vector if self.port.values => {
                        self.registers.vectors[register] = Vector([GARBAGE; BYTES])
                    }
                    Class::Mask => self.registers.masks[register] = Mask::ALL,
                    _ => continue,
                }
                self.taints.set(unset.class, register, taint);
            }
        }
        code.assumptions.iter().for_each(|&(message, site)| self.port.assume(message, site));
    }

    /// Follows an operation that is about to be carried out, once some register is tainted.
    #[inline(never)]
    pub(super) fn follow(&mut self, operation: &Operation<'_>, frame: &Frame) {
        match operation.code.op {
            SimdOp::Load(_) | SimdOp::Store(_) => {
                // Their scalars are pointers and strides.
                for arg in &operation.code.args {
                    if let SimdOperand::Scalar(_, register) = *arg {
                        self.port.control(
                            Sink::Address,
                            frame.taints(register),
                            operation.origin.site,
                        );
                    }
                }
            }
            _ => self.taints.follow(self.registers, operation, frame),
        }
    }

    /// Reports the chosen bytes of a register of indices, if any is undefined.
    pub(super) fn check_indices(&mut self, register: u64, bytes: Mask, site: SiteId) {
        if self.taints.any {
            let taints = self.taints.shadow.vectors[register as usize].blend(&Vector::ZERO, bytes);
            self.port.control(Sink::Address, lanes::any(&taints.0).into(), site);
        }
    }

    /// Whether a load of these bytes gets defined data that no store may still be writing.
    #[inline(always)]
    pub(super) fn is_sound(&mut self, at: Address, len: usize) -> bool {
        self.draft.iter_mut().for_each(|draft| draft.reads(at, len));
        self.port.is_defined(at, len as u64) && !self.stores.meet(at, len)
    }

    /// Fills `taints` with those of the bytes that a load reads from `at` on.
    pub(super) fn read_taints(
        &mut self,
        operation: &Operation<'_>,
        at: Address,
        taints: &mut [Taint],
    ) {
        let site = operation.origin.site;
        self.port.read_taints(at, taints, site);
        if self.stores.meet(at, taints.len()) {
            let registers = &operation.results[..operation.code.results.len()];
            self.stores.taint_overtaken(self.port, (at, site), registers, taints);
        }
    }

    /// Follows a contiguous load of `span` bytes, of which the first `in_buffer` are its buffer's.
    #[inline(always)]
    pub(super) fn follow_load(
        &mut self,
        op: Load,
        operation: &Operation<'_>,
        at: Address,
        sizes: (usize, usize),
    ) {
        if sizes.0 < sizes.1 || !self.is_sound(at, sizes.0) {
            self.follow_tainted_load(op, operation, at, sizes);
        } else if self.taints.any {
            self.taints.clear(operation);
        }
    }

    #[inline(never)]
    fn follow_tainted_load(
        &mut self,
        op: Load,
        operation: &Operation<'_>,
        at: Address,
        (in_buffer, span): (usize, usize),
    ) {
        let mut taints = [0; 2 * BYTES];
        self.read_taints(operation, at, &mut taints[..in_buffer]);
        if in_buffer < span {
            let (site, at) = (operation.origin.site, at.offset(in_buffer as i64));
            taints[in_buffer..span].fill(self.port.origins.taint(Origin {
                site,
                at,
                why: Why::PastEnd,
            }));
        }
        self.taints.load(op, operation, &mut taints[..span]);
    }

    /// The taints that a store writes from the vector at `position`, once some register is tainted.
    pub(super) fn stored_taints(&self, operation: &Operation<'_>, position: usize) -> Vector {
        let taints = &self.taints.shadow.vectors[operation.args[position] as usize];
        let undecided =
            |mask| self.taints.undecided(mask, crate::lanes::width(operation.code.dtype));
        operation.mask.map_or(*taints, |mask| lanes::either(taints, &undecided(mask)))
    }

    /// Follows a store of `len` bytes from `register`, whose taints are given unless it has none.
    #[inline(always)]
    pub(super) fn follow_store(
        &mut self,
        (at, site): (Address, SiteId),
        len: usize,
        register: usize,
        taints: Option<&[Taint]>,
    ) {
        match taints {
            Some(taints) => self.port.write_taints(at, &taints[..len], false, site),
            None => self.port.define(at, len as u64, site),
        }
        self.draft.iter_mut().for_each(|draft| draft.writes(at, len, site));
        self.stores.add(self.port, at, len, register, site);
    }
}
