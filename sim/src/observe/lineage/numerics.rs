//! `--numerics`: holds each result against its operands, and counts what was lost on each line.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use tiletime_isa::num::{self, Overflow};
use tiletime_isa::{DType, Loss, LossKind, Rounding, SiteId};

use super::{Cell, Links, Math, Operation, Origin, Peek, Rule, Source};
use crate::plan::Plan;

/// How many wide sums are remembered in case they are narrowed.
const REMEMBERED_SUMS: usize = 1 << 20;

/// An operation of one line, with the type of its results.
type Line = (SiteId, &'static str, DType);

/// A result that is about to be written.
struct Pending {
    cell: Cell,
    operation: Operation,
    operands: Range<usize>,
}

#[derive(Default)]
pub(super) struct Census {
    /// The operation in hand: its block and line, its results, and their operands.
    place: Option<(u32, SiteId)>,
    pending: Vec<Pending>,
    operands: Vec<f64>,
    /// Whether all that a matrix product reads is finite.
    factors_are_finite: bool,
    /// The results of each line, or the terms if it sums.
    counts: BTreeMap<Line, u64>,
    losses: BTreeMap<(Line, LossKind), Loss>,
    /// A unit without 16-bit arithmetic adds in fp32, and loses the small term only when it converts
    /// the sum back. These are such sums by their bits, each with its line and its two terms.
    wide_sums: HashMap<u64, (Line, [f64; 2])>,
}

/// Reads the operands of the operation in hand.
struct Gather<'a, 'p> {
    census: &'a mut Census,
    peek: &'a mut Peek<'p>,
}

impl Links for Gather<'_, '_> {
    fn heeds(&self, math: Math, _: Cell, _: u64) -> bool {
        !math.moves()
    }

    fn link(
        &mut self,
        operation: Operation,
        results: &mut dyn Iterator<Item = Cell>,
        sources: &mut dyn Iterator<Item = Source>,
    ) {
        if operation.math.moves() {
            return;
        }
        let Census { pending, operands, factors_are_finite, .. } = self.census;
        let start = operands.len();
        let mut values = sources.filter_map(|source| match source {
            Source::Value(cell) => (self.peek)(cell).map(|(bits, _)| num::decode(cell.dtype, bits)),
            Source::Number(number) => Some(number),
            Source::Control(_) => None,
        });
        match operation.math {
            Math::Product | Math::ProductOperand => {
                *factors_are_finite &= values.all(f64::is_finite)
            }
            _ => operands.extend(values),
        }
        if operation.math != Math::ProductOperand {
            let operands = start..operands.len();
            let numbers = results.filter(|cell| cell.dtype != DType::Bool);
            pending.extend(numbers.map(|cell| Pending {
                cell,
                operation,
                operands: operands.clone(),
            }));
        }
    }
}

impl Census {
    pub fn begin(&mut self, origin: Origin, rule: &impl Rule, peek: &mut Peek<'_>) {
        self.pending.clear();
        self.operands.clear();
        (self.place, self.factors_are_finite) = (Some((origin.block, origin.site)), true);
        rule(&mut Gather { census: self, peek });
    }

    pub fn end(&mut self, peek: &mut Peek<'_>) {
        let Some((block, site)) = self.place.take() else { return };
        let (pending, operands) =
            (std::mem::take(&mut self.pending), std::mem::take(&mut self.operands));
        let line = |it: &Pending| (site, it.operation.name, it.cell.dtype);
        for alike in pending.chunk_by(|a, b| line(a) == line(b)) {
            let (line, mut count) = (line(&alike[0]), 0);
            let range = range_of(line.2);
            for Pending { cell, operation, operands: own } in alike {
                // Padding lanes hold anything, and reach no output.
                let Some((bits, true)) = peek(*cell) else { continue };
                let (result, operands) = (num::decode(cell.dtype, bits), &operands[own.clone()]);
                let is_sum = matches!(operation.math, Math::TreeSum | Math::SerialSum);
                count += if is_sum { operands.len() as u64 } else { 1 };
                if operation.math != Math::Product || self.factors_are_finite {
                    self.judge((block, line), operation.math, (operands, result), range);
                }
            }
            *self.counts.entry(line).or_default() += count;
        }
        (self.pending, self.operands) = (pending, operands);
    }

    fn judge(
        &mut self,
        place @ (block, line): (u32, Line),
        math: Math,
        (operands, result): (&[f64], f64),
        range: [f64; 2],
    ) {
        if let Some(kind) = exception(math, line.2, (operands, result), range) {
            return self.count(place, kind, operands, result);
        }
        if !line.2.is_float() || !result.is_finite() {
            return;
        }
        let terms = match (math, operands) {
            (Math::Add, &[a, b]) => [a, b],
            (Math::Sub, &[a, b]) => [a, -b],
            (Math::Fma, &[a, b, c]) => [c, a * b],
            (Math::TreeSum, _) => {
                self.sum_as_tree(place, operands);
                return;
            }
            (Math::SerialSum, _) => {
                let terms = operands.iter().copied();
                terms.reduce(|sum, term| self.add(place, DType::F32, [sum, term]));
                return;
            }
            (Math::Convert, &[wide]) if wide != result && !self.wide_sums.is_empty() => {
                if let Some(&((site, name, _), terms)) = self.wide_sums.get(&wide.to_bits())
                    && terms[0] == result
                {
                    self.count((block, (site, name, line.2)), LossKind::Absorbed, &terms, result);
                }
                return;
            }
            _ => return,
        };
        let terms @ [large, small] = larger_first(terms);
        if small != 0.0 && result == large {
            self.count(place, LossKind::Absorbed, &terms, result);
        } else if line.2 == DType::F32 && small != 0.0 && small.abs() <= large.abs() / 256.0 {
            // The lowest bits of an fp32 are zero in every 16-bit float.
            if (large as f32).to_bits().trailing_zeros() >= 13 {
                if self.wide_sums.len() == REMEMBERED_SUMS {
                    self.wide_sums.clear();
                }
                self.wide_sums.insert(result.to_bits(), (line, terms));
            }
        }
    }

    fn sum_as_tree(&mut self, place: (u32, Line), terms: &[f64]) -> f64 {
        if terms.len() < 2 {
            return terms.first().copied().unwrap_or(0.0);
        }
        let (low, high) = terms.split_at(terms.len().next_power_of_two() / 2);
        let halves = [self.sum_as_tree(place, low), self.sum_as_tree(place, high)];
        self.add(place, place.1.2, halves)
    }

    /// One addition inside a reduction, which no register shows.
    fn add(&mut self, place: (u32, Line), dtype: DType, terms: [f64; 2]) -> f64 {
        let terms @ [large, small] = larger_first(terms);
        let sum = match dtype {
            DType::F32 => ((large + small) as f32).into(),
            _ => rounded(dtype, large + small, Overflow::Ieee),
        };
        if small != 0.0 && sum == large && sum.is_finite() {
            self.count(place, LossKind::Absorbed, &terms, sum);
        }
        sum
    }

    #[cold]
    fn count(&mut self, (block, line): (u32, Line), kind: LossKind, operands: &[f64], result: f64) {
        let (_, operation, dtype) = line;
        let example = |count| Loss {
            site: None,
            kind,
            operation,
            dtype,
            count,
            of: 0,
            block,
            operands: if operands.len() <= 3 { operands.to_vec() } else { Vec::new() },
            result,
        };
        let loss = self.losses.entry((line, kind)).or_insert_with(|| example(0));
        // Of absorbed terms the largest says most.
        if kind == LossKind::Absorbed && operands[1].abs() > loss.operands[1].abs() {
            *loss = example(loss.count);
        }
        loss.count += 1;
    }

    /// In the order of their lines.
    pub fn losses(&mut self, plan: &Plan) -> Vec<Loss> {
        let complete = |((line @ (site, name, _), _), loss): ((Line, _), Loss)| {
            let of = self.counts.get(&line).or(self.counts.get(&(site, name, DType::F32)));
            let of = of.map_or(loss.count, |&of| of.max(loss.count));
            Loss { site: plan.program.site(site).cloned(), of, ..loss }
        };
        let mut losses: Vec<_> =
            std::mem::take(&mut self.losses).into_iter().map(complete).collect();
        losses.sort_by(|a, b| a.site.cmp(&b.site));
        losses
    }
}

fn larger_first([a, b]: [f64; 2]) -> [f64; 2] {
    if a.abs() >= b.abs() { [a, b] } else { [b, a] }
}

fn rounded(dtype: DType, value: f64, overflow: Overflow) -> f64 {
    num::decode(dtype, num::encode(dtype, value, Rounding::NearestEven, overflow))
}

/// The least and the greatest finite value of a type.
fn range_of(dtype: DType) -> [f64; 2] {
    [f64::MIN, f64::MAX].map(|end| rounded(dtype, end, Overflow::Saturate))
}

/// The exception that IEEE 754 would signal. Integers that wrap or saturate count as overflowing.
fn exception(
    math: Math,
    dtype: DType,
    (operands, result): (&[f64], f64),
    [least, greatest]: [f64; 2],
) -> Option<LossKind> {
    if dtype.is_float() && result != 0.0 && result.abs() < greatest {
        return None;
    }
    if operands.iter().any(|operand| operand.is_nan()) {
        return None;
    }
    if result.is_nan() {
        // Some 8-bit floats have no infinity.
        return Some(if math == Math::Convert { LossKind::Overflow } else { LossKind::Invalid });
    }
    if !operands.iter().all(|operand| operand.is_finite()) {
        return None;
    }
    let has_zero = operands.contains(&0.0);
    if result.is_infinite() {
        let has_pole = has_zero && matches!(math, Math::Div | Math::NonZero | Math::Other);
        return Some(if has_pole { LossKind::DivisionByZero } else { LossKind::Overflow });
    }
    if dtype.is_float() && result == 0.0 {
        let keeps_sign = matches!(math, Math::Convert | Math::Mul | Math::Div | Math::NonZero);
        return (keeps_sign && !has_zero && !operands.is_empty()).then_some(LossKind::Underflow);
    }
    let exact = match (math, operands) {
        (Math::Convert, &[value]) => value,
        // Unsigned arithmetic is meant to wrap.
        _ if dtype.is_integer() && !dtype.is_signed_integer() => return None,
        (Math::Add | Math::TreeSum | Math::SerialSum, _) => operands.iter().sum(),
        (Math::Sub, &[a, b]) => a - b,
        (Math::Mul, &[a, b]) => a * b,
        (Math::Fma, &[a, b, c]) => a * b + c,
        _ => return None,
    };
    // What is a little past the end is rounded to it.
    let slack = if dtype.is_float() { greatest / 16.0 } else { 1.0 };
    (exact - greatest >= slack || least - exact >= slack).then_some(LossKind::Overflow)
}
