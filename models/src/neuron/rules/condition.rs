//! The conditions from which the [table of rules](super::table) is made.

use tiletime_isa::instr::neuron::{Alu, Dge, Function, ReduceCmd};
use tiletime_isa::instr::{Instr, OperandValue, View};
use tiletime_isa::{DType, Named, Pipe, Space};

use super::{Rule, listed};

/// The name of an operand in its instruction's schema.
type Operand = &'static str;

/// A statement about one instruction. One about a tile holds if that operand is a number or absent.
#[derive(Clone, Copy)]
pub(super) enum Condition {
    /// The core is of this generation or a later one.
    Since(u8),
    Before(u8),
    On(&'static [Pipe]),
    Type(Operand, &'static [DType]),
    NotType(Operand, &'static [DType]),
    SameType(Operand, Operand),
    In(Operand, Space),
    IsTile(Operand),
    /// The operand is the number 0, or a switch that is off.
    IsZero(Operand),
    IsSet(Operand),
    /// The least and the most elements in a partition.
    Elements(Operand, usize, usize),
    /// The least and the greatest value of a number, or of the start of a ramp.
    Within(Operand, i64, i64),
    Op(Operand, &'static [Alu]),
    NotOp(Operand, &'static [Alu]),
    Computes(&'static [Function]),
    Command(&'static [ReduceCmd]),
    Descriptors(&'static [Dge]),
    /// What the other conditions cannot say, and the words for it.
    Holds(fn(&Instr) -> bool, &'static str),
}

/// An instruction on a generation of cores.
pub(super) struct Subject<'a> {
    pub instr: &'a Instr,
    pub engine: Pipe,
    pub generation: u8,
    pub operands: &'a [OperandValue],
}

impl Subject<'_> {
    fn operand(&self, name: Operand) -> &OperandValue {
        let fields = self.instr.opcode().schema().fields;
        let position = fields.iter().position(|field| field.name == name);
        &self.operands[position.expect("a rule names operands of its own instruction")]
    }

    fn tile(&self, name: Operand) -> Option<&View> {
        if let OperandValue::View(view) = self.operand(name) { Some(view) } else { None }
    }

    fn dtype(&self, name: Operand) -> Option<DType> {
        self.tile(name).map(|view| view.dtype())
    }

    fn raw(&self, name: Operand) -> Option<i64> {
        if let OperandValue::Raw(raw) = self.operand(name) { Some(*raw) } else { None }
    }

    fn number(&self, name: Operand) -> Option<f64> {
        match self.operand(name) {
            OperandValue::Ramp(ramp) => Some(ramp.offset as f64),
            _ => self.raw(name).map(|bits| f64::from_bits(bits as u64)),
        }
    }

    fn choice<T: Named>(&self, name: Operand) -> T {
        T::ALL[self.raw(name).unwrap_or(0) as usize]
    }

    pub fn meets(&self, condition: &Condition) -> bool {
        use Condition::*;
        match *condition {
            Since(generation) => self.generation >= generation,
            Before(generation) => self.generation < generation,
            On(engines) => engines.contains(&self.engine),
            Type(name, types) => self.dtype(name).is_none_or(|it| types.contains(&it)),
            NotType(name, types) => self.dtype(name).is_none_or(|it| !types.contains(&it)),
            SameType(a, b) => self.dtype(a).zip(self.dtype(b)).is_none_or(|(a, b)| a == b),
            In(name, space) => self.tile(name).is_none_or(|it| it.at.space == space),
            IsTile(name) => self.tile(name).is_some(),
            IsZero(name) => self.raw(name) == Some(0),
            IsSet(name) => self.raw(name) != Some(0),
            Elements(name, least, most) => {
                self.tile(name).is_none_or(|it| (least..=most).contains(&it.row_len()))
            }
            Within(name, least, most) => {
                self.number(name).is_none_or(|it| (least as f64..=most as f64).contains(&it))
            }
            Op(name, ops) => ops.contains(&self.choice(name)),
            NotOp(name, ops) => !ops.contains(&self.choice(name)),
            Computes(functions) => functions.contains(&self.choice("function")),
            Command(commands) => commands.contains(&self.choice("reduce")),
            Descriptors(modes) => modes.contains(&self.choice("dge")),
            Holds(holds, _) => holds(self.instr),
        }
    }

    pub fn check(&self, condition: &Condition) -> Rule {
        if self.meets(condition) { Ok(()) } else { Err(self.breach(condition)) }
    }

    fn breach(&self, condition: &Condition) -> String {
        use Condition::*;
        let dtype = |name| listed(self.dtype(name).as_slice());
        let op = |name| self.choice::<Alu>(name);
        match *condition {
            Since(generation) => format!("it needs NeuronCore-v{generation} or later"),
            Before(generation) => format!("it needs a core before NeuronCore-v{generation}"),
            On(engines) => format!("it runs on {}, not on {}", listed(engines), self.engine),
            Type(name, types) => format!("`{name}` must be {}, not {}", listed(types), dtype(name)),
            NotType(name, _) => format!("`{name}` cannot be {}", dtype(name)),
            SameType(a, b) => format!("`{a}` must be {} like `{b}`, not {}", dtype(b), dtype(a)),
            In(name, Space::Gm) => format!("`{name}` must be in HBM"),
            In(name, space) => format!("`{name}` must be in {space}"),
            IsTile(name) => format!("`{name}` must be a tile, not a number"),
            IsZero(name) => format!("`{name}` must be left out"),
            IsSet(name) => format!("`{name}` must be given"),
            Elements(name, least, most) => {
                let len = self.tile(name).map_or(0, |it| it.row_len());
                let range = if least == most { String::new() } else { format!(" to {most}") };
                format!("`{name}` has {len} elements, not {least}{range}")
            }
            Within(name, least, most) => format!("`{name}` must be from {least} to {most}"),
            Op(name, ops) => format!("`{name}` must be {}, not `{}`", listed(ops), op(name)),
            NotOp(name, _) => format!("`{name}` cannot be `{}`", op(name)),
            Computes(functions) => format!("`function` must be {}", listed(functions)),
            Command(commands) => format!("`reduce` must be {}", listed(commands)),
            Descriptors(modes) => format!("`dge` must be {}", listed(modes)),
            Holds(_, words) => words.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::table::ROWS;
    use super::Condition::*;

    #[test]
    fn every_rule_names_operands_of_its_instruction() {
        for row in ROWS {
            let schema = row.opcode.schema();
            for condition in [row.when, row.errors, row.warnings].concat() {
                let names = match condition {
                    Since(_) | Before(_) | On(_) | Holds(..) => vec![],
                    SameType(a, b) => vec![a, b],
                    Type(name, _)
                    | NotType(name, _)
                    | In(name, _)
                    | Op(name, _)
                    | NotOp(name, _) => vec![name],
                    IsTile(name)
                    | IsZero(name)
                    | IsSet(name)
                    | Elements(name, ..)
                    | Within(name, ..) => vec![name],
                    Computes(_) => vec!["function"],
                    Command(_) => vec!["reduce"],
                    Descriptors(_) => vec!["dge"],
                };
                for name in names {
                    let is_known = schema.fields.iter().any(|field| field.name == name);
                    assert!(is_known, "`{}` has no `{name}`", schema.mnemonic);
                }
            }
        }
    }
}
