//! The register operations of SIMD functions.

use super::{Checked, Verifier, ensure};
use crate::simd::{ArgClass, SimdArg, SimdStmt};
use crate::{Class, DType, Named};

impl Verifier<'_> {
    pub(super) fn register_operation(&self, simd: &SimdStmt) -> Checked {
        let SimdStmt { op, dtype, results, args, mask, merge } = simd;
        let signature = op.signature();
        ensure!(
            signature.takes(*dtype),
            "`{op}` does not exist for {dtype} lanes, but for [{}]",
            signature.lane_types().map(DType::name).collect::<Vec<_>>().join(", ")
        );
        let (given, wanted) = (results.len(), signature.results.len());
        ensure!(given == wanted, "`{op}` has {wanted} result(s), not {given}");
        let (given, wanted) = (args.len(), signature.args.len());
        ensure!(given == wanted, "`{op}` takes {wanted} argument(s), not {given}");
        ensure!(signature.masked || mask.is_none(), "`{op}` takes no mask");
        ensure!(signature.merges || !merge, "`{op}` cannot merge");
        for (result, class) in results.iter().zip(signature.results) {
            self.place(result, *class)?;
        }
        for (index, (arg, class)) in args.iter().zip(signature.args).enumerate() {
            self.argument(arg, *class, *dtype)
                .map_err(|cause| format!("argument {} of `{op}`: {cause}", index + 1))?;
        }
        mask.iter().try_for_each(|mask| self.place(mask, Class::Mask))
    }

    fn argument(&self, arg: &SimdArg, class: ArgClass, lanes: DType) -> Checked {
        match (arg, class, class.scalar_type(lanes)) {
            (SimdArg::Scalar(value), _, Some(dtype)) => self.typed(value, dtype, "it"),
            (SimdArg::Scalar(_), ..) => Err("it must be a register".into()),
            (SimdArg::Register(place), ArgClass::Mask, _) => self.place(place, Class::Mask),
            (SimdArg::Register(place), ArgClass::Vector | ArgClass::VectorOrLane, _) => {
                self.place(place, Class::Vector)
            }
            (SimdArg::Register(_), ..) => Err("it must be a scalar".into()),
        }
    }
}
