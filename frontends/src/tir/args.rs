//! Reading the arguments of calls.

use tiletime_isa::{CompareOp, DType, Expr};

use super::Result;
use super::handoff::{self, Call, ExprKind};
use super::kernel::Lowerer;

impl<'k> Lowerer<'k> {
    /// The arguments of a call that takes exactly `N`.
    pub fn args<const N: usize>(&self, call: &'k Call) -> Result<&'k [handoff::Expr; N]> {
        call.args.as_slice().try_into().map_err(|_| self.wrong_count(call, N))
    }

    /// The first `N` arguments of a call, and the rest.
    pub fn leading_args<const N: usize>(
        &self,
        call: &'k Call,
    ) -> Result<(&'k [handoff::Expr; N], &'k [handoff::Expr])> {
        call.args.split_first_chunk().ok_or_else(|| self.wrong_count(call, N))
    }

    fn wrong_count(&self, call: &Call, wanted: usize) -> crate::LowerError {
        self.malformed(format!("`{}` has {} arguments, not {wanted}", call.op, call.args.len()))
    }

    /// An argument that is a string.
    pub fn text(&self, arg: &'k handoff::Expr) -> Result<&'k str> {
        match &arg.kind {
            ExprKind::Text(text) => Ok(text),
            _ => Err(self.malformed("an argument should be a string")),
        }
    }

    /// An argument that is an integer literal.
    pub fn literal(&self, arg: &handoff::Expr) -> Result<i64> {
        match arg.kind {
            ExprKind::Int(value) => Ok(value),
            _ => Err(self.malformed("an argument should be an integer literal")),
        }
    }

    /// An argument that is a literal size: at least 0, and small enough to multiply with others.
    pub fn size(&self, arg: &handoff::Expr) -> Result<i64> {
        let size = self.literal(arg)?;
        if !(0..1 << 20).contains(&size) {
            return Err(self.malformed(format!("a size of {size}")));
        }
        Ok(size)
    }

    /// Counts, strides or pointers, as `i64`.
    pub fn wide<const N: usize>(&mut self, args: [&'k handoff::Expr; N]) -> Result<[Expr; N]> {
        let mut values = [const { Expr::constant(DType::I64, 0) }; N];
        for (value, arg) in values.iter_mut().zip(args) {
            *value = self.scalar(arg)?.cast(DType::I64);
        }
        Ok(values)
    }

    /// The type that a pointer argument points to.
    pub fn pointee(&self, arg: &handoff::Expr) -> Result<DType> {
        let element = match &arg.kind {
            ExprKind::Pointer(access) => Some(access.element),
            ExprKind::Var(var) => self.var(*var)?.element,
            _ => None,
        };
        self.dtype(element.ok_or_else(|| self.malformed("an argument should be a typed pointer"))?)
    }

    /// The element type that a C type name stands for.
    pub fn c_type(&self, arg: &'k handoff::Expr) -> Result<DType> {
        Ok(match self.text(arg)? {
            "float" => DType::F32,
            "half" => DType::F16,
            "bfloat16_t" => DType::Bf16,
            "int8_t" => DType::I8,
            "int16_t" => DType::I16,
            "int32_t" => DType::I32,
            "uint8_t" => DType::U8,
            "uint16_t" => DType::U16,
            "float8_e4m3_t" => DType::E4m3,
            "float8_e5m2_t" => DType::E5m2,
            "float4_e2m1x2_t" => DType::E2m1,
            other => return Err(self.unsupported(format!("the C type `{other}`"))),
        })
    }

    /// Refuses a hardware option that TileLang leaves at zero.
    pub fn require_zero(&self, arg: &handoff::Expr, option: &str) -> Result<()> {
        if arg.kind == ExprKind::Int(0) { Ok(()) } else { Err(self.unsupported(option)) }
    }
}

/// The choice that a hardware `code` stands for, decided now if the code is a constant.
pub(super) fn decode<T: Into<Expr> + Copy>(
    code: &Expr,
    choices: &[(i64, T)],
    otherwise: impl Into<Expr>,
) -> Expr {
    choices.iter().fold(otherwise.into(), |rest, &(known, choice)| match code.as_int() {
        Some(code) if code == known => choice.into(),
        Some(_) => rest,
        None => code.clone().compare(CompareOp::Eq, known).select(choice, rest),
    })
}
