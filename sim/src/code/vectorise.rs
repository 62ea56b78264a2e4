//! Which of a scalar unit's loops can take many turns at once, with a lane for each.
//!
//! Such a loop is counted, has no loop inside it, and its only effects are loads and stores. What depends on a register
//! that is carried from turn to turn, such as a running sum, is set apart to run turn by turn. Whether turns depend on
//! one another through memory shows only in their addresses, so that is left to the run.

use std::ops::Range;

use tiletime_isa::{Caching, DType, SiteId};

use super::{Code, Effect, Op, Reg};

/// The most ops in a loop's body. Finding its carried registers takes time in the square of that.
const MOST_OPS: usize = 1 << 10;

#[derive(Debug, Default)]
pub(crate) struct Loops {
    loops: Vec<Loop>,
    /// The loop around each position, up to the end of the last.
    around: Vec<Option<u32>>,
}

/// A loop's body, in registers of its own. Its counter is register 0.
#[derive(Debug, Default)]
pub(crate) struct Loop {
    /// The code's register for each of its own, but for the last ones, which hold what `serial` computes for stores.
    pub registers: Vec<Reg>,
    pub register_count: usize,
    /// The code's registers for the counter's step and end.
    pub step: Reg,
    pub end: Reg,
    /// One for each op.
    pub steps: Vec<Step>,
    pub serial: Serial,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    Compute {
        op: Op,
        dst: Reg,
        divides: bool,
    },
    /// To the step at `to`, unless `condition` holds.
    Jump {
        condition: Option<Reg>,
        to: usize,
    },
    Access(Element),
    /// It is part of [`Loop::serial`].
    Serial {
        divides: bool,
        is_store: bool,
    },
}

/// A load or store.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Element {
    pub is_store: bool,
    pub dtype: DType,
    pub pointer: Reg,
    /// The register that it loads or stores.
    pub data: Reg,
    pub caching: Caching,
    pub site: SiteId,
    /// Its place in the body.
    pub position: usize,
}

/// What depends on carried registers. It follows the other steps, none of which needs it.
#[derive(Debug, Default)]
pub(crate) struct Serial {
    pub ops: Vec<Op>,
    /// The registers that it takes from the lanes, and those that it writes.
    pub inputs: Vec<Reg>,
    pub written: Vec<Reg>,
    /// What it leaves in the lanes for its stores.
    pub outputs: Vec<Reg>,
    pub stores: Vec<Element>,
}

impl Loops {
    pub fn find(code: &Code) -> Loops {
        let mut found = Loops::default();
        for (last, &op) in code.ops.iter().enumerate().filter(|_| !code.states_its_work) {
            if let (Op::LoopNext { counter, step, end, .. }, Some(head)) = (op, code.target(last))
                && let Some(body) = Loop::of(code, head..last, [counter, step, end])
            {
                found.around.resize(head, None);
                found.around.resize(last + 1, Some(found.loops.len() as u32));
                found.loops.push(body);
            }
        }
        found
    }

    #[inline(always)]
    pub fn around(&self, pc: usize) -> Option<&Loop> {
        Some(&self.loops[(*self.around.get(pc)?)? as usize])
    }
}

impl Loop {
    fn of(
        code: &Code,
        body: Range<usize>,
        control @ [counter, step, end]: [Reg; 3],
    ) -> Option<Loop> {
        (body.len() <= MOST_OPS).then_some(())?;
        let mut found = Loop { registers: vec![counter], step, end, ..Loop::default() };
        for at in body.clone() {
            (!control.iter().any(|it| code.written(code.ops[at]).contains(it))).then_some(())?;
            let step = found.translate(code, at, &body)?;
            found.steps.push(step);
        }
        found.register_count = found.registers.len();
        let carried = found.carried();
        if carried.contains(&true) {
            found.set_apart(carried)?;
        }
        code.has_effects(body).then_some(found)
    }

    /// Its own register for one of the code's.
    fn own(&mut self, register: Reg) -> Reg {
        self.registers.iter().position(|&it| it == register).unwrap_or_else(|| {
            self.registers.push(register);
            self.registers.len() - 1
        }) as Reg
    }

    fn translate(&mut self, code: &Code, at: usize, body: &Range<usize>) -> Option<Step> {
        let (mut op, position) = (code.ops[at], at - body.start);
        let divides = code.divides(op);
        let to = || Some(code.target(at).filter(|&to| at < to && to <= body.end)? - body.start);
        let (is_store, dtype, pointer, data, caching) = match (op, code.effect(op)) {
            (_, Some(&Effect::Load { dtype, dst, pointer, caching })) => {
                (false, dtype, pointer, dst, caching)
            }
            (_, Some(&Effect::Store { dtype, pointer, value, caching })) => {
                (true, dtype, pointer, value, caching)
            }
            (Op::Jump { .. }, _) => return Some(Step::Jump { condition: None, to: to()? }),
            (Op::JumpUnless { condition, .. }, _) => {
                return Some(Step::Jump { condition: Some(self.own(condition)), to: to()? });
            }
            _ => {
                let mut registers = registers_of(&mut op)?;
                registers.iter_mut().for_each(|register| **register = self.own(**register));
                let dst = *registers[0];
                return Some(Step::Compute { op, dst, divides });
            }
        };
        let (pointer, data, site) = (self.own(pointer), self.own(data), code.sites[at]);
        Some(Step::Access(Element { is_store, dtype, pointer, data, caching, site, position }))
    }

    /// For each register, whether a turn may read what an earlier one wrote.
    fn carried(&self) -> Vec<bool> {
        let mut carried = vec![false; self.register_count];
        // At each position, the registers that may still hold an earlier turn's value.
        let mut stale = carried.clone();
        self.steps.iter().filter_map(Step::written).for_each(|it| stale[it as usize] = true);
        let mut arriving: Vec<Vec<Vec<bool>>> = vec![vec![]; self.steps.len() + 1];
        for (at, step) in self.steps.iter().enumerate() {
            for other in std::mem::take(&mut arriving[at]) {
                stale.iter_mut().zip(other).for_each(|(it, other)| *it |= other);
            }
            step.read().into_iter().for_each(|it| carried[it as usize] |= stale[it as usize]);
            step.written().into_iter().for_each(|it| stale[it as usize] = false);
            if let Step::Jump { condition, to } = *step {
                arriving[to].push(stale.clone());
                if condition.is_none() {
                    stale.fill(false);
                }
            }
        }
        carried
    }

    /// Moves all that depends on `carried` registers to [`Self::serial`]. `None` if a branch or a load does, or if that
    /// would take an op past another that writes its register.
    fn set_apart(&mut self, carried: Vec<bool>) -> Option<()> {
        let (mut is_serial, mut varies) = (carried.clone(), vec![false; carried.len()]);
        let (serial, count) = (&mut self.serial, &mut self.register_count);
        varies[0] = true;
        for step in &mut self.steps {
            let (read, written) = (step.read(), step.written());
            let depends = read.iter().chain(&written).any(|&it| is_serial[it as usize]);
            if let Some(dst) = written.map(|it| it as usize) {
                (carried[dst] || !std::mem::replace(&mut varies[dst], true)).then_some(())?;
                is_serial[dst] = depends;
            }
            match *step {
                Step::Jump { .. } => return None,
                _ if !depends => {}
                Step::Compute { op, dst, divides } => {
                    let is_input = |it: &Reg| varies[*it as usize] && !is_serial[*it as usize];
                    serial.inputs.extend(read.into_iter().filter(is_input));
                    serial.ops.push(op);
                    serial.written.push(dst);
                    *step = Step::Serial { divides, is_store: false };
                }
                Step::Access(mut store) if store.is_store => {
                    // Later ops may write the same registers again, so the store gets copies.
                    for register in [&mut store.pointer, &mut store.data] {
                        if is_serial[*register as usize] {
                            let dst = std::mem::replace(count, *count + 1) as Reg;
                            serial.ops.push(Op::Move { dst, a: std::mem::replace(register, dst) });
                            serial.outputs.push(dst);
                        }
                    }
                    serial.stores.push(store);
                    *step = Step::Serial { divides: false, is_store: true };
                }
                _ => return None,
            }
        }
        serial.inputs.sort_unstable();
        serial.inputs.dedup();
        Some(())
    }
}

impl Step {
    fn read(&self) -> Vec<Reg> {
        match *self {
            Step::Compute { mut op, .. } => {
                registers_of(&mut op).into_iter().flatten().skip(1).map(|it| *it).collect()
            }
            Step::Jump { condition, .. } => condition.into_iter().collect(),
            Step::Access(it) => {
                [it.pointer].into_iter().chain(it.is_store.then_some(it.data)).collect()
            }
            Step::Serial { .. } => vec![],
        }
    }

    pub fn written(&self) -> Option<Reg> {
        match *self {
            Step::Compute { dst, .. }
            | Step::Access(Element { is_store: false, data: dst, .. }) => Some(dst),
            _ => None,
        }
    }
}

/// The result and then the operands of an op that only computes, on registers that it names itself.
fn registers_of(op: &mut Op) -> Option<Vec<&mut Reg>> {
    Some(match op {
        Op::Move { dst, a }
        | Op::Unary { dst, a, .. }
        | Op::Cast { dst, a, .. }
        | Op::Bitcast { dst, a, .. } => vec![dst, a],
        Op::Chosen { dst, condition: a, a: b }
        | Op::Binary { dst, a, b, .. }
        | Op::Compare { dst, a, b, .. } => vec![dst, a, b],
        Op::Fma { dst, a, b, c, .. } | Op::Select { dst, condition: a, then: b, otherwise: c } => {
            vec![dst, a, b, c]
        }
        _ => return None,
    })
}
