//! The engine's modules import one way, and only the families know of a family.

use std::fs;
use std::path::{Path, PathBuf};

/// From the lowest up. The two families are peers, and neither imports the other.
const CORE: [&str; 10] = [
    "launch", "lanes", "code", "world", "plan", "timing", "observe", "checks", "scalar", "execute",
];
const FAMILIES: [&str; 2] = ["ascend", "neuron"];

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path)
}

/// Each line of code under `path`, with its place. Tests and comments may name anything.
fn code(path: &Path, lines: &mut Vec<(String, String)>) {
    if path.ends_with("tests") {
    } else if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| code(&entry.unwrap().path(), lines));
    } else {
        let text = fs::read_to_string(path).unwrap();
        let numbered = (1..).zip(text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines());
        let without_comment = |line: &str| line.split("//").next().unwrap().to_owned();
        lines.extend(
            numbered.map(|(at, line)| (format!("{}:{at}", path.display()), without_comment(line))),
        );
    }
}

#[test]
fn every_module_is_a_layer() {
    for entry in fs::read_dir(source("")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(name == "lib.rs" || CORE.contains(&&*name) || FAMILIES.contains(&&*name), "{name}");
    }
}

#[test]
fn no_module_imports_one_above_it() {
    let mut imports = 0;
    for (rank, layer) in CORE.into_iter().chain(FAMILIES).enumerate() {
        let mut lines = Vec::new();
        code(&source(layer), &mut lines);
        for (place, line) in lines {
            // Either of these would reach other modules without naming them after `crate::`.
            let is_root = place.contains(&format!("src/{layer}/mod.rs"));
            assert!(
                !(line.contains("super::super") || is_root && line.contains("super::")),
                "{place}"
            );
            for path in line.split("crate::").skip(1) {
                let module = path.split(|it: char| !it.is_alphanumeric()).next().unwrap();
                let is_below = CORE.iter().take(rank).any(|&lower| lower == module);
                assert!(module == layer || is_below, "{place} imports `{module}`");
                imports += 1;
            }
        }
    }
    assert!(imports > 100, "only {imports} imports were seen");
}

#[test]
fn the_core_names_no_family() {
    let mut lines = Vec::new();
    CORE.iter().for_each(|layer| code(&source(layer), &mut lines));
    for (place, line) in lines {
        let line = line.to_lowercase();
        assert!(
            !["ascend", "neuron", "trainium"].iter().any(|name| line.contains(name)),
            "{place}"
        );
    }
}
