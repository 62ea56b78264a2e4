//! Finding the text of a layer: built in, or in a user's file.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tiletime_isa::Site;
use tiletime_isa::limits::MODEL_FILE_BYTES;

const CATALOGUE: &str = include_str!("../../chips/skus.toml");

/// What built-in chips extend. These are not whole chips.
const FAMILIES: &[(&str, &str)] = &[
    ("ascend910b", include_str!("../../chips/ascend910b.toml")),
    ("ascend950", include_str!("../../chips/ascend950.toml")),
    ("ascend950_dt", include_str!("../../chips/ascend950_dt.toml")),
    ("sources", include_str!("../../chips/sources.toml")),
    ("trainium", include_str!("../../chips/trainium.toml")),
];

/// The text of one layer.
pub(super) struct Layer {
    /// The chip's name, if this is the top layer and states none.
    pub name: String,
    pub text: Cow<'static, str>,
    /// The user's file, with links resolved.
    pub path: Option<PathBuf>,
    file: Arc<str>,
    first_line: usize,
    line_starts: Vec<usize>,
}

/// Each built-in chip's name and the text of its table. Cutting the catalogue up by its headers
/// spares every load the parsing of all the other chips.
pub(super) fn catalogue() -> impl Iterator<Item = (&'static str, &'static str)> {
    CATALOGUE.split("\n[").skip(1).filter_map(|table| table.split_once(']'))
}

impl Layer {
    /// Finds a chip, or what `child` extends. A relative path starts at the child's folder.
    pub fn find(name_or_path: &str, child: Option<&Layer>) -> Result<Layer, String> {
        let name = name_or_path.to_ascii_lowercase();
        if let Some((name, text)) = catalogue().find(|(known, _)| *known == name) {
            let before = &CATALOGUE[..text.as_ptr().addr() - CATALOGUE.as_ptr().addr()];
            return Ok(Layer::new(name, text.into(), "chips/skus.toml", before.lines().count()));
        }
        let family = FAMILIES.iter().find(|(known, _)| *known == name && child.is_some());
        if let Some(&(name, text)) = family {
            return Ok(Layer::new(name, text.into(), &format!("chips/{name}.toml"), 1));
        }
        let folder = child.and_then(|child| child.path.as_deref()?.parent());
        let path = folder.unwrap_or(Path::new("")).join(name_or_path);
        if !path.is_file() && !name_or_path.contains(['.', '/', '\\']) {
            return Err(unknown_chip(name_or_path, &name));
        }
        Layer::read(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))
    }

    /// The line that holds a byte of the text.
    pub fn place(&self, offset: usize) -> Site {
        let line = self.first_line + self.line_starts.partition_point(|&start| start <= offset);
        Site { file: self.file.clone(), line: line as u32 }
    }

    fn new(name: &str, text: Cow<'static, str>, file: &str, first_line: usize) -> Layer {
        let line_starts = text.match_indices('\n').map(|(at, _)| at + 1).collect();
        Layer { name: name.into(), text, path: None, file: file.into(), first_line, line_starts }
    }

    fn read(path: &Path) -> std::io::Result<Layer> {
        let mut text = String::new();
        std::fs::File::open(path)?.take(MODEL_FILE_BYTES + 1).read_to_string(&mut text)?;
        if text.len() as u64 > MODEL_FILE_BYTES {
            return Err(std::io::Error::other("a model file may hold at most 1 MiB"));
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let layer = Layer::new(&name, text.into(), &path.to_string_lossy(), 1);
        Ok(Layer { path: Some(path.canonicalize().unwrap_or_else(|_| path.into())), ..layer })
    }
}

fn unknown_chip(given: &str, lower_case: &str) -> String {
    let near = catalogue().map(|(name, _)| name).filter(|name| name.contains(lower_case));
    let near: Vec<&str> = near.take(4).collect();
    let hint = if near.is_empty() { String::new() } else { format!(" (try {})", near.join(", ")) };
    format!("unknown chip `{given}`{hint}; `tiletime chips` lists them")
}
