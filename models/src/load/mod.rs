//! From a chip's name or a model file to a [`Chip`]. `docs/reference/chips.md` describes the format.
//!
//! A model is a stack of layers, each of which `extends` the one below. The loader knows nothing of
//! a chip's fields: it merges the layers into one plain table, keeps each value's place and citation
//! aside under its field path, and leaves the rest to serde.
//!
//! A new field needs its struct in `chip.rs`, its values in `models/chips/`, and a `#[serde(default)]`
//! that keeps the earlier behaviour for stored files. A new SKU is one table in `skus.toml`. A new
//! family is a file beside it, listed in `layer.rs`.

mod layer;
mod limits;
mod merge;

use std::collections::BTreeMap;

use tiletime_isa::named_enum;

use crate::Chip;
use merge::Merged;

/// Why a model cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", place.as_ref().map_or(String::new(), |place| format!("{place}: ")))]
pub struct ModelError {
    /// The file and line at fault, unless a name or path is.
    pub place: Option<tiletime_isa::Site>,
    /// What is wrong.
    pub cause: String,
}

named_enum! {
    /// How well a constant is known.
    pub enum Basis {
        /// A vendor's document or source states it.
        Documented = "documented",
        /// It was measured on a chip.
        Measured = "measured",
        /// It was worked out from measurements or from other figures.
        Fitted = "fitted",
        Guessed = "guessed",
    }
}

/// Where a constant came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Citation {
    /// How well it is known.
    pub basis: Basis,
    /// A key of [`Model::sources`] with an optional remark after a comma, or free text.
    pub source: String,
}

/// One value of a model.
#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    /// Its dotted field path, such as `memories.UB.capacity`.
    pub path: String,
    /// Its value.
    pub value: toml::Value,
    /// Where it came from, if its file says.
    pub citation: Option<Citation>,
    /// The line that set it.
    pub place: tiletime_isa::Site,
}

/// A chip, with the origin of each of its constants.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The chip.
    pub chip: Chip,
    /// Every value that the files set, in the order of their paths.
    pub constants: Vec<Constant>,
    /// The full titles behind the keys that citations use.
    pub sources: BTreeMap<String, String>,
}

impl Model {
    /// Loads a built-in chip by its name in any letter case, or else the model file at that path.
    pub fn load(name_or_path: &str) -> Result<Model, ModelError> {
        let merged = Merged::load(name_or_path)?;
        limits::check_numbers(&merged)?;
        let chip = merged.deserialize()?;
        limits::check_structure(&chip).map_err(|(path, cause)| merged.error(&path, &cause))?;
        let Merged { constants, sources, .. } = merged;
        Ok(Model { chip, constants: constants.into_values().collect(), sources })
    }
}

impl Chip {
    /// Loads a built-in chip by its name in any letter case, or else the model file at that path.
    ///
    /// ```
    /// let chip = tiletime_models::Chip::load("Ascend950PR")?;
    /// assert_eq!((chip.name.as_str(), chip.groups), ("ascend950pr", 32));
    /// # Ok::<(), tiletime_models::ModelError>(())
    /// ```
    pub fn load(name_or_path: &str) -> Result<Chip, ModelError> {
        Model::load(name_or_path).map(|model| model.chip)
    }

    /// The names of the built-in chips.
    pub fn names() -> impl Iterator<Item = &'static str> {
        layer::catalogue().map(|(name, _)| name)
    }
}

#[cfg(test)]
mod tests;
