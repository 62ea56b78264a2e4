//! Calls of `libdevice`, which the compiler leaves as `custom` ops named after a function of its
//! math library.

use tiletime_isa::instr::{Barrier, VectorMath};
use tiletime_isa::num::MathFunction;
use tiletime_isa::{DType, Expr, Named, Pipe, Rounding, Space};

use super::Result;
use super::lowerer::Lowerer;
use crate::math_steps::math_steps;
use crate::mlir::ValueId;

const ASSUMED: &str = "a `libdevice` function is correctly rounded, which the vendor's need not be, \
    and costs as many vector instructions as the shortest path through the 910B's library";

const ALIASES: [(&str, &str); 9] = [
    ("divide", "div"),
    ("reciprocal", "rcp"),
    ("nearbyint", "rint"),
    ("scalbn", "ldexp"),
    ("fmax", "max"),
    ("fmin", "min"),
    ("llrint", "rint"),
    ("llround", "round"),
    ("half2float", "convert"),
];
const ROUNDINGS: [(&str, Rounding); 4] = [
    ("_rn", Rounding::NearestEven),
    ("_rz", Rounding::TowardZero),
    ("_rd", Rounding::Floor),
    ("_ru", Rounding::Ceil),
];

/// What a symbol such as `float2uint_rz_fp32` says.
struct Symbol {
    function: MathFunction,
    rounding: Rounding,
    steps: u32,
    /// Whether its integers have no sign, which HIVM's types do not say.
    is_unsigned: bool,
}

impl Symbol {
    fn read(symbol: &str) -> Option<Symbol> {
        let (name, _type) = symbol.trim_start_matches("fast_").rsplit_once('_')?;
        let name = name.trim_end_matches("_u32");
        let directed = |&(end, rounding)| Some((name.strip_suffix(end)?, rounding));
        let (name, rounding) =
            ROUNDINGS.iter().find_map(directed).unwrap_or((name, Rounding::NearestEven));
        let is_unsigned = name.starts_with('u') || name.contains("2u");
        let function = match ALIASES.iter().find(|alias| alias.0 == name) {
            Some((_, alias)) => alias,
            None if name.contains("_as_") => "bitcast",
            None if name.starts_with("float2") || name.ends_with("2float") => "convert",
            None => name.trim_start_matches('u'),
        };
        let steps = math_steps(name).or(math_steps(function)).unwrap_or(1);
        Some(Symbol { function: MathFunction::from_name(function)?, rounding, steps, is_unsigned })
    }
}

impl Lowerer<'_> {
    /// Like the library, takes each operand to be one dense row as long as the first.
    pub fn libdevice(&mut self, name: &str) -> Result<()> {
        let [inputs, outputs, _] = self.segments()?;
        self.mark_scratch()?;
        match (name.split_once("norm4d"), inputs, outputs) {
            (Some((inverse, dtype)), &[a, b, c, d], &[dst, ..]) => {
                // An instruction takes three arguments. The fourth must outlive the partial result.
                let mut inputs = [a, b, c, d];
                inputs.sort_by_key(|&input| !self.share_bytes(input, dst));
                let [first @ .., last] = inputs;
                if self.share_bytes(last, dst) {
                    return Err(self.unsupported(format!("`{name}` of one tile, in place,")));
                }
                self.math_call(&format!("norm3d{dtype}"), dst, &first)?;
                self.issue(Barrier::issue().pipe(Pipe::V));
                self.math_call(&format!("{inverse}hypot{dtype}"), dst, &[dst, last])
            }
            (_, _, &[dst, ..]) => self.math_call(name, dst, inputs),
            _ => Err(self.unsupported(format!("the custom operation `{name}`"))),
        }
    }

    /// Whether the compiler placed two tiles at one address, as it does for a result made in place.
    fn share_bytes(&self, a: ValueId, b: ValueId) -> bool {
        self.addresses(a).iter().any(|address| self.addresses(b).contains(address))
    }

    fn math_call(&mut self, name: &str, dst: ValueId, inputs: &[ValueId]) -> Result<()> {
        let (Some(symbol), 1..=3) = (Symbol::read(name), inputs.len()) else {
            return Err(self.unsupported(format!("the custom operation `{name}`")));
        };
        let tiles = [&dst].into_iter().chain(inputs).map(|&id| self.tile(id));
        let tiles = tiles.collect::<Result<Vec<_>>>()?;
        if tiles.iter().any(|tile| tile.sizes.len() != 1 || tile.space != Space::Ub) {
            return Err(self.unsupported(format!("`{name}` on anything but rows in UB")));
        }
        let Symbol { function, mut rounding, steps, is_unsigned } = symbol;
        let typed = |it: DType| if is_unsigned && it.is_integer() { it.unsigned() } else { it };
        let has_order = matches!(function, MathFunction::Jn | MathFunction::Yn);
        let src_type = if has_order { tiles[0].dtype } else { tiles[1].dtype };
        // The 910B's library has one instruction for all four roundings of an operator.
        if function != MathFunction::Convert && self.chip.simd.is_none() {
            rounding = Rounding::NearestEven;
        }
        let pointer = |at: usize| tiles.get(at).map_or(Expr::from(0), |it| it.pointer.clone());
        let call = VectorMath::issue().function(function).rounding(rounding).steps(steps);
        let call = call.dst_type(typed(tiles[0].dtype)).src_type(typed(src_type));
        let call = call.dst(pointer(0)).a(pointer(1)).b(pointer(2)).c(pointer(3));
        self.out.assume(ASSUMED);
        self.issue(call.count(tiles[1].sizes[0].clone()));
        Ok(())
    }
}
