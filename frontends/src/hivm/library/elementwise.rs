//! Elementwise ops: which instructions compute a function, and how broadcast inputs reach them.

use tiletime_isa::instr::{VectorBinaryOp, VectorScalarOp, VectorUnaryOp};
use tiletime_isa::{BinaryOp, CompareOp, DType, Expr, Named, Rounding, UnaryOp};

use super::emit::Emitter;
use super::function::{Function, number};
use super::int::{Cond, Int};
use super::sweep::Lanewise;
use super::view::{Axis, Temp, View, bits, per_block, simplify};

/// An input of an elementwise op.
#[derive(Clone, Debug)]
pub(super) enum Input {
    /// It has the result's sizes, with a stride of 0 where it is broadcast.
    View(View),
    Scalar(Expr),
}

impl Input {
    pub fn dtype(&self) -> DType {
        match self {
            Input::View(view) => view.dtype,
            Input::Scalar(value) => value.dtype,
        }
    }
}

impl From<&View> for Input {
    fn from(view: &View) -> Input {
        Input::View(view.clone())
    }
}

/// The instructions for one function. A barrier follows each but the last.
struct Recipe {
    inputs: Vec<Input>,
    /// The type of a tile of the result's shape in the temp buffer, if one is needed.
    scratch: Option<DType>,
    steps: Vec<(Lanewise, Vec<Slot>)>,
}

/// An operand of a step.
#[derive(Clone, Copy)]
enum Slot {
    Dst,
    In(usize),
    /// The scratch tile, as this type.
    Scratch(DType),
}

impl Recipe {
    fn selects(&self) -> bool {
        self.steps.iter().any(|(op, _)| matches!(op, Lanewise::Select))
    }

    fn single(op: Lanewise, inputs: &[Input]) -> Recipe {
        let slots = [Slot::Dst].into_iter().chain((0..inputs.len()).map(Slot::In)).collect();
        Recipe { inputs: inputs.to_vec(), scratch: None, steps: vec![(op, slots)] }
    }
}

impl Emitter<'_> {
    /// Writes `function` of the inputs to `dst`, in the fastest way that they allow.
    pub fn map(&mut self, function: Function, dst: &View, inputs: &[Input], temp: &Temp) {
        let (dst, inputs) = simplified(dst, inputs);
        let slowly = |e: &mut Self| e.map_scalar(function, &dst, &inputs);
        if self.has_registers() {
            return self.map_in_registers(function, &dst, &inputs, slowly);
        }
        match self.recipe(function, dst.dtype, &inputs) {
            // The library selects in one dimension only, so each row pays for its own set-up.
            Some(recipe) if recipe.selects() && dst.rank() > 1 => {
                self.for_each(&dst.sizes()[..dst.rank() - 1], |e, at| {
                    let row = |input: &Input| match input {
                        Input::View(view) => Input::View(view.at(at)),
                        scalar => scalar.clone(),
                    };
                    e.barrier();
                    e.map(function, &dst.at(at), &inputs.iter().map(row).collect::<Vec<_>>(), temp);
                });
            }
            Some(recipe) => self.follow(&recipe, &dst, temp, slowly),
            None => slowly(self),
        }
    }

    /// [`Self::map`] for an operator on two views.
    pub fn map_binary(&mut self, op: BinaryOp, dst: &View, [a, b]: [&View; 2], temp: &Temp) {
        self.map(Function::Binary(op), dst, &[a.into(), b.into()], temp);
    }

    /// Copies an element into every column of its row, or calls `otherwise`.
    pub fn copy_through_blocks(
        &mut self,
        dst: &View,
        src: &View,
        temp: &Temp,
        otherwise: impl FnOnce(&mut Self),
    ) {
        if !self.takes(VectorUnaryOp::Copy.name(), dst.dtype.unsigned()) {
            return otherwise(self);
        }
        self.follow(
            &Recipe::single(Lanewise::Unary(VectorUnaryOp::Copy), &[src.into()]),
            dst,
            temp,
            otherwise,
        );
    }

    fn follow(
        &mut self,
        recipe: &Recipe,
        dst: &View,
        temp: &Temp,
        otherwise: impl FnOnce(&mut Self),
    ) {
        let mut temp = temp.clone();
        let selects = recipe.selects();
        // The hardware finds the bits of a select through an address in UB.
        let address = selects.then(|| temp.take(DType::I64, &[1.into()]));
        let scratch = recipe.scratch.map(|dtype| temp.take(dtype, &dst.sizes()));
        let staged: Vec<_> =
            recipe.inputs.iter().map(|input| blocks_for(input, dst, &mut temp)).collect();
        let direct = recipe.inputs.iter().zip(&staged).map(|pair| match pair {
            (Input::View(view), None) => view.is_aligned(),
            // The bits of a select have no strides.
            (Input::View(view), Some(_)) => (view.dtype != DType::Bool || !selects).into(),
            (Input::Scalar(value), _) => (value.dtype != DType::Bool || !selects).into(),
        });
        let vector = |e: &mut Self| {
            let sources = recipe.inputs.iter().zip(&staged).map(|pair| match pair {
                (input, Some(blocks)) => e.stage(input, blocks),
                (Input::View(view), None) => view.assume_aligned(),
                (Input::Scalar(_), None) => unreachable!("a scalar is always staged"),
            });
            let sources: Vec<View> = sources.collect();
            if let Some(address) = &address {
                e.on_scalar_unit(|e| e.store(address, sources[0].pointer().into()));
            }
            for (index, (op, slots)) in recipe.steps.iter().enumerate() {
                if index > 0 || staged.iter().any(Option::is_some) {
                    e.barrier();
                }
                let view = |slot: &Slot| match *slot {
                    Slot::Dst => dst.assume_aligned(),
                    Slot::In(at) => sources[at].clone(),
                    Slot::Scratch(dtype) => scratch.as_ref().unwrap_or(dst).with_type(dtype),
                };
                let is_logic = matches!(
                    op,
                    Lanewise::Unary(VectorUnaryOp::Not)
                        | Lanewise::Binary(VectorBinaryOp::And | VectorBinaryOp::Or)
                );
                let as_seen = |view: View| if is_logic { view.recast(DType::U16) } else { view };
                e.sweep(op, &slots.iter().map(view).map(as_seen).collect::<Vec<_>>());
            }
        };
        self.branch(dst.is_aligned() & Cond::all(direct) & temp.suffices(), vector, otherwise);
    }

    /// Fills the blocks that stand for a broadcast input, and returns them as a source.
    fn stage(&mut self, input: &Input, blocks: &View) -> View {
        // One block for each value, however often rows repeat it.
        let distinct = |view: &View| {
            let axes = view.axes.iter().zip(&blocks.axes).filter(|(_, along)| !along.stride.is(0));
            let axes: Vec<_> = axes.map(|(axis, _)| axis.clone()).collect();
            view.with_axes([axes, vec![Axis::new(per_block(blocks.dtype), 1)]].concat())
        };
        match input {
            Input::Scalar(value) => self.fill(&distinct(blocks), value),
            Input::View(view) => self.spread(&distinct(blocks), &distinct(view)),
        }
        blocks.clone()
    }

    fn recipe(&self, function: Function, to: DType, inputs: &[Input]) -> Option<Recipe> {
        let from = inputs[0].dtype();
        let unary = |op: VectorUnaryOp| {
            self.takes(op.name(), from).then(|| Recipe::single(Lanewise::Unary(op), inputs))
        };
        match function {
            _ if function.is_bitwise() => self.bitwise(function, inputs),
            Function::Unary(UnaryOp::Abs) => unary(VectorUnaryOp::Abs),
            Function::Unary(UnaryOp::Exp) => unary(VectorUnaryOp::Exp),
            Function::Unary(UnaryOp::Ln) => unary(VectorUnaryOp::Ln),
            Function::Unary(UnaryOp::Sqrt) => unary(VectorUnaryOp::Sqrt),
            Function::Unary(UnaryOp::Rsqrt) => unary(VectorUnaryOp::Rsqrt),
            Function::Relu => unary(VectorUnaryOp::Relu),
            Function::Reciprocal => unary(VectorUnaryOp::Rec),
            Function::Binary(op) => self.arithmetic(op, inputs),
            Function::Compare(relation) if to == DType::Bool => self.comparison(relation, inputs),
            Function::Select => {
                let is_native = from == DType::Bool && self.takes("vsel", to.unsigned());
                is_native.then(|| Recipe::single(Lanewise::Select, inputs))
            }
            Function::Cast { rounding, wrap } => self.conversion(to, &inputs[0], rounding, wrap),
            _ => None,
        }
    }

    /// The unit has no exclusive or: it is `(a | b) & !(a & b)`.
    fn bitwise(&self, function: Function, inputs: &[Input]) -> Option<Recipe> {
        use Slot::{Dst, In};
        let [and, or] = [VectorBinaryOp::And, VectorBinaryOp::Or].map(Lanewise::Binary);
        let not = Lanewise::Unary(VectorUnaryOp::Not);
        let recipe = match function {
            Function::Binary(BinaryOp::And) => Recipe::single(and, inputs),
            Function::Binary(BinaryOp::Or) => Recipe::single(or, inputs),
            Function::Binary(_) => {
                let both = Slot::Scratch(inputs[0].dtype());
                let steps = vec![
                    (and.clone(), vec![both, In(0), In(1)]),
                    (not, vec![both, both]),
                    (or, vec![Dst, In(0), In(1)]),
                    (and.clone(), vec![Dst, both, Dst]),
                ];
                Recipe { scratch: Some(inputs[0].dtype()), steps, ..Recipe::single(and, inputs) }
            }
            _ => Recipe::single(not, inputs),
        };
        self.takes(VectorBinaryOp::And.name(), DType::U16).then_some(recipe)
    }

    fn arithmetic(&self, op: BinaryOp, inputs: &[Input]) -> Option<Recipe> {
        let (dtype, [a, b]) = (inputs[0].dtype(), [&inputs[0], &inputs[1]]);
        let (of_two, with_scalar) = match op {
            BinaryOp::Add => (Some(VectorBinaryOp::Add), Some(VectorScalarOp::Add)),
            BinaryOp::Sub => (Some(VectorBinaryOp::Sub), Some(VectorScalarOp::Add)),
            BinaryOp::Mul => (Some(VectorBinaryOp::Mul), Some(VectorScalarOp::Mul)),
            BinaryOp::Div => (Some(VectorBinaryOp::Div), None),
            BinaryOp::Max => (Some(VectorBinaryOp::Max), Some(VectorScalarOp::Max)),
            BinaryOp::Min => (Some(VectorBinaryOp::Min), Some(VectorScalarOp::Min)),
            BinaryOp::Shl => (None, Some(VectorScalarOp::Shl)),
            BinaryOp::Shr => (None, Some(VectorScalarOp::Shr)),
            _ => return None,
        };
        let commutes = matches!(op, BinaryOp::Add | BinaryOp::Mul | BinaryOp::Max | BinaryOp::Min);
        let (a, b) = if commutes && matches!(a, Input::Scalar(_)) { (b, a) } else { (a, b) };
        if let (Input::Scalar(value), Some(with_scalar)) = (b, with_scalar)
            && self.takes(with_scalar.name(), dtype)
        {
            let value =
                if op == BinaryOp::Sub { value.clone().unary(UnaryOp::Neg) } else { value.clone() };
            return Some(Recipe::single(
                Lanewise::Scalar(with_scalar, value),
                std::slice::from_ref(a),
            ));
        }
        let of_two = of_two.filter(|op| self.takes(op.name(), dtype))?;
        Some(Recipe::single(Lanewise::Binary(of_two), inputs))
    }

    /// Integers can only be tested for equality, so their `ne` inverts the bits afterwards.
    fn comparison(&self, relation: CompareOp, inputs: &[Input]) -> Option<Recipe> {
        let with = |relation| match &inputs[1] {
            Input::Scalar(value) => {
                Recipe::single(Lanewise::Compare(relation, Some(value.clone())), &inputs[..1])
            }
            Input::View(_) => Recipe::single(Lanewise::Compare(relation, None), inputs),
        };
        if self.takes("vcmpv", inputs[0].dtype()) {
            return Some(with(relation));
        }
        let mut recipe = with(CompareOp::Eq);
        match relation {
            CompareOp::Eq => {}
            CompareOp::Ne => {
                recipe.steps.push((Lanewise::Unary(VectorUnaryOp::Not), vec![Slot::Dst; 2]))
            }
            _ => return None,
        }
        self.takes("vcmpv_eq", inputs[0].dtype()).then_some(recipe)
    }

    fn conversion(
        &self,
        to: DType,
        input: &Input,
        rounding: Rounding,
        wrap: bool,
    ) -> Option<Recipe> {
        use DType::{Bool, F16, I8, I16, I32, U8};
        use Slot::{Dst, In, Scratch};
        let (from, inputs) = (input.dtype(), std::slice::from_ref(input));
        let direct = Recipe::single(Lanewise::Convert(rounding, wrap), inputs);
        let exact = || Lanewise::Convert(Rounding::NearestEven, false);
        match (from, to) {
            _ if self.converts(from, to) => Some(direct),
            (Bool, _) => {
                let [one, zero] = [1.0, 0.0].map(|value| Input::Scalar(number(to, value)));
                self.recipe(Function::Select, to, &[input.clone(), one, zero])
            }
            (_, Bool) => {
                self.comparison(CompareOp::Ne, &[input.clone(), Input::Scalar(number(from, 0.0))])
            }
            // The low byte, extended, is exact in fp16.
            (I16 | I32, I8) if wrap && self.converts(F16, I8) => {
                let shift = |op| Lanewise::Scalar(op, number(I16, 8.0));
                let (whole, half) = (Scratch(I16), Scratch(F16));
                let mut steps = vec![
                    (
                        shift(VectorScalarOp::Shl),
                        vec![whole, if from == I16 { In(0) } else { whole }],
                    ),
                    (shift(VectorScalarOp::Shr), vec![whole, whole]),
                    (exact(), vec![half, whole]),
                    (exact(), vec![Dst, half]),
                ];
                if from == I32 {
                    steps.insert(0, (Lanewise::Convert(rounding, true), vec![whole, In(0)]));
                }
                Some(Recipe { scratch: Some(I16), steps, ..direct })
            }
            (I8 | U8, _) if bits(to) > 8 && self.converts(from, F16) && self.converts(F16, to) => {
                let steps =
                    vec![(exact(), vec![Scratch(F16), In(0)]), (exact(), vec![Dst, Scratch(F16)])];
                Some(Recipe { scratch: Some(F16), steps, ..direct })
            }
            _ => None,
        }
    }
}

/// The result and the inputs with as few axes as they can share.
fn simplified(dst: &View, inputs: &[Input]) -> (View, Vec<Input>) {
    let view_of =
        |input: &Input| if let Input::View(view) = input { Some(view.clone()) } else { None };
    let mut views: Vec<View> =
        [dst.clone()].into_iter().chain(inputs.iter().filter_map(view_of)).collect();
    simplify(&mut views);
    let mut inputs = inputs.to_vec();
    let places = inputs.iter_mut().filter(|input| matches!(input, Input::View(_)));
    places.zip(views.drain(1..)).for_each(|(input, view)| *input = Input::View(view));
    (views.remove(0), inputs)
}

/// For an input that is the same along a row: the place of its blocks, with the shape of `dst`.
fn blocks_for(input: &Input, dst: &View, temp: &mut Temp) -> Option<View> {
    let varies: Vec<bool> = match input {
        Input::View(view) if !view.last().stride.is(0) => return None,
        Input::View(view) => view.axes.iter().map(|axis| !axis.stride.is(0)).collect(),
        Input::Scalar(_) => vec![false; dst.rank()],
    };
    let (mut axes, mut elements) = (dst.axes.clone(), Int::from(per_block(input.dtype())));
    for (axis, varies) in axes.iter_mut().zip(&varies).rev() {
        axis.stride = if *varies { elements.clone() } else { 0.into() };
        elements = if *varies { elements * &axis.size } else { elements };
    }
    // `vbrcb` writes eight blocks at a time.
    let unit = per_block(input.dtype()) * if varies.contains(&true) { 8 } else { 1 };
    Some(temp.take(input.dtype(), &[elements.round_up(unit)]).with_axes(axes))
}
