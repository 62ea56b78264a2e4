//! The rules that Huawei's API reference gives for the operands of each instruction.
//!
//! Each instruction has a function with one line for each rule, under the name of its page in CANN's
//! asc-devkit. Figures that differ between chips are in [`OperandLimits`]. A rule that no access inside
//! a memory can break, such as a gap of 2 MiB in UB, is left to the check of bounds. A broken rule does
//! not stop a launch, which goes on as if the chip allowed the operand.

mod cube;
mod limits;
mod moves;
mod scalar;
mod unsettled;
mod vector;

use std::fmt::Arguments;

pub use limits::OperandLimits;
pub use scalar::Update;
use tiletime_isa::instr::Instr;
use tiletime_isa::{Address, Code, DType, Severity};

use crate::Chip;

/// A rule that an instruction breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breach {
    /// `illegal` or `alignment`.
    pub code: Code,
    /// A warning if only the manual forbids it, and the operand fits its field.
    pub severity: Severity,
    /// What is wrong, as a clause.
    pub problem: String,
    /// What to do about it.
    pub help: &'static str,
}

type Checked = Result<(), Box<Breach>>;

const SPLIT: &str = "split it into several instructions";
const PAD: &str = "pad the tile";

impl Chip {
    /// Holds an instruction to Ascend's rules. Those that make errors come before those that warn.
    #[inline]
    pub fn check_operands(&self, instr: &Instr) -> Result<(), Box<Breach>> {
        let Some(limits) = self.cube.as_ref().map(|cube| &cube.limits) else { return Ok(()) };
        match instr {
            Instr::BurstCopy(op) => moves::copy(op, limits),
            Instr::Fill(op) => moves::fill(op, limits),
            Instr::Nd2Nz(op) => moves::nd2nz(op, limits),
            Instr::LoadTile(op) => moves::load_tile(op, limits),
            Instr::LoadScales(op) => moves::load_scales(op, limits),
            Instr::Mmad(op) => cube::mmad(op, limits),
            Instr::Fixpipe(op) => cube::fixpipe(op, limits),
            Instr::VectorScalar(op) => vector::with_scalar(op),
            Instr::VectorConvert(op) => vector::convert(op),
            Instr::VectorReduce(op) => vector::reduce(op),
            Instr::VectorSpread(op) => vector::spread(op),
            Instr::VectorMerge(op) => vector::merge(op, limits),
            Instr::Barrier(op) => scalar::barrier(op),
            Instr::SetCross(op) => scalar::set_cross(op),
            _ => Ok(()),
        }
    }

    /// Holds an atomic of a scalar unit or a thread to Ascend's rules.
    #[inline]
    pub fn check_update(&self, update: Update) -> Result<(), Box<Breach>> {
        self.cube.as_ref().map_or(Ok(()), |cube| scalar::update(update, &cube.limits))
    }
}

#[inline(always)]
fn require(holds: bool, problem: Arguments<'_>, help: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(breach(Code::Illegal, problem, help)) }
}

#[cold]
fn breach(code: Code, problem: Arguments<'_>, help: &'static str) -> Box<Breach> {
    Box::new(Breach { code, severity: Severity::Error, problem: problem.to_string(), help })
}

/// Makes a warning of a rule.
#[inline(always)]
fn advised(checked: Checked) -> Checked {
    checked.map_err(|breach| Box::new(Breach { severity: Severity::Warning, ..*breach }))
}

#[inline(always)]
fn at_most(name: &str, value: impl Into<u64>, limit: impl Into<u64>) -> Checked {
    let (value, limit) = (value.into(), limit.into());
    require(value <= limit, format_args!("`{name}` is {value}, and may be {limit} at most"), SPLIT)
}

#[inline(always)]
fn multiple(name: &str, value: impl Into<u64>, unit: u64, purpose: &str) -> Checked {
    let value = value.into();
    let problem = format_args!("`{name}` is {value}, and must be a multiple of {unit} {purpose}");
    require(value.is_multiple_of(unit), problem, PAD)
}

#[inline(always)]
fn aligned(name: &str, address: Address, unit: u64) -> Checked {
    match address.at as u64 % unit {
        0 => Ok(()),
        past => Err(breach(
            Code::Alignment,
            format_args!("`{name}` lies {past} bytes past a {unit}-byte boundary"),
            "move the data, or pad what comes before it",
        )),
    }
}

/// `count` lines of `bytes` that are written `stride` apart: "the destination must not overlap".
#[inline(always)]
fn disjoint(lines: &str, count: u64, bytes: u64, stride: u64) -> Checked {
    require(
        count < 2 || stride >= bytes,
        format_args!(
            "the {lines} written overlap: they have {bytes} bytes, and lie {stride} apart"
        ),
        "the chip writes them in no fixed order, so give each its own bytes",
    )
}

/// `SetAtomicAdd`, `SetAtomicMax` and `SetAtomicMin`.
fn atomic(dtype: DType, dst: Address) -> Checked {
    use DType::*;
    let is_global = dst.space == tiletime_isa::Space::Gm;
    let problem = format_args!("only stores to global memory can be atomic, not to {}", dst.space);
    require(is_global, problem, "combine the data on chip first")?;
    require(
        matches!(dtype, I8 | I16 | I32 | F16 | Bf16 | F32),
        format_args!("a store of {dtype} cannot be atomic"),
        "use i8, i16, i32, f16, bf16 or f32",
    )?;
    aligned("dst", dst, dtype.bytes_for(1))
}
