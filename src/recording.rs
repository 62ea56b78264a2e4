//! Files of recorded launches.

use std::io::{self, BufRead, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use flate2::write::GzEncoder;
use tiletime_isa::recording::Recording;
use tiletime_isa::text::{self, RecordingError, RecordingReader, RecordingWriter};
use tiletime_sim::SharedWriter;
use tiletime_traces::{Progress, open_text};

use crate::files::{self, Draft, Output};
use crate::{Chip, Error, Kernel, Launch, Options, Run};

/// A file that launches are recorded to as they run. It takes its place only when it is finished.
pub struct Recorder {
    draft: Draft,
    writer: SharedWriter,
}

/// A recording is flushed once, at its end.
struct Gzip<W: Write>(GzEncoder<W>);

impl<W: Write> Write for Gzip<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.try_finish()?;
        self.0.get_mut().flush()
    }
}

impl Recorder {
    /// Starts a file, which is compressed if its name ends in `.gz`.
    pub fn create(path: impl AsRef<Path>) -> Result<Recorder, Error> {
        let (draft, file) = Output::new(path.as_ref())?.begin()?;
        let file = BufWriter::new(file);
        let writer = match files::extension(path.as_ref()).as_str() {
            "gz" => RecordingWriter::new(Gzip(GzEncoder::new(file, flate2::Compression::fast()))),
            _ => RecordingWriter::new(file),
        };
        Ok(Recorder { draft, writer: Arc::new(Mutex::new(Some(writer))) })
    }

    /// Records every launch that is run with `options`.
    pub fn attach(&self, options: &mut Options) {
        options.record = Some(self.writer.clone());
    }

    /// Completes the file, and returns the number of launches in it. With none, no file is made.
    pub fn finish(self) -> Result<u64, Error> {
        let writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner).take();
        let launches = writer.map_or(Ok(0), |mut writer| writer.finish());
        if launches.as_ref().is_ok_and(|&launches| launches == 0) {
            return Ok(0);
        }
        self.draft.finish(launches)
    }
}

/// The launches of a recording, read one at a time.
pub struct Recordings {
    path: PathBuf,
    reader: RecordingReader<Box<dyn BufRead>>,
}

impl Recordings {
    /// Opens a recording, which may be compressed. `progress` follows the bytes that are read.
    pub fn open(path: impl AsRef<Path>, progress: &Progress) -> Result<Recordings, Error> {
        let path = path.as_ref();
        let source = open_text(path, progress).map_err(|cause| Error::file("read", path, cause))?;
        let reader = RecordingReader::new(source, &path.to_string_lossy());
        Ok(Recordings { reader: reader.map_err(|cause| error(path, cause))?, path: path.into() })
    }

    /// Whether a launch read so far breaks off before its end.
    pub fn is_cut(&self) -> bool {
        self.reader.is_cut()
    }
}

impl Iterator for Recordings {
    type Item = Result<Recording, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.reader.next_launch().map_err(|cause| error(&self.path, cause)).transpose()
    }
}

fn error(path: &Path, cause: RecordingError) -> Error {
    match cause {
        RecordingError::Read(cause) => Error::file("read", path, cause),
        RecordingError::Malformed(cause) => Error::malformed(&[cause]),
    }
}

/// Whether `path` is a file that holds a recording.
pub(crate) fn is_recording(path: &Path) -> bool {
    path.is_file() && open_text(path, &Progress::default()).is_ok_and(text::is_recording)
}

/// Runs a recorded launch again, on any chip. No values are computed.
pub fn replay(recording: Arc<Recording>, chip: &Chip, options: &Options) -> Result<Run, Error> {
    let kernel = Kernel::new(recording.head.program.clone())?;
    let recorded_cycles = recording.ending.cycles;
    let mut options = options.clone();
    options.warm |= recording.ending.warm;
    let run = Launch::of_recording(&kernel, recording)?.run(chip, &options)?;
    Ok(options.revise(run, |run| run.recorded_cycles = recorded_cycles))
}
