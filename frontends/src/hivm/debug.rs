//! `tl.device_print` and `tl.device_assert`.

use tiletime_isa::instr::BarrierAll;
use tiletime_isa::{Action, Caching, DType, Expr, PrintPart};

use super::Result;
use super::lowerer::Lowerer;
use super::memref::load_element;
use super::value::Value;
use crate::mlir::Op;

/// The longest row of a tile that is printed on one line.
const MAX_ROW: i64 = 4096;

impl Lowerer<'_> {
    pub fn debug(&mut self) -> Result<()> {
        let [argument] = self.operands()?;
        if let Value::Scalar(value) = self.value(argument)? {
            return self.show(vec![value.clone()]);
        }
        let tile = self.tile(argument)?;
        let is_printed = self.op.text("debugtype") == Some("print");
        let row =
            tile.sizes.last().and_then(Expr::as_int).filter(|&row| is_printed && row <= MAX_ROW);
        let lines = &tile.sizes[..tile.sizes.len() - usize::from(row.is_some())];
        self.issue(BarrierAll::issue());
        self.for_each(lines, |lowerer, line| {
            let element =
                |at: i64| load_element(&tile, &[line, &[at.into()]].concat(), Caching::Cached);
            lowerer.show((0..row.unwrap_or(1)).map(element).collect())
        })?;
        // The scalar unit has used every element before it issues whatever reuses the tile.
        self.issue(BarrierAll::issue());
        Ok(())
    }

    fn show(&mut self, values: Vec<Expr>) -> Result<()> {
        let prefix = self.required("prefix", Op::text)?;
        match self.required("debugtype", Op::text)? {
            "print" => {
                let is_hex = self.op.int("hex").is_some_and(|hex| hex != 0);
                let part = if is_hex { PrintPart::Hex } else { PrintPart::Value };
                let spaced = |value| [PrintPart::Text(" ".into()), part(value)];
                let prefix = PrintPart::Text(prefix.trim().to_owned());
                let parts = [prefix].into_iter().chain(values.into_iter().flat_map(spaced));
                self.out.push(Action::Print(parts.collect()));
            }
            "assert" => {
                values.into_iter().for_each(|value| self.assert(value.cast(DType::Bool), prefix))
            }
            other => return Err(self.unsupported(format!("the debug operation `{other}`"))),
        }
        Ok(())
    }
}
