//! How an instruction reports a fault, or ends the launch.

use tiletime_isa::{Code, Finding, SiteId, Unsupported};

use super::{Cause, Port};
use crate::code::Trap;
use crate::plan::Plan;

/// The launch cannot go on. The reason is already in the [`Log`](super::Log).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Halt;

impl Port<'_, '_> {
    /// Lists something that the line at `site` relies on, and that no document settles.
    pub fn assume(&mut self, message: &'static str, site: SiteId) {
        self.log.assumptions.insert((message, site));
    }

    /// Records a fault, once for each cause; later ones only count.
    pub fn report(&mut self, cause: Cause, finding: impl FnOnce(&Plan) -> Finding) {
        self.log.findings.report(cause, || finding(self.plan));
    }

    /// The same for a fault in the order within a vector function, which a recording must carry.
    pub fn report_inside(&mut self, cause: Cause, finding: impl FnOnce(&Plan) -> Finding) {
        self.log.findings.inside.insert(cause);
        self.report(cause, finding);
    }

    /// Records an error that ends the launch.
    pub fn fail(&mut self, code: Code, message: String, site: SiteId) -> Halt {
        let (block, pipe) = (self.actor.block, self.actor.pipe);
        self.report(Cause::new(code, site), |plan| {
            let place = format!("in block {block}, on {}", plan.pipes[pipe]);
            Finding::error(code, message).at(plan.program.site(site), place)
        });
        Halt
    }

    /// Ends the launch at an operation that has no result.
    pub fn trap(&mut self, trap: Trap, site: SiteId) -> Halt {
        match trap {
            Trap::DivisionByZero => {
                self.fail(Code::Illegal, "integer division by zero".into(), site)
            }
            Trap::Index { index, len } => {
                let message = format!("index {index} is outside a local array of {len} elements");
                self.fail(Code::OutOfBounds, message, site)
            }
        }
    }

    /// Ends the launch at a kernel's own assertion.
    pub fn assertion_failed(&mut self, message: &str, site: SiteId) -> Halt {
        self.fail(Code::Assertion, format!("assertion failed: {message}"), site)
    }

    /// Ends the launch at something that is not modelled; `what` is a noun phrase.
    pub fn unsupported(&mut self, what: &str, site: SiteId) -> Halt {
        let site = self.plan.program.site(site).cloned();
        self.log.unsupported = Some(Unsupported { what: what.to_owned(), site });
        Halt
    }
}
