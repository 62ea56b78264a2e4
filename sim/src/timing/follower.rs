//! Feeds timing with each round's steps, on a thread of its own once there are enough of them.
//!
//! That thread is one of the launch's helpers, so it also takes its share of each parallel phase, and
//! a launch never has more threads than it may. The channel is bounded: when timing falls behind,
//! execution waits, and memory use does not grow.

use bevy_ecs::prelude::Resource;
use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use rayon_core::{ThreadPool, Yield};

use super::{Batch, Streams, Timing};
use crate::plan::Plan;

/// A round with fewer steps is timed sooner than another thread would wake.
const STEPS_WORTH_A_THREAD: usize = 512;
/// The messages that can wait for the timing thread.
const BACKLOG: usize = 2;

enum Message {
    Steps(Batch),
    /// The pool has other jobs, which this thread may be the only one to take.
    Help,
}

/// The launch's end of the timing thread's channels.
struct Remote {
    messages: Sender<Message>,
    /// Batches come back emptied, for their allocations.
    emptied: Receiver<Batch>,
    done: Receiver<Timing>,
}

impl Remote {
    fn start(mut timing: Timing, pool: &ThreadPool) -> Remote {
        let (messages, inbox) = bounded(BACKLOG);
        let ((give_back, emptied), (finish, done)) = (unbounded(), bounded(1));
        pool.spawn(move || {
            for message in inbox {
                match message {
                    Message::Steps(mut batch) => {
                        timing.follow(&mut batch);
                        _ = give_back.send(batch);
                    }
                    Message::Help => while rayon_core::yield_now() == Some(Yield::Executed) {},
                }
            }
            _ = finish.send(timing);
        });
        Remote { messages, emptied, done }
    }

    fn send(&self, message: Message) {
        assert!(self.messages.send(message).is_ok(), "the timing thread has panicked");
    }
}

/// Timing, wherever it runs. Exactly one of `local` and `remote` is set.
#[derive(Resource)]
pub(crate) struct Follower {
    local: Option<Timing>,
    remote: Option<Remote>,
    batch: Batch,
}

impl Follower {
    pub fn new(timing: Timing) -> Follower {
        Follower { local: Some(timing), remote: None, batch: Batch::default() }
    }

    /// Takes a round's steps out of `streams`. Nothing is gained by a new thread if it `is_last`.
    pub fn follow(&mut self, plan: &Plan, streams: &mut Streams, is_last: bool) {
        streams.hand_over(&mut self.batch);
        if !is_last
            && self.batch.steps() >= STEPS_WORTH_A_THREAD
            && let Some(pool) = plan.helpers()
            && let Some(timing) = self.local.take()
        {
            self.remote = Some(Remote::start(timing, pool));
        }
        if let Some(remote) = &self.remote {
            let spare = remote.emptied.try_recv().unwrap_or_default();
            remote.send(Message::Steps(std::mem::replace(&mut self.batch, spare)));
        }
        self.local.iter_mut().for_each(|timing| timing.follow(&mut self.batch));
    }

    /// Lets the timing thread take jobs that have just been given to the pool.
    pub fn lend_thread(&self) {
        self.remote.iter().for_each(|remote| remote.send(Message::Help));
    }

    /// Waits until all steps are timed.
    pub fn finish(self) -> Timing {
        let done = self.remote.map(|remote| remote.done);
        self.local.or_else(|| done?.recv().ok()).expect("the timing thread has panicked")
    }
}
