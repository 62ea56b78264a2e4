//! A line on the terminal that shows how far a long launch has got.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use tiletime_traces::printable;

use crate::Watcher;

/// A launch that ends sooner shows nothing.
const SHOWN_AFTER: Duration = Duration::from_secs(1);
const STEPS: u64 = 1000;

/// A bar on standard error, if that is a terminal. It goes when it is dropped.
#[derive(Debug)]
pub(crate) struct LaunchBar {
    kernel: String,
    started: Instant,
    bar: OnceLock<ProgressBar>,
}

impl LaunchBar {
    pub fn new(kernel: &str) -> LaunchBar {
        LaunchBar { kernel: kernel.to_owned(), started: Instant::now(), bar: OnceLock::new() }
    }
}

impl Watcher for LaunchBar {
    fn progress(&self, ended: u64, blocks: u64, instructions: u64) {
        if self.started.elapsed() < SHOWN_AFTER {
            return;
        }
        let bar = self.bar.get_or_init(|| {
            let template = "{prefix} {wide_bar} {msg}, {elapsed}";
            ProgressBar::new(STEPS)
                .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
                .with_prefix(printable(&self.kernel).to_string())
                .with_elapsed(self.started.elapsed())
        });
        let [ended, blocks, instructions] = [ended, blocks, instructions].map(HumanCount);
        bar.set_message(format!("{ended} of {blocks} blocks ended, {instructions} instructions"));
    }

    fn estimate(&self, share: &dyn Fn() -> f64) {
        if let Some(bar) = self.bar.get().filter(|bar| !bar.is_hidden()) {
            bar.set_position((share() * STEPS as f64) as u64);
        }
    }
}

impl Drop for LaunchBar {
    fn drop(&mut self) {
        self.bar.get().into_iter().for_each(ProgressBar::finish_and_clear);
    }
}
