//! The timeline and the recording of one launch, kept apart from the files that they may end up in.
//!
//! A child process cannot write to its parent's files. It launches with a [`Keeper`], and sends what
//! that exports to the parent, whose options [adopt](Options::adopt) it.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use tiletime_isa::text::RecordingWriter;

use crate::{Capture, Options, Retiming, Run, Selection, Timeline};

/// Holds what one launch leaves beyond its results.
pub struct Keeper {
    capture: Arc<Capture>,
    recording: SharedText,
}

#[derive(Clone, Default)]
struct SharedText(Arc<Mutex<Vec<u8>>>);

impl Write for SharedText {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Keeper {
    /// Changes `options` to feed this keeper, in place of whatever they fed.
    pub fn attach(options: &mut Options, timeline: bool, recording: bool) -> Keeper {
        let capture = Arc::new(Capture::new(Selection::default(), timeline));
        let keeper = Keeper { capture: capture.clone(), recording: SharedText::default() };
        if options.capture.replace(capture).is_none() && timeline {
            options.advice = Retiming::Auto;
        }
        let writer = || Arc::new(Mutex::new(Some(RecordingWriter::new(keeper.recording.clone()))));
        options.record = recording.then(writer);
        keeper
    }

    /// The launch's timeline, if it was asked for.
    pub fn timeline(&self) -> Option<Arc<Timeline>> {
        self.capture.launches().pop().map(|(_, timeline)| timeline)
    }

    /// All that it holds, in a form that only [`Options::adopt`] of this release reads.
    pub fn export(&self) -> io::Result<Vec<u8>> {
        let recording = self.recording.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (timeline, recording) = (self.timeline(), String::from_utf8_lossy(&recording));
        let mut deflated = ZlibEncoder::new(Vec::new(), Compression::fast());
        deflated.write_all(&serde_json::to_vec(&(timeline.as_deref(), recording))?)?;
        deflated.finish()
    }
}

impl Options {
    /// Feeds the files of these options with a launch that a [`Keeper`] has `exported`.
    #[doc(hidden)]
    pub fn adopt(&self, run: &Run, exported: &[u8]) -> io::Result<()> {
        if self.capture.as_ref().is_some_and(|capture| !capture.selects(&run.kernel)) {
            return Ok(());
        }
        let (timeline, recording): (Option<Timeline>, String) =
            serde_json::from_reader(io::BufReader::new(ZlibDecoder::new(exported)))?;
        if let Some((capture, timeline)) = self.capture.as_ref().zip(timeline) {
            capture.keep(run, timeline);
        }
        if let Some(writer) = self.record.as_ref().filter(|_| !recording.is_empty())
            && let Some(writer) = &mut *writer.lock().unwrap_or_else(PoisonError::into_inner)
        {
            writer.append_launch(&recording);
        }
        Ok(())
    }
}
