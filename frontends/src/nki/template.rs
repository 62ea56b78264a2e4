//! Templates: operations with all of their operands but the tensors.

use serde::Deserialize;
use serde_json::{Map, Value};
use tiletime_isa::instr::{Field, Geometry, Opcode, OperandKind};
use tiletime_isa::{BinaryOp, CompareOp, DType, Named};

/// A template as it is recorded. Instructions and their fields have the names of the `.tile` language.
#[derive(Deserialize)]
pub(super) struct RawTemplate {
    op: String,
    /// The fields that each record gives a tensor for.
    views: Vec<String>,
    /// The others. `NAME_offset` is the register that moves the view `NAME`.
    fields: Map<String, Value>,
}

pub(super) struct Template {
    pub action: Action,
    pub views: Vec<ViewField>,
}

pub(super) enum Action {
    /// Holds the place of a record that was dropped.
    Nothing,
    Issue(Prototype),
    Compute {
        result: u32,
        op: Operator,
        left: Term,
        right: Term,
        /// Whether the result is cut to the 32 bits of a register, unlike an address.
        wraps: bool,
    },
    Load {
        result: u32,
    },
    Store {
        value: Term,
    },
    Loop(Loop),
    /// Ends the innermost loop. `next` is the condition of a `while`.
    End {
        next: Option<Term>,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Operator {
    Binary(BinaryOp),
    Compare(CompareOp),
}

/// A run-time loop. Without a stop and step, it lasts while its counter is not zero.
#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub counter: u32,
    pub start: Term,
    pub counting: Option<(Term, Term)>,
}

/// An integer.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub(super) enum Term {
    Constant(i64),
    Register([u32; 1]),
}

/// An instruction's constant operands, by their positions in its schema.
pub(super) struct Prototype {
    pub opcode: Opcode,
    pub constants: Vec<Option<i64>>,
    pub ramp: Option<Geometry>,
}

pub(super) struct ViewField {
    /// Its position in the instruction's schema, if the instruction takes it.
    pub position: Option<usize>,
    pub writes: bool,
    pub coverage: Coverage,
    /// The register that holds the bytes by which it moves.
    pub offset: Option<u32>,
}

/// What an operand may touch of its tensor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Coverage {
    Pattern,
    /// Its columns in every later partition, as MX scales do.
    Quadrants,
    Anywhere,
}

impl Prototype {
    pub fn position(&self, field: &str) -> Option<usize> {
        self.opcode.schema().fields.iter().position(|known| known.name == field)
    }

    /// The value that the kernel gave a field.
    pub fn given(&self, field: &str) -> Option<i64> {
        self.constants[self.position(field)?]
    }

    pub fn choice<T: Named>(&self, field: &str) -> Option<T> {
        T::ALL.get(self.given(field)? as usize).copied()
    }

    pub fn is_set(&self, field: &str) -> bool {
        self.given(field).is_some_and(|value| value != 0)
    }
}

impl Template {
    /// A plain `dma_copy` or `tensor_copy`.
    pub fn copy(opcode: Opcode) -> Template {
        let view = |at| ViewField {
            position: Some(at),
            writes: at == 0,
            coverage: Coverage::Pattern,
            offset: None,
        };
        let constants = vec![None; opcode.schema().fields.len()];
        Template {
            action: Action::Issue(Prototype { opcode, constants, ramp: None }),
            views: vec![view(0), view(1)],
        }
    }

    pub fn prototype(&self) -> Option<&Prototype> {
        match &self.action {
            Action::Issue(prototype) => Some(prototype),
            _ => None,
        }
    }

    pub fn is(&self, opcode: Opcode) -> bool {
        self.prototype().is_some_and(|it| it.opcode == opcode)
    }

    pub fn is_matmul(&self) -> bool {
        self.prototype()
            .is_some_and(|it| matches!(it.opcode, Opcode::NcMatmul | Opcode::NcMatmulMx))
    }

    /// Whether it takes a tensor for this field.
    pub fn has_view(&self, field: &str) -> bool {
        let position = self.prototype().and_then(|prototype| prototype.position(field));
        position.is_some() && self.views.iter().any(|view| view.position == position)
    }

    /// The registers that it reads, loops aside.
    pub fn registers_read(&self) -> impl Iterator<Item = u32> {
        let terms = match self.action {
            Action::Compute { left, right, .. } => [Some(left), Some(right)],
            Action::Store { value } => [Some(value), None],
            _ => [None, None],
        };
        let terms = terms.into_iter().flatten().filter_map(Term::register);
        terms.chain(self.views.iter().filter_map(|view| view.offset))
    }

    pub fn read(raw: RawTemplate, registers: u32) -> Result<Template, String> {
        let mut fields = Fields { values: raw.fields, registers };
        let mut views = Vec::new();
        for name in &raw.views {
            let offset = fields.optional_term(&format!("{name}_offset"))?.and_then(Term::register);
            let indexed = |index: &str| raw.views.iter().any(|view| view == index);
            let coverage = match name.as_str() {
                _ if offset.is_some() => Coverage::Anywhere,
                "guarded" => Coverage::Anywhere,
                "src" if indexed("gather") => Coverage::Anywhere,
                "dst" if indexed("scatter") => Coverage::Anywhere,
                "dst_scale" | "stationary_scale" | "moving_scale" => Coverage::Quadrants,
                _ => Coverage::Pattern,
            };
            let writes = name.starts_with("dst") || name == "guarded";
            views.push(ViewField { position: None, writes, coverage, offset });
        }
        let action = match (raw.op.as_str(), views.len()) {
            ("nothing", 0) => Action::Nothing,
            ("compute", 0) => fields.computation()?,
            ("load", 1) => Action::Load { result: fields.register("result")? },
            ("store", 1) => Action::Store { value: fields.term("value")? },
            ("for" | "while", 0) => Action::Loop(Loop {
                counter: fields.register("counter")?,
                start: fields.term("start")?,
                counting: fields.optional_term("stop")?.zip(fields.optional_term("step")?),
            }),
            ("end", 0) => Action::End { next: fields.optional_term("next")? },
            (mnemonic, _) => {
                let prototype = fields.prototype(mnemonic)?;
                for (view, name) in views.iter_mut().zip(&raw.views) {
                    view.position = prototype.position(name);
                    if view.position.is_none() && name != "guarded" {
                        return Err(format!("`{mnemonic}` has no operand `{name}`"));
                    }
                }
                Action::Issue(prototype)
            }
        };
        let template = Template { action, views };
        if template.is_matmul()
            && template.views.first().is_none_or(|view| view.position != Some(0))
        {
            return Err("the first view of a matmul must be `dst`".into());
        }
        Ok(template)
    }
}

impl Term {
    fn register(self) -> Option<u32> {
        match self {
            Term::Constant(_) => None,
            Term::Register([register]) => Some(register),
        }
    }
}

struct Fields {
    values: Map<String, Value>,
    registers: u32,
}

impl Fields {
    fn known(&self, register: u32) -> Result<u32, String> {
        (register < self.registers)
            .then_some(register)
            .ok_or(format!("there is no register {register}"))
    }

    fn optional_term(&mut self, name: &str) -> Result<Option<Term>, String> {
        let Some(value) = self.values.remove(name) else { return Ok(None) };
        let term = Term::deserialize(value).map_err(|_| format!("`{name}` is no integer"))?;
        term.register().map(|register| self.known(register)).transpose()?;
        Ok(Some(term))
    }

    fn term(&mut self, name: &str) -> Result<Term, String> {
        self.optional_term(name)?.ok_or_else(|| format!("`{name}` is missing"))
    }

    fn register(&mut self, name: &str) -> Result<u32, String> {
        let number = self.values.remove(name).and_then(|value| u32::deserialize(value).ok());
        self.known(number.ok_or_else(|| format!("`{name}` is no register"))?)
    }

    fn computation(&mut self) -> Result<Action, String> {
        let name = self.values.get("op").and_then(Value::as_str).unwrap_or_default();
        let binary = BinaryOp::from_name(name).map(Operator::Binary);
        let op = binary.or(CompareOp::from_name(name).map(Operator::Compare));
        let op = op.ok_or_else(|| format!("`{name}` is no operator"))?;
        Ok(Action::Compute {
            op,
            result: self.register("result")?,
            left: self.term("left")?,
            right: self.term("right")?,
            wraps: self.values.contains_key("wraps"),
        })
    }

    fn prototype(self, mnemonic: &str) -> Result<Prototype, String> {
        let opcode =
            Opcode::ALL.iter().copied().find(|opcode| opcode.schema().mnemonic == mnemonic);
        let opcode = opcode.ok_or_else(|| format!("`{mnemonic}` is no instruction"))?;
        let fields = opcode.schema().fields;
        let mut prototype = Prototype { opcode, constants: vec![None; fields.len()], ramp: None };
        for (name, value) in &self.values {
            let at =
                prototype.position(name).ok_or(format!("`{mnemonic}` has no operand `{name}`"))?;
            let constant = constant(&fields[at], value, &mut prototype.ramp);
            prototype.constants[at] =
                Some(constant.ok_or(format!("`{name}` of `{mnemonic}` cannot be {value}"))?);
        }
        Ok(prototype)
    }
}

/// Real numbers come as text, so that infinities and NaN survive JSON.
fn constant(field: &Field, value: &Value, ramp: &mut Option<Geometry>) -> Option<i64> {
    match field.kind {
        OperandKind::Choice(names) => Some(names.iter().position(|name| value == name)? as i64),
        OperandKind::Real | OperandKind::Source => {
            Some(value.as_str()?.parse::<f64>().ok()?.to_bits() as i64)
        }
        OperandKind::Switch | OperandKind::Number(_) | OperandKind::Bits => {
            value.as_i64().or(value.as_bool().map(i64::from))
        }
        OperandKind::Ramp => {
            let (offset, axes) = <(i64, Vec<(u64, i64)>)>::deserialize(value).ok()?;
            *ramp = Some(Geometry::new(DType::I32, &axes).ok()?);
            Some(offset)
        }
        OperandKind::Pointer | OperandKind::View => None,
    }
}
