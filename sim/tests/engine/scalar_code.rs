//! Compiled scalar code, with its shared and hoisted operations, against a walk of the statements.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tiletime_isa::{
    Action, BinaryOp, Builder, Caching, Class, CompareOp, CoreKind, DType, Expr, Node, Place,
    SiteId, Stmt, VarId, VectorFunction, VectorKind,
};

use crate::{Rig, ascend950};

const SCALARS: u32 = 6;
const ARRAY: VarId = VarId(SCALARS);
const FIRST_COUNTER: u32 = SCALARS + 1;
const DEPTH: u32 = 3;

fn read(var: u32) -> Expr {
    Expr::read(DType::I64, VarId(var))
}

fn element(index: Expr) -> Place {
    ARRAY.element(index.binary(BinaryOp::And, 1))
}

fn expr() -> BoxedStrategy<Expr> {
    let variable = prop_oneof![0..SCALARS, FIRST_COUNTER..FIRST_COUNTER + DEPTH].prop_map(read);
    let leaf = prop_oneof![1 => (0..3i64).prop_map(Expr::from), 3 => variable];
    let grown = leaf.prop_recursive(2, 6, 2, |inner| {
        prop_oneof![
            3 => (inner.clone(), inner.clone()).prop_map(|(a, b)| a + b),
            1 => (inner.clone(), inner.clone()).prop_map(|(a, b)| b.clone().compare(CompareOp::Ne, 0).select(a / b, 7)),
            1 => inner.prop_map(|index| Expr::read(DType::I64, element(index))),
        ]
    });
    grown.boxed()
}

fn stmt(action: Action) -> Stmt {
    Stmt { site: SiteId::NONE, action }
}

fn block(depth: u32, in_loop: bool) -> BoxedStrategy<Vec<Stmt>> {
    let condition =
        || expr().prop_map(|value| value.binary(BinaryOp::And, 1).compare(CompareOp::Eq, 0));
    let assign =
        (0..SCALARS, expr()).prop_map(|(var, value)| Action::Assign(VarId(var).into(), value + 1));
    let mut choices = vec![
        (6, assign.boxed()),
        (
            1,
            (expr(), expr())
                .prop_map(|(index, value)| Action::Assign(element(index), value))
                .boxed(),
        ),
    ];
    if in_loop {
        let leave = prop_oneof![Just(Action::Break), Just(Action::Continue)];
        choices.push((
            1,
            (condition(), leave)
                .prop_map(|(when, leave)| Action::If(when, vec![stmt(leave)], vec![]))
                .boxed(),
        ));
    }
    if depth < DEPTH {
        let (var, side, body) =
            (FIRST_COUNTER + depth, block(depth + 1, in_loop), block(depth + 1, true));
        let counted = (expr(), body.clone()).prop_map(move |(end, body)| Action::For {
            var: VarId(var),
            start: 0.into(),
            end: end.binary(BinaryOp::And, 3),
            step: 1.into(),
            body,
        });
        let tested = body.prop_map(move |mut body| {
            body.insert(0, stmt(Action::Assign(VarId(var).into(), read(var) + 1)));
            Action::While(read(var).compare(CompareOp::Lt, 4), body)
        });
        let branch = (condition(), side.clone(), side)
            .prop_map(|(when, then, otherwise)| Action::If(when, then, otherwise));
        choices.extend([(2, counted.boxed()), (1, tested.boxed()), (2, branch.boxed())]);
    }
    prop::collection::vec(proptest::strategy::Union::new_weighted(choices).prop_map(stmt), 0..5)
        .boxed()
}

/// The obvious interpreter. The array's elements come after the other variables.
#[derive(Default)]
struct Walker([u64; (FIRST_COUNTER + DEPTH + 2) as usize]);

impl Walker {
    fn index(&self, place: &Place) -> usize {
        place
            .index
            .as_ref()
            .map_or(place.var.0 as usize, |index| self.0.len() - 2 + self.value(index) as usize)
    }

    fn value(&self, expr: &Expr) -> u64 {
        match &expr.node {
            Node::Read(place) => self.0[self.index(place)],
            Node::Select(sides) => {
                self.value(&sides[if self.value(&sides[0]) != 0 { 1 } else { 2 }])
            }
            _ => expr
                .apply(std::array::from_fn(|i| expr.operands().get(i).map_or(0, |a| self.value(a))))
                .unwrap(),
        }
    }

    /// Returns the `break` or `continue` that ended the block early.
    fn run<'a>(&mut self, block: &'a [Stmt]) -> Option<&'a Action> {
        for Stmt { action, .. } in block {
            match action {
                Action::Assign(place, value) => self.0[self.index(place)] = self.value(value),
                Action::If(when, then, otherwise) => {
                    if let Some(left) =
                        self.run(if self.value(when) != 0 { then } else { otherwise })
                    {
                        return Some(left);
                    }
                }
                Action::For { var, end, body, .. } => {
                    let end = self.value(end);
                    self.0[var.0 as usize] = 0;
                    for count in 0..end {
                        self.0[var.0 as usize] = count;
                        if self.run(body) == Some(&Action::Break) {
                            break;
                        }
                    }
                }
                Action::While(when, body) => {
                    while self.value(when) != 0 && self.run(body) != Some(&Action::Break) {}
                }
                leave => return Some(leave),
            }
        }
        None
    }
}

/// What the variables `kept` hold after `body`, on the scalar unit or in a thread.
fn compiled(body: &[Stmt], kept: &[u32], in_thread: bool) -> Vec<i64> {
    let mut b = Builder::new("scalars");
    for var in 0..FIRST_COUNTER + DEPTH {
        b.variable("v", Class::Scalar(DType::I64), (var == ARRAY.0).then_some(2));
    }
    let out = b.tensor("out", DType::I64, [kept.len()]);
    let mut body = body.to_vec();
    for (at, &var) in kept.iter().enumerate() {
        body.push(stmt(Action::Store {
            pointer: out.at(at * 8),
            value: read(var),
            caching: Caching::Bypass,
        }));
    }
    if in_thread {
        body = vec![stmt(Action::Vector(VectorFunction {
            kind: VectorKind::Simt([1, 1, 1]),
            auto_sync: false,
            body,
        }))];
    }
    b.add_core(tiletime_isa::CoreProgram { kind: CoreKind::Vector, count: 1, body });
    let mut rig = Rig::of(b.finish());
    thread_local!(static CHIP: tiletime_models::Chip = ascend950());
    CHIP.with(|chip| rig.run_clean(chip, true));
    rig.get(0)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn compiled_code_computes_what_its_statements_say(body in block(0, false), count in 1..=SCALARS, in_thread: bool) {
        let (mut walker, kept) = (Walker::default(), (0..count).collect::<Vec<_>>());
        walker.run(&body);
        let expected: Vec<i64> = kept.iter().map(|&var| walker.0[var as usize] as i64).collect();
        prop_assert_eq!(compiled(&body, &kept, in_thread), expected);
    }
}
