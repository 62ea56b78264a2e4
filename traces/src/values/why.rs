//! The steps by which one element of an output got its value.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Printer;
use crate::diagnostic::printable;
use crate::summary::BOLD;

/// Where one element of an output came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Why {
    /// One sentence: the element, its value, and the block that wrote it.
    #[serde(rename = "why_summary")]
    pub summary: String,
    /// From the store back to the loads. There are none if nothing wrote the element.
    #[serde(rename = "why")]
    pub steps: Vec<WhyStep>,
    /// If nothing wrote it, the store that came nearest.
    #[serde(rename = "why_nearest", default, skip_serializing_if = "Option::is_none")]
    pub nearest: Option<WhyStep>,
    /// What else could have changed it.
    #[serde(rename = "why_notes", default)]
    pub notes: Vec<String>,
}

/// What one operation of one source line contributed. A load has a step for each of its few
/// elements, or for each evenly spaced range of many.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WhyStep {
    /// The source file; empty if there is none.
    pub file: String,
    /// The line there.
    pub line: u32,
    /// `store`, `load`, `control` (a load for an address, a mask or a branch), `compute`, `move`,
    /// `fill` or `masked`.
    pub kind: String,
    /// The instruction's name.
    pub op: String,
    /// Whether it reaches the element through a reduction or a matrix product. Such steps come last.
    pub reduced: bool,
    /// The block in which it last ran.
    pub block: u32,
    /// The type of `value`.
    pub dtype: String,
    /// Its latest result. For a load, the element at `index`.
    pub value: Value,
    /// How many values it stands for.
    pub count: u64,
    /// The least and the greatest of them, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<[Value; 2]>,
    /// Whether any comes from memory that nothing had written.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undefined: bool,
    /// The tensor that a load reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tensor: Option<String>,
    /// Its first element there, counted from the tensor's start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<i64>,
    /// The distance between its elements, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stride: Option<i64>,
    /// The lanes that were masked off.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub masked: Vec<u32>,
    /// All this in words. It is empty for the further ranges of a load, which the first describes.
    pub text: String,
}

impl Why {
    /// Its fields of a run, as one JSON object.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every key is a string")
    }
}

impl Printer {
    /// The steps of an explanation, each under its source line.
    pub fn why(&mut self, why: &Why) -> String {
        let [direct, reduced] = [false, true].map(|reduced| {
            let steps = why.steps.iter().chain(&why.nearest);
            let steps = steps.filter(|step| step.reduced == reduced && !step.text.is_empty());
            self.by_line(steps.map(|step| (&*step.file, step.line, step.text.clone())))
        });
        let heading = self.paint(BOLD, "the terms of its reductions and products:");
        let steps =
            if reduced.is_empty() { direct } else { format!("{direct}{heading}\n{reduced}") };
        let notes: String =
            why.notes.iter().map(|it| format!("  note: {}\n", printable(it))).collect();
        format!("{} {}\n{steps}{notes}", self.paint(BOLD, "why:"), printable(&why.summary))
    }
}
