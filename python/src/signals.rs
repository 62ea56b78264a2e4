//! Lets Python handle its signals, such as Ctrl-C, while its thread is inside a launch.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tiletime::{Interrupt, Options};

const POLL: Duration = Duration::from_millis(50);

#[derive(Debug)]
struct Signals {
    /// The launch's own thread. Its helpers have no Python.
    caller: ThreadId,
    polled: Mutex<Instant>,
    raised: OnceLock<PyErr>,
}

impl Interrupt for Signals {
    fn is_raised(&self) -> bool {
        let is_due = || {
            let mut polled = self.polled.lock().unwrap_or_else(PoisonError::into_inner);
            (polled.elapsed() > POLL).then(|| *polled = Instant::now()).is_some()
        };
        if thread::current().id() == self.caller
            && self.raised.get().is_none()
            && is_due()
            && let Some(Err(error)) = Python::try_attach(|py| py.check_signals())
        {
            self.raised.get_or_init(|| error);
        }
        self.raised.get().is_some()
    }
}

/// Does `work` while other Python threads run. It is cancelled if the handler of a signal raises.
pub fn interruptibly<T: Send>(
    py: Python<'_>,
    mut options: Options,
    work: impl FnOnce(&Options) -> T + Send,
) -> PyResult<T> {
    let (caller, polled) = (thread::current().id(), Mutex::new(Instant::now()));
    let signals = Arc::new(Signals { caller, polled, raised: OnceLock::new() });
    options.interrupt = Some(signals.clone());
    let result = py.detach(|| work(&options));
    signals.raised.get().map_or(Ok(result), |error| Err(error.clone_ref(py)))
}
