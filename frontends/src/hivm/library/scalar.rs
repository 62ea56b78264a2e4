//! Loops on the scalar unit, for what the vector unit cannot reach or compute.

use tiletime_isa::{Action, BinaryOp, Caching, DType, Expr, UnaryOp};

use super::elementwise::Input;
use super::emit::Emitter;
use super::function::Function;
use super::int::Int;
use super::view::{View, bits};

impl Emitter<'_> {
    /// Reads the first element of `view`.
    pub fn load(&mut self, view: &View) -> Expr {
        let load = |dtype| Expr::load(dtype, view.pointer().into(), Caching::Cached);
        if bits(view.dtype) >= 8 {
            return self.bind(load(view.dtype));
        }
        let field = load(DType::U8).cast(DType::I64).binary(BinaryOp::Shr, view.first_bit());
        let field = field.binary(BinaryOp::And, (1 << bits(view.dtype)) - 1);
        self.bind(match view.dtype {
            DType::Bool => field.cast(DType::Bool),
            dtype => field.cast(DType::I4).bitcast(dtype),
        })
    }

    /// Writes the first element of `view`.
    pub fn store(&mut self, view: &View, value: Expr) {
        let (pointer, mut value) = (Expr::from(view.pointer()), value.cast(view.dtype));
        if bits(view.dtype) < 8 {
            let ones = Expr::from((1 << bits(view.dtype)) - 1);
            let placed = |field: Expr| field.binary(BinaryOp::Shl, view.first_bit());
            let field = if view.dtype == DType::Bool { value } else { value.bitcast(DType::I4) };
            let field = placed(field.cast(DType::I64).binary(BinaryOp::And, &ones));
            let old = Expr::load(DType::U8, pointer.clone(), Caching::Cached).cast(DType::I64);
            let others = old.binary(BinaryOp::And, placed(ones).unary(UnaryOp::Not));
            value = others.binary(BinaryOp::Or, field).cast(DType::U8);
        }
        self.builder.push(Action::Store { pointer, value, caching: Caching::Cached });
    }

    /// Reads the element of an input at an index.
    pub fn element(&mut self, input: &Input, at: &[Int]) -> Expr {
        match input {
            Input::View(view) => self.load(&view.at(at)),
            Input::Scalar(value) => value.clone(),
        }
    }

    /// Applies `function` one element at a time.
    pub fn map_scalar(&mut self, function: Function, dst: &View, inputs: &[Input]) {
        self.on_scalar_unit(|e| {
            e.for_each(&dst.sizes(), |e, at| {
                let elements: Vec<_> = inputs.iter().map(|input| e.element(input, at)).collect();
                e.store(&dst.at(at), function.apply(dst.dtype, &elements));
            });
        });
    }
}
