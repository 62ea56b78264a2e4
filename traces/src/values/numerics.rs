//! What each source line lost to the range and the precision of its types.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tiletime_isa::{DType, Loss, LossKind};

use super::{format_value, json_number};
use crate::summary::BOLD;
use crate::{Printer, format_count};

/// The stored form of a [`Loss`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LineLoss {
    /// The source file; empty if there is none.
    pub file: String,
    /// The line there.
    pub line: u32,
    /// What happened.
    pub kind: LossKind,
    /// The instruction's name.
    pub op: String,
    /// The type of its results.
    pub dtype: DType,
    /// How often it happened.
    pub count: u64,
    /// How many results the operation had, or how many terms if it is a reduction.
    pub of: u64,
    /// The block of the example.
    pub block: u32,
    /// The example's operands, if they are few.
    pub operands: Vec<Value>,
    /// The example's result.
    pub result: Value,
}

impl From<Loss> for LineLoss {
    fn from(loss: Loss) -> LineLoss {
        let Loss { site, kind, operation, dtype, count, of, block, operands, result } = loss;
        let (file, line) = site.map_or((String::new(), 0), |it| (it.file.to_string(), it.line));
        let (operands, result) =
            (operands.into_iter().map(json_number).collect(), json_number(result));
        LineLoss {
            file,
            line,
            kind,
            op: operation.into(),
            dtype,
            count,
            of,
            block,
            operands,
            result,
        }
    }
}

impl LineLoss {
    fn describe(&self) -> String {
        let LineLoss { kind, op, dtype, block, .. } = self;
        let operands: Vec<_> =
            self.operands.iter().map(|it| format_value(DType::F32, it)).collect();
        let result = format_value(DType::F32, &self.result);
        let what = match kind {
            LossKind::Overflow => "results overflowed",
            LossKind::Underflow => "results fell to zero",
            LossKind::Absorbed => "terms were absorbed",
            LossKind::DivisionByZero => "results are infinite because an operand was zero",
            LossKind::Invalid => "results are NaN",
        };
        let example = match (kind, &operands[..]) {
            (LossKind::Absorbed, [sum, term]) => format!("the largest is {term}, added to {sum}"),
            (_, []) => format!("the first is {result}"),
            _ => format!("first, {} gave {result}", operands.join(" and ")),
        };
        let [count, of] = [self.count, self.of].map(format_count);
        format!("`{op}` in {dtype}: {count} of {of} {what}; {example} in block {block}")
    }
}

impl Printer {
    /// Each loss under its source line.
    pub(crate) fn numerics(&mut self, losses: &[LineLoss]) -> String {
        let heading = self.paint(BOLD, "numerics:");
        if losses.is_empty() {
            return format!("{heading} nothing overflowed, fell to zero or was absorbed\n");
        }
        let remarks = losses.iter().map(|loss| (&*loss.file, loss.line, loss.describe()));
        format!("{heading}\n{}", self.by_line(remarks))
    }
}
