//! Reading files up to a limit, and writing them whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use tiletime_traces::format_bytes;

use crate::Error;

/// The contents of a file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let read = || {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        let stated = file.metadata()?.len();
        if stated <= limit {
            bytes.try_reserve_exact(stated as usize)?;
            file.take(limit + 1).read_to_end(&mut bytes)?;
        }
        if stated.max(bytes.len() as u64) > limit {
            return Err(io::Error::other(format!("it is larger than {}", format_bytes(limit))));
        }
        Ok(bytes)
    };
    read().map_err(|cause| Error::file("read", path, cause))
}

/// A path's extension in lower case.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Refuses outputs that would replace the input, or one another.
pub fn keep_apart<'a>(
    input: &Path,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Error> {
    let mut taken = vec![(input.canonicalize().unwrap_or_default(), "the input")];
    for path in outputs {
        let output = Output::new(path)?;
        match taken.iter().find(|(known, _)| *known == output.path && !output.streams) {
            Some((_, what)) => {
                let cause = format!("{} is also {what}; choose another name", path.display());
                return Err(Error::Argument(cause));
            }
            None => taken.push((output.path, "another output")),
        }
    }
    Ok(())
}

/// A place for a result. It is tried before the work begins, so that no work is lost to a typo.
#[derive(PartialEq, Eq)]
pub struct Output {
    path: PathBuf,
    /// Whether this is a device or a pipe, which cannot be replaced.
    streams: bool,
}

impl Output {
    /// Checks that a file can be made at `path`, and changes nothing there.
    pub fn new(path: &Path) -> Result<Output, Error> {
        let check = || match path.metadata() {
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            // A script may change the working folder, so each path is made absolute.
            Ok(found) if !found.is_file() => {
                Ok(Output { path: std::path::absolute(path)?, streams: true })
            }
            _ => {
                let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
                let output = Output { path, streams: false };
                output.draft()?;
                Ok(output)
            }
        };
        check().map_err(|cause| Error::file("write", path, cause))
    }

    /// Replaces the file with what `fill` writes, or leaves it as it was.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
        let (draft, file) = self.begin()?;
        let mut writer = BufWriter::new(file);
        draft.finish(fill(&mut writer).and_then(|()| writer.flush()))
    }

    /// A file to fill over time, which replaces the old one when the draft is finished.
    pub fn begin(&self) -> Result<(Draft, File), Error> {
        let begin = || {
            let draft = (!self.streams).then(|| self.draft()).transpose()?;
            let file = match &draft {
                Some(draft) => draft.try_clone()?,
                None => File::options().append(true).open(&self.path)?,
            };
            Ok((Draft { path: self.path.clone(), draft }, file))
        };
        begin().map_err(|cause| Error::file("write", &self.path, cause))
    }

    /// A file with no name, so that nothing is left behind however the process ends.
    fn draft(&self) -> io::Result<File> {
        tempfile::tempfile_in(folder_of(&self.path))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// An [`Output`] that is being written. Dropping it leaves the old file as it was.
pub struct Draft {
    path: PathBuf,
    draft: Option<File>,
}

impl Draft {
    /// Puts the file in its place, if the writing succeeded.
    pub fn finish<T>(self, written: io::Result<T>) -> Result<T, Error> {
        let finish = |result| {
            if let Some(draft) = &self.draft {
                let named = tempfile::Builder::new()
                    .prefix(".tiletime-")
                    .make_in(folder_of(&self.path), |at| give_name(draft, at))?;
                if let Ok(old) = self.path.metadata() {
                    std::fs::set_permissions(named.path(), old.permissions())?;
                }
                named.persist(&self.path).map_err(|failure| failure.error)?;
            }
            Ok(result)
        };
        written.and_then(finish).map_err(|cause| Error::file("write", &self.path, cause))
    }
}

/// Makes `path` hold what the unnamed `file` does. Where Linux can link it, that takes no time in
/// which a signal could arrive; elsewhere it is copied.
fn give_name(mut file: &File, path: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, linkat};
        let open = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
        file.sync_all()?;
        if linkat(CWD, open, CWD, path, AtFlags::SYMLINK_FOLLOW).is_ok() {
            return Ok(());
        }
    }
    let mut copy = File::create_new(path)?;
    file.rewind()?;
    let copied = io::copy(&mut file, &mut copy).and_then(|_| copy.sync_all());
    copied.inspect_err(|_| drop(std::fs::remove_file(path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_keeps_the_earlier_file_and_leaves_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.json");
        let output = Output::new(&path).unwrap();
        output.write(|to| to.write_all(b"first")).unwrap();
        let full = |to: &mut dyn Write| {
            to.write_all(&[0; 100_000])?;
            Err(io::ErrorKind::StorageFull.into())
        };
        assert!(output.write(full).is_err());
        assert_eq!(read(&path, 5).unwrap(), b"first");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        assert!(read(&path, 4).unwrap_err().to_string().ends_with("larger than 4 B"));
    }
}
