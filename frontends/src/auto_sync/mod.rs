//! The `mem_bar`s that CANN's `bisheng` compiler adds to a SIMD function.
//!
//! The hardware lets a load overtake an earlier store to the same bytes. `bisheng` runs after the
//! stage that the front ends read, and inserts the barriers that a function needs, so no such load
//! is a race. The barriers take time, however. To find them, the function is walked once with
//! symbolic addresses. A load that meets a pending store gets a barrier, outside every loop that
//! began after that store. A load whose address cannot be compared gets none, and is only listed.

mod symbolic;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use tiletime_isa::instr::BLOCK_BYTES;
use tiletime_isa::simd::{Barrier, Load, MaskOp, REGISTER_BYTES, SimdArg, SimdOp, SimdStmt, Store};
use tiletime_isa::{Action, DType, Expr, Region, SiteId, Stmt, VarId, VectorFunction, VectorKind};

use self::symbolic::{Value, Values};

const REGISTER: i64 = REGISTER_BYTES as i64;
/// After this many statements, loops are cut short.
const MOST_STEPS: u64 = 1 << 15;
/// The turns of a loop that is cut short: enough to see one turn feed the next.
const SAMPLED_TURNS: i64 = 2;

/// A SIMD function with its compiler's barriers, and the lines of the loads that may need one.
pub(crate) fn function(body: Vec<Stmt>) -> (VectorFunction, BTreeSet<SiteId>) {
    let mut walk = Walk::default();
    walk.block(&body);
    let body = if walk.barriers.is_empty() { body } else { with_barriers(&body, &walk.barriers) };
    (VectorFunction { kind: VectorKind::Simd, auto_sync: true, body }, walk.reliant)
}

fn with_barriers(body: &[Stmt], barriers: &HashSet<*const Stmt>) -> Vec<Stmt> {
    let mut ordered = Vec::new();
    for stmt in body {
        if barriers.contains(&std::ptr::from_ref(stmt)) {
            let (op, (results, args, mask, merge)) =
                (SimdOp::Barrier(Barrier::StoreLoad), Default::default());
            let barrier = SimdStmt { op, dtype: DType::U8, results, args, mask, merge };
            ordered.push(Stmt { site: stmt.site, action: Action::Simd(barrier) });
        }
        let mut copy = stmt.clone();
        let [first, second] = stmt.bodies().map(|body| with_barriers(body, barriers));
        match &mut copy.action {
            Action::For { body, .. } | Action::While(_, body) => *body = first,
            Action::If(_, then, otherwise) => (*then, *otherwise) = (first, second),
            _ => {}
        }
        ordered.push(copy);
    }
    ordered
}

/// The stores whose addresses differ by constants, and that no barrier has completed.
#[derive(Default)]
struct Pending {
    /// The end and the step of each store, by its first byte.
    stores: BTreeMap<i64, (i64, u64)>,
    /// The steps of the earliest and the latest store.
    steps: Range<u64>,
    /// The step of the latest scatter, which may have written anywhere.
    scatter: Option<u64>,
}

#[derive(Default)]
struct Walk {
    values: Values,
    /// For masks that enable only leading lanes, the bytes of those.
    enabled: HashMap<VarId, i64>,
    /// By the buffer, if it is known, and the symbolic part of the address.
    pending: BTreeMap<(Option<Region>, u64), Pending>,
    /// The number of statements walked.
    step: u64,
    /// The latest step at which a loop that is cut short began or ended.
    last_cut: u64,
    /// The statements being walked, outermost first, each with the step at which it began.
    open: Vec<(*const Stmt, u64)>,
    /// The statements that a barrier comes before.
    barriers: HashSet<*const Stmt>,
    reliant: BTreeSet<SiteId>,
}

impl Walk {
    fn block(&mut self, body: &[Stmt]) {
        for stmt in body {
            self.step += 1;
            if self.barriers.contains(&std::ptr::from_ref(stmt)) {
                self.pending.clear();
            }
            self.open.push((stmt, self.step));
            self.statement(stmt);
            self.open.pop();
        }
    }

    fn statement(&mut self, stmt: &Stmt) {
        match &stmt.action {
            Action::Assign(place, value) => self.values.assign(place, self.values.of(value)),
            Action::For { var, start, end, step, body } => {
                let [start, end, step] = [start, end, step].map(|bound| self.values.of(bound));
                let step = step.constant().filter(|&step| step > 0);
                let span = end.distance_from(start).map(|span| span.max(0) as u64);
                let turns = span.zip(step).map(|(span, step)| span.div_ceil(step as u64));
                self.run_loop(body, turns, |values, turn| {
                    values.assign(&(*var).into(), start.plus(turn.wrapping_mul(step.unwrap_or(1))));
                });
            }
            Action::While(_, body) => self.run_loop(body, None, |_, _| {}),
            Action::If(condition, then, otherwise) => match self.values.of(condition).constant() {
                Some(truth) => self.block(if truth == 0 { otherwise } else { then }),
                None => [then, otherwise].into_iter().for_each(|side| {
                    self.block(side);
                    self.forget_results(side);
                }),
            },
            Action::Simd(simd) => self.operation(simd, stmt.site),
            _ => {}
        }
    }

    fn run_loop(&mut self, body: &[Stmt], turns: Option<u64>, begin: impl Fn(&mut Values, i64)) {
        let is_whole = turns.is_some_and(|turns| turns <= MOST_STEPS.saturating_sub(self.step));
        if !is_whole {
            self.last_cut = self.step;
        }
        let mut turn = 0;
        while turns.is_none_or(|turns| (turn as u64) < turns) {
            let is_enough = !is_whole && turn == SAMPLED_TURNS;
            if is_enough || (turn > 0 && self.step > MOST_STEPS) {
                self.last_cut = self.step + 1;
                return self.forget_results(body);
            }
            begin(&mut self.values, turn);
            self.block(body);
            turn += 1;
        }
    }

    fn forget_results(&mut self, body: &[Stmt]) {
        Stmt::walk(body, &mut |stmt| {
            for place in stmt.results() {
                self.values.forget(place.var, self.step);
                self.enabled.remove(&place.var);
            }
        });
    }

    fn operation(&mut self, simd: &SimdStmt, site: SiteId) {
        let width = simd.dtype.bytes_for(1) as i64;
        let scalar = |at: usize| match simd.args.get(at) {
            Some(SimdArg::Scalar(value)) => Some(value),
            _ => None,
        };
        let leading_lanes = match (simd.op, scalar(0)) {
            (SimdOp::Barrier(Barrier::All | Barrier::StoreLoad), _) => return self.pending.clear(),
            (SimdOp::Store(op), Some(pointer)) => return self.store(op, simd, pointer, scalar(2)),
            (SimdOp::Load(op), Some(pointer)) => {
                let runs = match op {
                    Load::Gather | Load::GatherBlocks => None,
                    Load::Strided => self.blocks(scalar(1)),
                    _ => Some(vec![(0, self.share(op.span(width as usize) as i64, simd))]),
                };
                self.load(self.values.of(pointer), runs, site);
                None
            }
            (SimdOp::Mask(MaskOp::First), Some(count)) => self.values.of(count).constant(),
            (SimdOp::Pattern(pattern), _) => {
                pattern.leading((REGISTER / width) as usize).map(|lanes| lanes as i64)
            }
            _ => None,
        };
        for result in &simd.results {
            match leading_lanes.filter(|_| result.index.is_none()) {
                Some(lanes) => self.enabled.insert(result.var, lanes.clamp(0, REGISTER) * width),
                None => self.enabled.remove(&result.var),
            };
        }
    }

    /// The part of an access of `bytes` that its mask enables.
    fn share(&self, bytes: i64, simd: &SimdStmt) -> i64 {
        let enabled = simd.mask.as_ref().and_then(|mask| self.enabled.get(&mask.var));
        enabled.map_or(bytes, |&enabled| bytes * enabled.min(REGISTER) / REGISTER)
    }

    /// The offset and length of each block of a strided access, if its stride is known.
    fn blocks(&self, stride: Option<&Expr>) -> Option<Vec<(i64, i64)>> {
        let (stride, block) = (self.values.of(stride?).constant()?, BLOCK_BYTES as i64);
        let blocks = (0..REGISTER / block).map(|at| (stride.wrapping_mul(at * block), block));
        Some(blocks.collect())
    }

    fn store(&mut self, op: Store, simd: &SimdStmt, pointer: &Expr, stride: Option<&Expr>) {
        let span = op.span(simd.dtype.bytes_for(1) as usize) as i64;
        let runs = match op {
            Store::Scatter => None,
            Store::Strided => self.blocks(stride),
            Store::First | Store::Interleave => Some(vec![(0, span)]),
            _ => Some(vec![(0, self.share(span, simd))]),
        };
        let (pointer, step) = (self.values.of(pointer), self.step);
        let earliest = || Pending { steps: step..step, ..Pending::default() };
        let pending =
            self.pending.entry((pointer.region(), pointer.symbol)).or_insert_with(earliest);
        pending.steps.end = step;
        pending.scatter = runs.as_ref().map_or(Some(step), |_| pending.scatter);
        for (offset, len) in runs.into_iter().flatten().filter(|&(_, len)| len > 0) {
            let start = pointer.plus(offset).offset;
            pending.stores.insert(start, (start.saturating_add(len), step));
        }
    }

    /// A load of `runs` from `pointer` on, or else of anything in its buffer.
    fn load(&mut self, pointer: Value, runs: Option<Vec<(i64, i64)>>, site: SiteId) {
        let region = pointer.region();
        let (mut latest, mut is_doubtful) = (None, false);
        for (&(_, symbol), pending) in self.pending.range((region, 0)..=(region, u64::MAX)) {
            let is_comparable = symbol == pointer.symbol;
            is_doubtful |= !is_comparable || pending.steps.start < self.last_cut;
            if !is_comparable && region.is_none() {
                continue;
            }
            latest =
                latest.max(if runs.is_some() { pending.scatter } else { Some(pending.steps.end) });
            for &(offset, len) in runs.iter().flatten().filter(|_| is_comparable) {
                let start = pointer.plus(offset).offset;
                let near = start.saturating_sub(2 * REGISTER)..start.saturating_add(len);
                let met = pending.stores.range(near).filter(|(_, store)| store.0 > start);
                latest = latest.max(met.map(|(_, store)| store.1).max());
            }
        }
        if latest.is_some() || is_doubtful {
            self.reliant.insert(site);
        }
        let later = |&&(_, began): &&(_, u64)| latest.is_some_and(|stored| began > stored);
        if let Some(&(stmt, began)) = self.open.iter().find(later) {
            self.barriers.insert(stmt);
            self.pending.retain(|_, pending| {
                pending.stores.retain(|_, store| store.1 > began);
                pending.scatter = pending.scatter.filter(|&step| step > began);
                pending.steps.start = pending.steps.start.max(began);
                pending.steps.end > began
            });
        }
    }
}
