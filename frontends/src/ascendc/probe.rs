//! Finds a kernel's buffers, by following the scalar code of its first block.
//!
//! Their sizes come from arguments and from tiling data in global memory, which are both known at the
//! launch. The probe issues nothing, and gives up at a branch on what the kernel has computed.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow::{self, Break, Continue};

use tiletime_isa::instr::Opcode;
use tiletime_isa::limits::{REGIONS, TENSOR_BYTES};
use tiletime_isa::{
    Action, Builtin, CoreKind, CoreProgram, DType, Expr, Named, Node, Place, PrintPart, Program,
    Region, Space, Stmt, VarId, num,
};

use super::Launch;
use super::buffers::{PLACED, Placement, TYPED};

/// The statements that are followed after the last news.
const PATIENCE: u32 = 20_000;
/// The buffers that are declared for one line. A line that places more computes addresses in a loop.
const PER_LINE: usize = 64;

/// Why a list of statements is left.
enum Leave {
    Loop,
    Turn,
    Program,
}

struct Probe<'a> {
    program: &'a Program,
    launch: &'a Launch<'a>,
    /// The variables and elements that were assigned. `None` is a value that only a run knows.
    values: HashMap<(VarId, u64), Option<u64>>,
    found: Vec<Placement>,
    types: BTreeMap<u16, DType>,
    /// Whether it has come to a copy.
    has_copied: bool,
    patience: u32,
}

/// Whether the first block's core of this kind issues a copy, as far as its code can be followed.
pub(super) fn copies(program: &Program, launch: &Launch<'_>, kind: CoreKind) -> bool {
    let mut probe = Probe::new(program, launch);
    program.cores.iter().filter(|core| core.kind == kind).for_each(|core| probe.follow(core));
    probe.has_copied
}

/// The buffers, and the type of the first `GlobalTensor` in each allocation.
pub(super) fn run<'a>(
    program: &'a Program,
    launch: &'a Launch<'a>,
) -> (Vec<Placement>, BTreeMap<u16, DType>) {
    let mut probe = Probe::new(program, launch);
    program.cores.iter().for_each(|core| probe.follow(core));
    // Views that an author lays over each other are one piece of data, and stay bare addresses.
    let meet = |a: &Placement, b: &Placement| {
        a != b && a.space == b.space && a.address < b.end() && b.address < a.end()
    };
    let is_aliased =
        |it: &Placement| it.may_alias && probe.found.iter().any(|other| meet(it, other));
    (probe.found.iter().filter(|it| !is_aliased(it)).cloned().collect(), probe.types)
}

impl<'a> Probe<'a> {
    fn new(program: &'a Program, launch: &'a Launch<'a>) -> Self {
        let (values, found, types) = Default::default();
        Probe { program, launch, values, found, types, has_copied: false, patience: 0 }
    }

    fn follow(&mut self, core: &CoreProgram) {
        (self.values, self.patience) = (HashMap::new(), PATIENCE);
        let _ = self.block(&core.body);
    }

    fn block(&mut self, body: &[Stmt]) -> ControlFlow<Leave> {
        body.iter().try_for_each(|stmt| self.statement(stmt))
    }

    fn statement(&mut self, stmt: &Stmt) -> ControlFlow<Leave> {
        let known = |value: Option<u64>| value.map_or(Break(Leave::Program), Continue);
        self.patience = known(self.patience.checked_sub(1).map(u64::from))? as u32;
        match &stmt.action {
            Action::Assign(place, value) => {
                _ = self.values.insert((place.var, known(self.index(place))?), self.value(value))
            }
            Action::If(condition, then, otherwise) => {
                self.block(if known(self.value(condition))? == 0 { otherwise } else { then })?;
            }
            Action::While(_, body) => loop {
                match self.block(body) {
                    Break(Leave::Loop) => break,
                    Break(Leave::Program) => return Break(Leave::Program),
                    _ => {}
                }
            },
            Action::For { var, end, body, .. } => {
                for count in 0..known(self.value(end))? {
                    self.values.insert((*var, 0), Some(count));
                    self.block(body)?;
                }
            }
            Action::Break => return Break(Leave::Loop),
            Action::Continue => return Break(Leave::Turn),
            Action::Assert(holds, _) if self.value(holds) != Some(0) => {}
            Action::Assert(..) | Action::Refuse(_) => return Break(Leave::Program),
            Action::Issue(issue) if issue.opcode == Opcode::BurstCopy => self.has_copied = true,
            Action::Print(parts) => _ = self.hear(stmt, parts),
            _ => self.values.extend(stmt.results().iter().map(|place| ((place.var, 0), None))),
        }
        Continue(())
    }

    fn index(&self, place: &Place) -> Option<u64> {
        place.index.as_deref().map_or(Some(0), |index| self.value(index))
    }

    fn value(&self, expr: &Expr) -> Option<u64> {
        match &expr.node {
            Node::Read(place) => {
                self.values.get(&(place.var, self.index(place)?)).copied().unwrap_or(Some(0))
            }
            Node::Builtin(builtin) => {
                Some(if *builtin == Builtin::Blocks { self.launch.blocks() } else { 0 })
            }
            Node::Load(pointer, _) => {
                let (tensor, offset) =
                    super::allocation(self.value(pointer)?, self.launch.tensors.len())?;
                let rest = (*self.launch.contents.get(usize::from(tensor))?)?
                    .get(usize::try_from(offset).ok()?..)?;
                let bytes = rest.get(..expr.dtype.bytes_for(1) as usize)?;
                Some(num::wrap(
                    expr.dtype,
                    bytes.iter().rev().fold(0, |bits, &it| bits << 8 | u64::from(it)),
                ))
            }
            _ => {
                let mut operands = [0; 3];
                for (value, operand) in operands.iter_mut().zip(expr.operands()) {
                    *value = self.value(operand)?;
                }
                expr.apply(operands)
            }
        }
    }

    fn hear(&mut self, stmt: &Stmt, parts: &[PrintPart]) -> Option<()> {
        let [PrintPart::Text(what), values @ ..] = parts else { return None };
        let value =
            |part: &PrintPart| if let PrintPart::Value(it) = part { self.value(it) } else { None };
        match (what.as_str(), &values.iter().map(value).collect::<Option<Vec<_>>>()?[..]) {
            (PLACED, &[space, address, bytes, copies, may_alias]) => {
                let (site, space) =
                    (self.program.site(stmt.site).cloned(), *Space::ALL.get(space as usize)?);
                let new = Placement {
                    site,
                    space,
                    address,
                    bytes,
                    copies,
                    may_alias: may_alias != 0,
                    dtype: None,
                };
                let of_line = || self.found.iter().filter(|it| it.site == new.site);
                let is_known = of_line().any(|it| Placement { dtype: None, ..it.clone() } == new);
                let size = bytes.checked_mul(copies).filter(|&size| size > 0)?;
                let has_room = self.found.len() < REGIONS / 16 && address.max(size) <= TENSOR_BYTES;
                if of_line().count() == PER_LINE || is_known || !has_room {
                    return None;
                }
                self.found.push(new);
            }
            (TYPED, &[pointer, dtype]) => {
                let dtype = *DType::ALL.get(dtype as usize)?;
                if let Some((tensor, _)) = super::allocation(pointer, self.launch.tensors.len()) {
                    self.types.entry(tensor).or_insert(dtype);
                }
                let (region, at) = Region::split(pointer as i64)?;
                let holds = |it: &&mut Placement| {
                    Region::Memory(it.space) == region
                        && (it.address..it.end()).contains(&(at as u64))
                };
                let untyped =
                    self.found.iter_mut().rev().find(holds).filter(|it| it.dtype.is_none())?;
                untyped.dtype = Some(dtype);
            }
            _ => return None,
        }
        self.patience = PATIENCE;
        Some(())
    }
}
