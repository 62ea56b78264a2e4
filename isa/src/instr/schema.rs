//! What an instruction's declaration says about it.

use super::{AccessKind, OperandKind};

/// How an instruction's results depend on what it reads. Undefined data flows by this rule, unless
/// the instruction has a finer one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Each result is one element of its source.
    Move,
    /// Each result depends on the element at the same place in each operand.
    Map,
    /// Each result depends on one group of elements.
    Reduce,
    /// Each result depends on a row of one operand and a column of another.
    Product,
    /// Any result may depend on anything that it reads.
    Opaque,
    /// It orders other work, and has no result.
    Sync,
}

/// What an instruction does through an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It reads data.
    Read,
    /// It writes.
    Write,
    /// It reads and then writes, unless a mode says to overwrite.
    Update,
    /// It reads data that says where the other operands' elements go, within their extents.
    Route,
    /// It reads data that decides which bytes of memory it touches.
    Index,
    /// It uses what its engine keeps between instructions, unless the operand has its default.
    State,
}

impl Role {
    /// What happens to the operand's bytes.
    #[inline]
    pub const fn access(self) -> AccessKind {
        match self {
            Role::Read | Role::Route | Role::Index | Role::State => AccessKind::Read,
            Role::Write => AccessKind::Write,
            Role::Update => AccessKind::Update,
        }
    }

    /// The role in a mode that `overwrites` what would otherwise be updated.
    #[inline]
    pub(super) const fn overwriting(self, overwrites: bool) -> Role {
        if overwrites && matches!(self, Role::Update) { Role::Write } else { self }
    }
}

/// The description of one operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name.
    pub name: &'static str,
    /// What it may be.
    pub kind: OperandKind,
    /// What the instruction does through it. Every operand that can point at memory has one.
    pub role: Option<Role>,
    /// Its value when left out; without one it is required.
    pub default: Option<i64>,
    /// What it means.
    pub doc: &'static str,
}

impl Field {
    /// Whether the instruction writes through it.
    pub const fn is_written(&self) -> bool {
        matches!(self.role, Some(role) if role.access().writes())
    }
}

/// The description of an instruction.
#[derive(Debug, PartialEq, Eq)]
pub struct Schema {
    /// Its name in the text form.
    pub mnemonic: &'static str,
    /// What it does.
    pub doc: &'static str,
    /// How its results depend on what it reads.
    pub class: Class,
    /// [`Role::State`] if it uses its engine's state whatever its operands are.
    pub role: Option<Role>,
    /// Its operands.
    pub fields: &'static [Field],
}

impl Schema {
    /// Whether it uses what its engine keeps between instructions. `is_given` says whether the
    /// operand at a position may differ from its default.
    pub fn uses_state(&self, is_given: impl Fn(usize) -> bool) -> bool {
        let mut roles = self.fields.iter().map(|field| field.role).enumerate();
        self.role == Some(Role::State)
            || roles.any(|(position, role)| role == Some(Role::State) && is_given(position))
    }

    /// The position of an operand. In a constant, a name that it lacks does not compile.
    pub(super) const fn position_of(&self, name: &str) -> usize {
        let mut position = 0;
        while !self.fields[position].name.eq_ignore_ascii_case(name) {
            position += 1;
        }
        position
    }

    pub(super) const fn role_of(&self, name: &str) -> Role {
        self.fields[self.position_of(name)].role.expect("the operand has a role")
    }

    /// Stops the build if an operand could reach memory unseen by the checks.
    pub(super) const fn assert_roles(&self) {
        let mut fields = self.fields;
        while let [field, rest @ ..] = fields {
            assert!(field.role.is_some() || !field.kind.can_point(), "a pointer needs a role");
            fields = rest;
        }
    }
}
