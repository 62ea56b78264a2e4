//! Files that may be compressed and may be long, read with a measure of progress.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

const BUFFER_BYTES: usize = 1 << 16;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Is told of each stretch of bytes that is read from a file. The default does nothing.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<dyn Fn(u64) + Send + Sync>>);

impl Progress {
    /// Calls `advance` with the length of each stretch.
    pub fn new(advance: impl Fn(u64) + Send + Sync + 'static) -> Progress {
        Progress(Some(Arc::new(advance)))
    }
}

struct Counted(File, Progress);

impl Read for Counted {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(bytes)?;
        self.1.0.iter().for_each(|advance| advance(read as u64));
        Ok(read)
    }
}

/// The contents of a file, decompressed if it starts as gzip does.
pub(crate) fn open_bytes(path: &Path, progress: &Progress) -> io::Result<Box<dyn Read>> {
    let file = Counted(File::open(path)?, progress.clone());
    let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
    Ok(match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    })
}

/// The contents of a file, decompressed if it starts as gzip does, and decoded to UTF-8 if it starts
/// with a byte order mark.
pub fn open_text(path: &Path, progress: &Progress) -> io::Result<Box<dyn BufRead>> {
    let plain = open_bytes(path, progress)?;
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain);
    Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, text)))
}
