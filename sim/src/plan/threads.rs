//! The host threads that help a launch's own. They start when it first has a use for them.

use std::num::NonZeroUsize;
use std::sync::OnceLock;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::Plan;

const STACK_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Helpers(OnceLock<Option<ThreadPool>>);

impl Plan {
    /// `None` if the launch is to run on its own thread alone.
    pub fn helpers(&self) -> Option<&ThreadPool> {
        let start = || {
            let options = &self.options;
            let wanted = options.threads.or_else(|| std::thread::available_parallelism().ok());
            let threads = wanted.filter(|_| !options.is_watched()).map_or(1, NonZeroUsize::get);
            // Each slot can use one thread, and time another.
            let helpers = (threads - 1).min(self.slots());
            let builder = ThreadPoolBuilder::new().num_threads(helpers).stack_size(STACK_BYTES);
            // The launch's own thread learns of a panic in timing when its channel closes.
            let builder = builder.panic_handler(drop);
            // A host that refuses threads still gets its results.
            (helpers > 0).then(|| builder.build().ok()).flatten()
        };
        self.helpers.0.get_or_init(start).as_ref()
    }
}
