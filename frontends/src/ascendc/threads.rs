//! The intrinsics of SIMT functions, and the scalar unit's atomics.

use tiletime_isa::{Action, Atomic, Builtin, Class, DType, Expr, Warp, WarpOp};

use super::arithmetic::{from_bits, simplify, to_bits};
use super::lowerer::{Lowered, Lowerer};

impl Lowerer<'_, '_> {
    pub(super) fn thread_intrinsic(
        &mut self,
        name: &str,
        numbers: &[Expr],
    ) -> Lowered<Option<Expr>> {
        let typed = |bits: &Expr, dtype| simplify(from_bits(bits.clone(), dtype));
        let result =
            |lowerer: &mut Self, dtype| lowerer.out.variable(name, Class::Scalar(dtype), None);
        Ok(match (name, numbers) {
            ("simt_function", []) => None,
            ("simt_threads", [x, y, z]) => {
                let [x, y, z] =
                    [x, y, z].map(|it| self.known(it, "a number of threads").map(|it| it as u32));
                self.threads = Some([x?, y?, z?]);
                None
            }
            ("simt_extent", [axis]) => {
                let axis = self.known(axis, "an axis")? as usize;
                let extents = [self.threads.unwrap_or([1; 3]), self.setting.launch.grid].concat();
                Some(extents.get(axis).copied().unwrap_or(1).into())
            }
            ("simt_thread", [axis]) => {
                let axes = [Builtin::ThreadX, Builtin::ThreadY, Builtin::ThreadZ];
                let builtin = axes
                    .get(self.known(axis, "an axis")? as usize)
                    .filter(|_| self.registers.is_open());
                Some(builtin.map_or(0.into(), |&it| it.into()))
            }
            ("simt_fence", [kind]) => {
                self.out.push(Action::Fence(self.choice(kind, "a fence")?));
                None
            }
            ("simt_atomic", [op, dtype, pointer, value, expected @ ..]) => {
                let (op, dtype) = (self.choice(op, "an atomic update")?, self.scalar_type(dtype)?);
                let (old, expected) =
                    (result(self, dtype), expected.first().map(|it| typed(it, dtype)));
                let (pointer, value) = (pointer.clone(), typed(value, dtype));
                self.out.push(Action::Atomic(Atomic {
                    op,
                    pointer,
                    value,
                    expected,
                    result: Some(old.into()),
                }));
                Some(to_bits(Expr::read(dtype, old)))
            }
            ("simt_warp", [op, dtype, value, lane @ ..]) => {
                let (op, dtype) = (self.choice(op, "an exchange")?, self.scalar_type(dtype)?);
                let gives = if op == WarpOp::Ballot { DType::U32 } else { dtype };
                let (var, lane) = (result(self, gives), lane.first().cloned());
                self.out.push(Action::Warp(Warp {
                    op,
                    value: typed(value, dtype),
                    lane,
                    result: var.into(),
                }));
                Some(to_bits(Expr::read(gives, var)))
            }
            _ => {
                return Err(self
                    .malformed(format!("`__tt_{name}` is no intrinsic, or has other arguments")));
            }
        })
    }
}
