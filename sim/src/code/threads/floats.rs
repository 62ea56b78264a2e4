//! The threads' common float arithmetic, as whole arrays of `f32` through the shared kernels.
//!
//! It gives the bits of [`eval`](tiletime_isa::eval): `f32` is wide enough that rounding its sum,
//! product, quotient or root again is correct in any narrower format.

use tiletime_isa::num::simd::dispatch;
use tiletime_isa::num::{self, Overflow, canonical};
use tiletime_isa::simd::{LaneBinary, LaneUnary};
use tiletime_isa::{BinaryOp, DType, Rounding, UnaryOp};

use super::registers::Lanes;
use super::set::Threads;
use crate::code::{Op, Reg};
use crate::lanes::kernel;

/// Buffers with an entry for each active thread.
#[derive(Default)]
pub(super) struct Floats {
    operands: [Vec<f32>; 3],
    codes: Vec<[u8; 2]>,
    results: Vec<u64>,
}

#[derive(Clone, Copy)]
enum Function {
    Convert,
    Unary(LaneUnary),
    Binary(LaneBinary),
    Fma,
}

/// An op's function, result, operands, and the types of the operands and the result.
fn classify(op: &Op) -> Option<(Function, Reg, [Reg; 3], [DType; 2])> {
    let found = match *op {
        Op::Cast { from, to, dst, a } if from != to => (Function::Convert, dst, [a; 3], [from, to]),
        Op::Unary { op, dtype, dst, a } => {
            let op = match op {
                UnaryOp::Neg => LaneUnary::Neg,
                UnaryOp::Abs => LaneUnary::Abs,
                UnaryOp::Sqrt => LaneUnary::Sqrt,
                UnaryOp::Exp => LaneUnary::Exp,
                UnaryOp::Ln => LaneUnary::Ln,
                _ => return None,
            };
            (Function::Unary(op), dst, [a; 3], [dtype; 2])
        }
        Op::Binary { op, dtype, dst, a, b } => {
            let op = match op {
                BinaryOp::Add => LaneBinary::Add,
                BinaryOp::Sub => LaneBinary::Sub,
                BinaryOp::Mul => LaneBinary::Mul,
                BinaryOp::Div => LaneBinary::Div,
                _ => return None,
            };
            (Function::Binary(op), dst, [a, b, b], [dtype; 2])
        }
        Op::Fma { dtype: dtype @ DType::F32, dst, a, b, c } => {
            (Function::Fma, dst, [a, b, c], [dtype; 2])
        }
        _ => return None,
    };
    found
        .3
        .iter()
        .all(|dtype| matches!(dtype, DType::F32 | DType::F16 | DType::Bf16))
        .then_some(found)
}

impl Floats {
    /// Carries out `op`, if it is such arithmetic and its operands differ between threads.
    pub fn compute(&mut self, lanes: &mut Lanes, op: Op, active: &Threads) -> bool {
        let Some((function, dst, sources, [from, to])) =
            classify(&op).filter(|it| !lanes.are_uniform(&it.2))
        else {
            return false;
        };
        let count = match function {
            Function::Convert | Function::Unary(_) => 1,
            Function::Binary(_) => 2,
            Function::Fma => 3,
        };
        dispatch(
            #[inline(always)]
            || {
                for (at, &source) in sources[..count].iter().enumerate() {
                    self.decode(at, from, lanes.all([source])[0], active);
                }
                let [a, b, c] = &mut self.operands;
                match function {
                    Function::Convert => {}
                    Function::Unary(op) => kernel::map(op, a, 0.0),
                    Function::Binary(op) => kernel::combine(op, a, b.iter().copied(), 0.0),
                    Function::Fma => {
                        for (a, (b, c)) in a.iter_mut().zip(b.iter().zip(&*c)) {
                            *a = a.mul_add(*b, *c);
                        }
                    }
                }
                self.encode(to);
            },
        );
        lanes.scatter(dst, active, &mut self.results);
        true
    }

    #[inline(always)]
    fn decode(&mut self, operand: usize, dtype: DType, lanes: &[u64], active: &Threads) {
        let values = &mut self.operands[operand];
        values.clear();
        self.codes.clear();
        for bits in active.runs().iter().map(|run| lanes[run.clone()].iter()) {
            match dtype {
                DType::F32 => values.extend(bits.map(|&bits| f32::from_bits(bits as u32))),
                _ => self.codes.extend(bits.map(|&bits| (bits as u16).to_le_bytes())),
            }
        }
        if dtype != DType::F32 {
            values.resize(active.len(), 0.0);
            num::decode_slice(dtype, self.codes.as_flattened(), values);
        }
    }

    #[inline(always)]
    fn encode(&mut self, dtype: DType) {
        let (values, results) = (&self.operands[0], &mut self.results);
        results.clear();
        if dtype == DType::F32 {
            return results
                .extend(values.iter().map(|&value| u64::from(canonical(value).to_bits())));
        }
        self.codes.resize(values.len(), [0; 2]);
        num::encode_slice(
            dtype,
            values,
            self.codes.as_flattened_mut(),
            Rounding::NearestEven,
            Overflow::Ieee,
        );
        results.extend(self.codes.iter().map(|&code| u64::from(u16::from_le_bytes(code))));
    }
}
