//! A progress bar for long reads.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::Progress;

/// Fewer bytes than this are read before anyone would see a bar.
const SHOWN_FROM_BYTES: u64 = 8 << 20;

/// A bar on standard error, if that is a terminal. It goes when it is dropped.
pub(super) struct Bar(ProgressBar);

impl Bar {
    pub fn new(bytes: u64) -> Bar {
        if bytes < SHOWN_FROM_BYTES {
            return Bar(ProgressBar::hidden());
        }
        let style = ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes} {eta}");
        let bar = ProgressBar::new(bytes).with_style(style.expect("the template is valid"));
        bar.enable_steady_tick(Duration::from_millis(200));
        Bar(bar)
    }

    pub fn progress(&self) -> Progress {
        let bar = self.0.clone();
        Progress::new(move |bytes| bar.inc(bytes))
    }

    /// Prints with the bar out of the way.
    pub fn aside(&self, print: impl FnOnce()) {
        self.0.suspend(print);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
