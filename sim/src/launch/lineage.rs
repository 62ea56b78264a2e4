//! Where one element of an output came from.

use std::ops::RangeInclusive;

use tiletime_isa::{DType, Site};

/// One element of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Element {
    /// The tensor's position in the program.
    pub tensor: u16,
    /// Its first bit, from the tensor's start.
    pub bit: i64,
    /// Its type.
    pub dtype: DType,
}

/// How an element of an output came to hold its value.
#[derive(Clone, Debug, Default)]
pub struct Lineage {
    /// From the last store back to the loads, and then the reduced ones likewise. There are none if nothing wrote the element.
    pub steps: Vec<Step>,
    /// If nothing wrote it: the store that came nearest, and the nearest byte that it wrote.
    pub nearest: Option<(GlobalAccess, i64)>,
    /// The tensors whose contents can decide an address or a branch.
    pub controlling: Vec<u16>,
}

/// A load or a store of a tensor.
#[derive(Clone, Debug)]
pub struct GlobalAccess {
    /// Its source line.
    pub site: Option<Site>,
    /// The block that made it.
    pub block: u32,
    /// The tensor's position in the program.
    pub tensor: u16,
    /// Its first and last byte, from the tensor's start.
    pub bytes: RangeInclusive<i64>,
}

/// All that one operation of one source line contributed, however often it ran.
#[derive(Clone, Debug)]
pub struct Step {
    /// Its source line.
    pub site: Option<Site>,
    /// The expression there, if the front end knows it.
    pub expression: Option<String>,
    /// The block in which it last ran.
    pub block: u32,
    /// The instruction's name.
    pub operation: &'static str,
    /// What it did.
    pub kind: StepKind,
    /// Whether its values reach the element through a reduction or a matrix product.
    pub is_reduced: bool,
    /// What it made or loaded, the latest first.
    pub values: Vec<Value>,
    /// The numbers that the instruction carried when it last ran.
    pub numbers: Vec<f64>,
    /// Whether each lane was enabled, the last time that any was not.
    pub lanes: Vec<bool>,
    /// For lanes that a load left out, that load.
    pub load: Option<GlobalAccess>,
}

/// What a [`Step`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StepKind {
    /// It wrote a tensor.
    Store(u16),
    /// It read a tensor.
    Load(u16),
    /// It read a tensor for an address, a mask or a branch.
    ControlLoad(u16),
    /// It did arithmetic.
    Compute,
    /// It moved data on chip.
    Move,
    /// It wrote one number to many elements.
    Fill,
    /// A mask switched the lane off, so that it was zeroed or left as it was.
    MaskedOff,
}

/// One value of a [`Step`].
#[derive(Clone, Copy, Debug)]
pub struct Value {
    /// Its type.
    pub dtype: DType,
    /// Its bits.
    pub bits: u64,
    /// False if it comes from memory that nothing had written.
    pub is_defined: bool,
    /// For a load or a store, its first bit in the tensor.
    pub bit: i64,
}
