//! The summary that `neuron-explorer view` prints, as text or as JSON.

use std::collections::BTreeMap;

use serde_json::Value;
use tiletime_isa::Pipe;

use super::ntff::ENGINES;
use super::{Detail, NeuronProfile, chip_of};

const TOTAL: &str = "total_time";
/// More than a day is no kernel's time.
const SECONDS_LIMIT: f64 = 1e5;

const WHOLE_EXECUTION: &str = "a summary does not say when the kernel began, so its cycles are its time less \
    the model's launch, and its busy times include the runtime's own work";

/// The fields of one summary, as they are written.
type Fields = BTreeMap<String, String>;

pub(super) fn parse(name: String, text: &str) -> Result<NeuronProfile, String> {
    let mut summaries = Vec::new();
    if text.trim_start().starts_with(['{', '[']) {
        let json = serde_json::from_str(text).map_err(|cause| cause.to_string())?;
        find_in_json(&json, &mut summaries);
    } else {
        summaries = split_text(text);
    }
    let fields = match &summaries[..] {
        [only] => only,
        [] => return Err(format!("the summary has no `{TOTAL}`")),
        many => return Err(format!("this holds {} summaries; give each in a file", many.len())),
    };
    let number = |key: &str, limit: f64| {
        let parsed = fields.get(key).map(|text| {
            let number = text.parse().ok().filter(|number| (0.0..limit).contains(number));
            number.ok_or_else(|| format!("`{key}` is `{text}`, which is no time or count"))
        });
        parsed.transpose()
    };
    let microseconds = |key: &str| Ok::<_, String>(number(key, SECONDS_LIMIT)?.map(|s| s * 1e6));
    let (mut active_us, mut instructions) = (BTreeMap::new(), 0);
    for engine in ENGINES {
        active_us
            .extend(microseconds(&format!("{engine}_engine_active_time"))?.map(|us| (engine, us)));
        let count = number(&format!("{engine}_engine_instruction_count"), u32::MAX.into())?;
        instructions += count.unwrap_or_default() as u64;
    }
    active_us.extend(microseconds("dma_active_time")?.map(|us| (Pipe::Dma, us)));
    let mut warnings = vec![WHOLE_EXECUTION.to_owned()];
    let chip = chip_of(fields.get("instance_type").map_or("", String::as_str), &mut warnings);
    let time_us = microseconds(TOTAL)?.unwrap_or_default();
    let detail = Detail::Sums { active_us, instructions };
    Ok(NeuronProfile { name, time_us, warnings, chip, detail })
}

/// Each object with a total. `summary-json` keeps it under a hash, and `json` in a list under `summary`.
fn find_in_json(json: &Value, found: &mut Vec<Fields>) {
    match json {
        Value::Object(fields) if fields.contains_key(TOTAL) => {
            let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
            let given = fields.iter().filter(|(_, value)| !value.is_null());
            found.push(given.map(|(key, value)| (key.clone(), text(value))).collect());
        }
        Value::Object(fields) => fields.values().for_each(|inner| find_in_json(inner, found)),
        Value::Array(items) => items.iter().for_each(|inner| find_in_json(inner, found)),
        _ => {}
    }
}

/// Lines of a name and a value. A second total starts a second summary.
fn split_text(text: &str) -> Vec<Fields> {
    let mut summaries = vec![Fields::new()];
    for (key, value) in text.lines().filter_map(|line| line.trim().split_once([' ', '\t'])) {
        let last = summaries.len() - 1;
        if summaries[last].insert(key.into(), value.trim().into()).is_some() && key == TOTAL {
            summaries.push([(key.into(), value.into())].into());
        }
    }
    summaries.retain(|fields| fields.contains_key(TOTAL));
    summaries
}
