//! `needless-sync`: barriers and flags that order nothing.
//!
//! Each candidate is taken out of the program, which is then run again without values. If that finds
//! no fault, the candidate was needless, and the two runs' times say what it costs. It stays out
//! while the others are tried, so that all the advice can be followed together.

use std::collections::{BTreeMap, BTreeSet};

use tiletime_isa::instr::{Issue, Opcode};
use tiletime_isa::{
    Action, Code, CoreKind, Expr, Finding, Outcome, Program, Severity, SiteId, Stmt,
};

use crate::launch::LaunchError;

/// Statements that go together, each by its position in a walk of the program.
struct Candidate {
    what: &'static str,
    statements: BTreeMap<usize, SiteId>,
}

/// The advice for a program. `trial` runs a variant of it without values.
pub(crate) fn search(
    program: &Program,
    mut trial: impl FnMut(&Program) -> Result<Outcome, LaunchError>,
) -> Result<Vec<Finding>, LaunchError> {
    let mut run = |removed: &BTreeSet<usize>| trial(&without(program, removed));
    let (mut removed, mut advice) = (BTreeSet::new(), Vec::new());
    let mut best = run(&removed)?;
    if best.status != tiletime_isa::Status::Ok {
        return Ok(advice);
    }
    for candidate in candidates(program) {
        let live = candidate.statements.iter().filter(|(position, _)| !removed.contains(*position));
        let (positions, sites): (BTreeSet<usize>, BTreeSet<SiteId>) = live.unzip();
        if positions.is_empty() {
            continue;
        }
        let outcome = run(&(&removed | &positions))?;
        let faults =
            |outcome: &Outcome| outcome.findings.iter().map(|finding| finding.count).sum::<u64>();
        let was_run = outcome.instructions < best.instructions;
        let Some((before, after)) = best.cycles.zip(outcome.cycles) else { continue };
        if was_run && faults(&outcome) <= faults(&best) {
            let message = format!("{} orders nothing in this launch", candidate.what);
            let finding = Finding::new(Code::NeedlessSync, Severity::Advice, message);
            let finding = sites
                .into_iter()
                .fold(finding, |finding, site| finding.at(program.site(site), "needless"));
            advice.push(finding.help(match before.saturating_sub(after) {
                0 => "it can go, which saves no cycles".to_owned(),
                saved => format!("removing it saves {saved} of {before} cycles"),
            }));
            removed.extend(positions);
            best = outcome;
        }
    }
    Ok(advice)
}

/// Every barrier, every set with the next wait for it in its block, and then whole families of flags.
fn candidates(program: &Program) -> Vec<Candidate> {
    let (mut found, mut position) = (Vec::new(), 0);
    let mut families: BTreeMap<_, BTreeMap<usize, SiteId>> = BTreeMap::new();
    for core in &program.cores {
        let mut unpaired: Vec<(usize, &Stmt, &Issue)> = Vec::new();
        Stmt::walk(&core.body, &mut |stmt| {
            position += 1;
            let Action::Issue(issue) = &stmt.action else {
                return unpaired.retain(|_| {
                    stmt.bodies().iter().all(|body| body.is_empty())
                        || matches!(stmt.action, Action::Vector(_))
                });
            };
            let this = (position, stmt.site);
            match issue.opcode {
                Opcode::Barrier | Opcode::BarrierAll => {
                    found.push(Candidate { what: "this barrier", statements: [this].into() })
                }
                Opcode::SetFlag => unpaired.push((position, stmt, issue)),
                Opcode::WaitFlag => {
                    if let Some(at) =
                        unpaired.iter().rposition(|(.., set)| set.operands == issue.operands)
                    {
                        let (set_position, set, _) = unpaired.remove(at);
                        found.push(Candidate {
                            what: "this flag",
                            statements: [(set_position, set.site), this].into(),
                        });
                    }
                }
                _ => {}
            }
            if let Some(family) = family(core.kind, issue) {
                families.entry(family).or_default().extend([this]);
            }
        });
    }
    found.extend(
        families.into_values().map(|statements| Candidate { what: "this flag", statements }),
    );
    found
}

/// What a set and its waits have in common: a pair of pipes of one core, or a cross-core mode and id.
fn family(core: CoreKind, issue: &Issue) -> Option<(Option<CoreKind>, [Option<i64>; 2])> {
    let constant = |at: usize| issue.operands[at].as_ref().and_then(Expr::as_int);
    match issue.opcode {
        Opcode::SetFlag | Opcode::WaitFlag => Some((Some(core), [constant(0), constant(1)])),
        // A cube core names the second vector core's counters from 16.
        Opcode::SetCross | Opcode::WaitCross => {
            Some((None, [constant(0), constant(2).map(|id| id % 16)]))
        }
        _ => None,
    }
}

/// The program without the statements at some positions.
fn without(program: &Program, removed: &BTreeSet<usize>) -> Program {
    let (mut program, mut position) = (program.clone(), 0);
    for core in &mut program.cores {
        Stmt::retain(&mut core.body, &mut |_| {
            position += 1;
            !removed.contains(&position)
        });
    }
    program
}
