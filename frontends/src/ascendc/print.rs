//! `printf` in a kernel.

use tiletime_isa::{Action, DType, Expr, PrintPart};

use super::arithmetic::signed;
use super::lowerer::{Frame, Lowered, Lowerer};
use crate::llvm::{Sign, Typed};

impl<'a> Lowerer<'a, '_> {
    /// Prints a line for each of the format's. Numbers are decimal, whatever their conversion says,
    /// and those that it wants in hexadecimal say so.
    pub(super) fn print(
        &mut self,
        frame: &mut Frame<'a>,
        format: &Typed,
        values: &[Typed],
    ) -> Lowered<()> {
        let (format, mut values) = (self.text(frame, format)?, values.iter());
        for mut rest in format.lines() {
            let mut parts = Vec::new();
            while let Some((before, conversion)) = rest.split_once('%') {
                let end = conversion.find(|it: char| {
                    it == '%' || (it.is_ascii_alphabetic() && !"hlzjt".contains(it))
                });
                let letter = end.map_or("%", |end| &conversion[end..=end]);
                rest = end.map_or("", |end| &conversion[end + 1..]);
                let is_hexadecimal = ["x", "X", "p"].contains(&letter);
                let before = if is_hexadecimal { before.trim_end_matches("0x") } else { before };
                parts.push(PrintPart::Text(before.into()));
                match (letter, (letter != "%").then(|| values.next()).flatten()) {
                    (_, None) => parts.push(PrintPart::Text("%".into())),
                    ("s", Some(text)) => parts.push(PrintPart::Text(
                        self.text(frame, text)?.trim_end_matches('\n').into(),
                    )),
                    (_, Some(typed)) => {
                        let sign = if ["d", "i"].contains(&letter) {
                            Sign::Signed
                        } else {
                            Sign::Unsigned
                        };
                        parts.push(PrintPart::Value(shortest(signed(
                            self.scalar(frame, typed)?,
                            &typed.ty,
                            sign,
                        ))));
                        parts.extend(is_hexadecimal.then(|| PrintPart::Text(" (decimal)".into())));
                    }
                }
            }
            parts.push(PrintPart::Text(rest.into()));
            self.out.push(Action::Print(parts));
        }
        Ok(())
    }
}

/// C passes a `float` as a `double`, whose digits would be noise.
fn shortest(value: Expr) -> Expr {
    if value.dtype == DType::F64 { value.cast(DType::F32) } else { value }
}
