//! The instructions whose result in a lane depends on that lane alone.

use tiletime_isa::instr::{
    Stream, VectorBinary, VectorBinaryOp, VectorCompare, VectorConvert, VectorDup, VectorScalar,
    VectorScalarOp, VectorSelect, VectorUnary, VectorUnaryOp,
};
use tiletime_isa::num::{self, Overflow};
use tiletime_isa::simd::{Conversion, LaneBinary, LaneUnary};
use tiletime_isa::{CompareOp, DType, Rounding};

use super::{Ub, estimate};
use crate::lanes::convert::convert_packed;
use crate::lanes::float::Subnormals::Kept;
use crate::lanes::register::{Mask, Vector};
use crate::lanes::{self, float, specialised};

#[inline(always)]
pub fn unary(op: &VectorUnary, ub: &mut Ub<'_>, streams: &[Stream]) {
    use VectorUnaryOp::*;
    let function = match op.op {
        Abs => Some(LaneUnary::Abs),
        Relu => Some(LaneUnary::Relu),
        Not => Some(LaneUnary::Not),
        Exp => Some(LaneUnary::Exp),
        Ln => Some(LaneUnary::Ln),
        Sqrt => Some(LaneUnary::Sqrt),
        Rsqrt | Rec | Copy => None,
    };
    for repeat in ub.repeats() {
        let mut result = ub.load(&streams[1], repeat);
        if let Some(function) = function {
            result = lanes::unary_with(Kept, function, op.dtype, &result);
        }
        if matches!(op.op, Rsqrt | Rec) {
            let function =
                if op.op == Rec { estimate::reciprocal } else { estimate::reciprocal_root };
            result = estimated(function, op.dtype, result);
        }
        ub.store(&streams[0], repeat, &result);
    }
}

#[inline(never)]
fn estimated(function: fn(f64) -> f64, dtype: DType, mut values: Vector) -> Vector {
    for lane in 0..values.0.len() / lanes::width(dtype) {
        let value = num::decode(dtype, num::load(dtype, &values.0, lane));
        num::store(dtype, &mut values.0, lane, lanes::constant(dtype, function(value)));
    }
    values
}

/// `a * b + c`. In the manual's tables the product overflows before it is added, so it is not fused.
#[inline(always)]
fn multiply_add(dtype: DType, [a, b, c]: [&Vector; 3]) -> Vector {
    lanes::binary(LaneBinary::Add, dtype, &lanes::binary(LaneBinary::Mul, dtype, a, b), c)
}

/// The function of two lanes behind any operation but a multiply-add.
#[inline(always)]
pub fn binary_function(op: VectorBinaryOp) -> Option<LaneBinary> {
    use VectorBinaryOp::*;
    match op {
        Add | AddRelu => Some(LaneBinary::Add),
        Sub | SubRelu => Some(LaneBinary::Sub),
        Mul => Some(LaneBinary::Mul),
        Div => Some(LaneBinary::Div),
        Max => Some(LaneBinary::Max),
        Min => Some(LaneBinary::Min),
        And => Some(LaneBinary::And),
        Or => Some(LaneBinary::Or),
        Mla | Madd | MaddRelu => None,
    }
}

#[inline(always)]
pub fn binary(op: &VectorBinary, ub: &mut Ub<'_>, streams: &[Stream]) {
    use VectorBinaryOp::*;
    let function = binary_function(op.op);
    let rest = match function {
        Some(function)
            if op.dtype == DType::F32 && matches!(op.op, Add | Sub | Mul | Div | Max | Min) =>
        {
            specialised!(function in LaneBinary [Add Sub Mul Max] => ub.map_whole(
                streams,
                #[inline(always)]
                |[a, b]| float::binary(function, DType::F32, a, b, Kept),
            ))
        }
        _ => ub.repeats(),
    };
    for repeat in rest {
        let (a, b) = (ub.load(&streams[1], repeat), ub.load(&streams[2], repeat));
        let mut result = match function {
            Some(function) => lanes::binary_with(Kept, function, op.dtype, &a, &b),
            None => {
                let old = ub.load(&streams[0], repeat);
                multiply_add(op.dtype, if op.op == Mla { [&a, &b, &old] } else { [&a, &old, &b] })
            }
        };
        if matches!(op.op, AddRelu | SubRelu | MaddRelu) {
            result = lanes::unary(LaneUnary::Relu, op.dtype, &result);
        }
        ub.store(&streams[0], repeat, &result);
    }
}

/// The function of two lanes behind any operation but a multiply-add.
#[inline(always)]
pub fn scalar_function(op: VectorScalarOp) -> Option<LaneBinary> {
    use VectorScalarOp::*;
    match op {
        Add => Some(LaneBinary::Add),
        Mul => Some(LaneBinary::Mul),
        Max => Some(LaneBinary::Max),
        Min => Some(LaneBinary::Min),
        Shl => Some(LaneBinary::Shl),
        Shr => Some(LaneBinary::Shr),
        LeakyRelu => Some(LaneBinary::Prelu),
        Axpy => None,
    }
}

#[inline(always)]
pub fn scalar(op: &VectorScalar, ub: &mut Ub<'_>, streams: &[Stream]) {
    let function = scalar_function(op.op);
    let (to, rounding, overflow) = (op.written_type(), Rounding::NearestEven, Overflow::Ieee);
    let mut value = num::wrap(op.dtype, op.value.0);
    if op.widen {
        value = num::convert(op.dtype, to, value, rounding, overflow);
    }
    let value = Vector::splat(value, lanes::width(to));
    let rest = match function {
        Some(function @ (LaneBinary::Add | LaneBinary::Mul)) if op.dtype == DType::F32 => {
            specialised!(function in LaneBinary [Add Mul] => ub.map_whole(
                streams,
                #[inline(always)]
                |[a]| lanes::binary(function, DType::F32, a, &value),
            ))
        }
        _ => ub.repeats(),
    };
    for repeat in rest {
        let mut a = ub.load(&streams[1], repeat);
        if op.widen {
            let conversion = Conversion { to, rounding, overflow, part: 0 };
            a = convert_packed(conversion, op.dtype, &a, ub.walk.lanes as usize);
        }
        let result = match function {
            Some(function) => lanes::binary(function, to, &a, &value),
            None => multiply_add(to, [&a, &value, &ub.load(&streams[0], repeat)]),
        };
        ub.store(&streams[0], repeat, &result);
    }
}

pub fn dup(op: &VectorDup, ub: &mut Ub<'_>, streams: &[Stream]) {
    let value = Vector::splat(op.value.0, lanes::width(op.dtype));
    ub.repeats().for_each(|repeat| ub.store(&streams[0], repeat, &value));
}

pub fn convert(op: &VectorConvert, ub: &mut Ub<'_>, streams: &[Stream]) {
    let (from, to, rounding) = (op.src_type, op.dst_type, op.rounding);
    let overflow = if to.is_float() || op.wrap { Overflow::Ieee } else { Overflow::Saturate };
    let conversion = Conversion { to, rounding, overflow, part: 0 };
    for repeat in ub.repeats() {
        let source = ub.load(&streams[1], repeat);
        let result = if from == to && from.bits() >= 16 {
            // The manual's table of `Cast` has -0 become +0, as adding +0 makes it.
            let source = lanes::binary(LaneBinary::Add, from, &source, &Vector::ZERO);
            float::round(rounding, from, &source)
        } else {
            convert_packed(conversion, from, &source, ub.walk.lanes as usize)
        };
        ub.store(&streams[0], repeat, &result);
    }
}

pub fn compare(op: &VectorCompare, ub: &mut Ub<'_>, streams: &[Stream]) {
    let width = lanes::width(op.dtype);
    let value = Vector::splat(op.value.0, width);
    for repeat in ub.repeats() {
        let b = streams.get(2).map_or(value, |b| ub.load(b, repeat));
        let a = ub.load(&streams[1], repeat);
        let compare = |relation| lanes::compare(relation, op.dtype, &a, &b);
        let holds = match op.relation {
            // The manual's table of `Compare`: no relation holds of a NaN, not even this one.
            CompareOp::Ne => compare(CompareOp::Lt) | compare(CompareOp::Gt),
            relation => compare(relation),
        };
        let bits = holds.to_lane_bits(width) & ub.walk.mask_of(repeat);
        ub.store(&streams[0], repeat, &Vector::from_fn(|_| bits));
    }
}

#[inline(always)]
pub fn select(op: &VectorSelect, ub: &mut Ub<'_>, streams: &[Stream]) {
    let width = lanes::width(op.dtype);
    let value = Vector::splat(op.value.0, width);
    for repeat in ub.repeats() {
        let chosen = Mask::from_lane_bits(ub.load(&streams[1], repeat).lane(0), width);
        let b = streams.get(3).map_or(value, |b| ub.load(b, repeat));
        let result = ub.load(&streams[2], repeat).select(&b, chosen, width);
        ub.store(&streams[0], repeat, &result);
    }
}
