//! What the compiler made, kept on disk so that a second run does not compile.
//!
//! A *product* is filed under the digest of all that it was made from, which for a pass is the
//! preprocessed text. Since preprocessing is slow too, a *manifest* remembers for each command line
//! which files were read and what came of them. Whatever is damaged is made again.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::Error;

pub(super) fn digest(what: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// The digest of a file's bytes, or of its absence.
pub(super) fn digest_of(path: &Path) -> String {
    digest(std::fs::read(path).ok())
}

#[derive(Debug)]
pub(super) struct Cache {
    pub folder: PathBuf,
    /// Stands in for a folder that cannot be written, which costs time but never the run.
    _temporary: Option<TempDir>,
}

impl Cache {
    pub fn open() -> Result<Cache, Error> {
        let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let usual =
            || variable("XDG_CACHE_HOME").or(variable("HOME").map(|home| home.join(".cache")));
        let folder = variable("TILETIME_CACHE_DIR").or_else(|| Some(usual()?.join("tiletime")));
        let folder = folder.and_then(|it| std::path::absolute(it.join("ascendc")).ok());
        let is_writable = |it: &PathBuf| {
            std::fs::create_dir_all(it).and_then(|()| tempfile::tempfile_in(it)).is_ok()
        };
        if let Some(folder) = folder.filter(is_writable) {
            return Ok(Cache { folder, _temporary: None });
        }
        let temporary = TempDir::new()
            .map_err(|cause| Error::file("write to", &std::env::temp_dir(), cause))?;
        Ok(Cache { folder: temporary.path().into(), _temporary: Some(temporary) })
    }

    /// Makes a file, which appears whole or not at all.
    fn place(
        &self,
        name: &str,
        fill: impl FnOnce(&Path) -> Result<(), Error>,
    ) -> Result<PathBuf, Error> {
        let path = self.folder.join(name);
        let failed = |cause| Error::file("write", &path, cause);
        let draft = TempDir::new_in(&self.folder).map_err(failed)?;
        let file = draft.path().join("draft");
        fill(&file)?;
        path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(failed)?;
        std::fs::rename(file, &path).map_err(failed)?;
        Ok(path)
    }

    /// Makes sure that a file holds this text.
    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf, Error> {
        let path = self.folder.join(name);
        if std::fs::read(&path).is_ok_and(|held| held == text.as_bytes()) {
            return Ok(path);
        }
        self.place(name, |file| {
            std::fs::write(file, text).map_err(|cause| Error::file("write", file, cause))
        })
    }

    /// The product of this name, which `make` writes to the path that it is given if need be.
    pub fn product(
        &self,
        name: &str,
        make: impl FnOnce(&Path) -> Result<(), Error>,
    ) -> Result<PathBuf, Error> {
        let (path, sum) = (self.folder.join(name), format!("{name}.digest"));
        // Whoever needs a product that another is making waits for it. Without the lock both would make it.
        let lock = File::create(self.folder.join(format!("{name}.lock")));
        _ = lock.as_ref().map(File::lock);
        if std::fs::read_to_string(self.folder.join(&sum)).ok() != Some(digest_of(&path)) {
            self.place(name, make)?;
            self.write(&sum, &digest_of(&path))?;
        }
        Ok(path)
    }

    /// The products that a manifest lists, unless a file has changed since.
    pub fn recall(&self, manifest: &str) -> Option<Vec<PathBuf>> {
        let text = std::fs::read(self.folder.join(manifest)).ok()?;
        let (products, files): (_, Vec<(PathBuf, String)>) = serde_json::from_slice(&text).ok()?;
        files.iter().all(|(path, known)| digest_of(path) == *known).then_some(products)
    }

    /// `files` are those that decided the products, with their digests.
    pub fn remember(
        &self,
        manifest: &str,
        products: &[PathBuf],
        mut files: Vec<(PathBuf, String)>,
    ) {
        files.extend(products.iter().map(|product| (product.clone(), digest_of(product))));
        if let Ok(text) = serde_json::to_string(&(products, files)) {
            _ = self.write(manifest, &text);
        }
    }
}
