//! The `ave` dialect: the register operations of the 950's vector functions.
//!
//! At this stage a vector's type no longer says where its lanes lie. Each op stands for one
//! instruction on whole registers, and narrow values may sit one to a wide lane.

mod convert;
mod lanes;
mod masks;
mod memory;
mod wide;

use std::collections::BTreeMap;

pub(super) use convert::DEFAULT_CONTROL;
use tiletime_isa::simd::{Arrange, LanePattern, Load, MaskOp, SimdArg, SimdOp};
use tiletime_isa::{Action, DType, Expr, Place, Stmt, VarId};

use super::Result;
use super::lowerer::Lowerer;
use super::value::Value;
use crate::mlir::{Op, ValueId};

/// CANN's compiler expands these operations, and its output is not public.
const WIDE_LANES: &str = "arithmetic on 64-bit lanes costs one operation for each register";
const PRECISE_DIVISION: &str = "a correctly rounded division costs as much as a plain one";

/// The vector function being lowered.
#[derive(Default)]
pub(super) struct Function {
    /// The statements that make its fixed masks, which the back end hoists out of all loops.
    prologue: Vec<Stmt>,
    /// Those masks, each with its pattern and lane type.
    patterns: Vec<(LanePattern, DType, Place)>,
    /// How many lanes each mask enables, where those are the lowest ones.
    counts: BTreeMap<VarId, Expr>,
    /// The register with the upper lanes of each 64-bit vector. Without one, both halves are equal.
    upper: BTreeMap<VarId, Place>,
}

impl<'m> Lowerer<'m> {
    pub fn vector_function(&mut self, callee: &'m Op, arguments: Vec<Value>) -> Result<()> {
        if !self.op.results.is_empty() {
            return Err(self.unsupported("a vector function that returns a value"));
        }
        self.function = Some(Function::default());
        let rest = self.nested(|lowerer| lowerer.inline(callee, 0, arguments).map(drop))?;
        let mut body = self.function.take().unwrap_or_default().prologue;
        body.extend(rest);
        // Triton-Ascend compiles with `--cce-vf-auto-sync=global`, so nothing is assumed.
        self.out.push(Action::Vector(crate::auto_sync::function(body).0));
        Ok(())
    }

    pub fn ave(&mut self, name: &str) -> Result<()> {
        if self.function.is_none() {
            return Err(self.unsupported(format!("{} outside a vector function", self.subject())));
        }
        match name {
            "pge" | "plt" | "pltm" => self.make_mask(name),
            _ if name.starts_with("preg.") => self.mask_op(&name["preg.".len()..]),
            "vload" => self.vector_load(),
            "masked_store" | "unaligned.masked.store" => self.vector_store(name),
            "store_with_stride" | "vgather" | "vscatter" => self.indexed_access(name),
            "membar" => self.memory_barrier(),
            "vextf" | "vextsi" | "vextui" | "vtruncf" | "vtrunci" | "vfptosi" | "vfptoui"
            | "vsitofp" | "vuitofp" | "vtrc" => self.convert(name),
            "vector.layout_cast" => self.give(self.value(self.operands::<1>()?[0])?.clone()),
            "vdivfhp" => {
                self.out.assume(PRECISE_DIVISION);
                self.lane_op(name)
            }
            _ => self.lane_op(name),
        }
    }

    pub fn register(&mut self, id: ValueId) -> Result<Place> {
        self.register_of(&self.value(id)?.clone())
    }

    /// The register that holds `value`; a scalar is spread over a new one.
    pub fn register_of(&mut self, value: &Value) -> Result<Place> {
        let spread = match value {
            Value::Register(register) => return Ok(register.clone()),
            Value::Scalar(truth) if truth.dtype == DType::Bool => {
                let count = truth.clone().select(tiletime_isa::simd::REGISTER_BYTES, 0);
                self.emit(SimdOp::Mask(MaskOp::First), DType::U8, vec![count.into()], None)
            }
            Value::Scalar(lane) => self.emit(
                SimdOp::Arrange(Arrange::Dup),
                lane.dtype,
                vec![lane.clone().into()],
                None,
            ),
            _ => Err(self.malformed("needs a vector")),
        };
        Ok(spread?.swap_remove(0))
    }

    fn registers(&mut self, ids: &[ValueId]) -> Result<Vec<SimdArg>> {
        ids.iter().map(|&id| self.register(id).map(SimdArg::from)).collect()
    }

    /// Appends a register operation, and returns its results.
    fn emit(
        &mut self,
        op: SimdOp,
        dtype: DType,
        args: Vec<SimdArg>,
        mask: Option<Place>,
    ) -> Result<Vec<Place>> {
        let signature = op.signature();
        let moves_words = op == SimdOp::Load(Load::Gather) && dtype.bits() == 64;
        if !signature.takes(dtype) && !moves_words {
            return Err(self.unsupported(format!("{} on lanes of {dtype}", self.subject())));
        }
        let mask = mask.filter(|_| signature.masked);
        if dtype.bits() == 64 || matches!(op, SimdOp::Convert(to) if to.to.bits() == 64) {
            self.out.assume(WIDE_LANES);
            return self.emit_wide(op, dtype, &args, mask.as_ref());
        }
        Ok(self.out.simd(op, dtype, args, mask.as_ref()))
    }

    /// Appends a register operation under `mask`, whose results are the current op's.
    fn finish(
        &mut self,
        op: SimdOp,
        dtype: DType,
        args: Vec<SimdArg>,
        mask: Option<ValueId>,
    ) -> Result<()> {
        let mask = mask.map(|mask| self.register(mask)).transpose()?;
        let results = self.emit(op, dtype, args, mask)?;
        self.give_registers(results)
    }

    fn give_registers(&mut self, registers: Vec<Place>) -> Result<()> {
        self.define(&self.op.results, registers.into_iter().map(Value::Register).collect())
    }
}
