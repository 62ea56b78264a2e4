//! The vendor's timelines: `trace.json` in microseconds, and `dump2trace` files in cycles.
//!
//! Both are in Chrome's trace format, and are read one event at a time.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use tiletime_models::Chip;

use super::VendorError;
use super::code::{CoreName, Unit};
use super::log::CYCLE_LIMIT;
use super::operands::number;
use super::trace::{Assembly, Call, Trace};
use crate::{Progress, open_text};

/// Microseconds are held in this many parts until the clock is known.
const PARTS: f64 = 1e6;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    name: String,
    ph: String,
    ts: f64,
    dur: f64,
    pid: Value,
    tid: Value,
    args: Option<Arguments>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    /// In `dump2trace` files.
    addr: Option<String>,
    /// In `trace.json`.
    pc_addr: Option<String>,
    detail: Value,
}

struct Reader {
    /// The core that the file's path names.
    own_core: (u32, Option<CoreName>),
    cores: BTreeMap<(u32, Option<CoreName>), Assembly>,
    /// The events that have begun, by process, thread and name.
    open: BTreeMap<String, Vec<Event>>,
    in_microseconds: bool,
    /// A set is drawn one cycle long, which gives the clock away.
    cycle_us: Option<f64>,
    left_out: u64,
}

/// The pipe that a process stands for in the file of one core.
fn pipe_of_process(pid: u64) -> Option<&'static str> {
    const PIPES: [&str; 10] = [
        "SCALAR",
        "SCALARLDST",
        "VECTOR",
        "CUBE",
        "MTE1",
        "MTE2",
        "MTE3",
        "FIXP",
        "FLOWCTRL",
        "ALL",
    ];
    PIPES.get((pid / 10).checked_sub(1)? as usize).copied()
}

impl Reader {
    fn event(&mut self, event: Event) {
        let key = |event: &Event| format!("{} {} {}", event.pid, event.tid, event.name);
        match event.ph.as_str() {
            "X" => self.call(&event),
            "B" => self.open.entry(key(&event)).or_default().push(event),
            "E" => {
                if let Some(begun) = self.open.get_mut(&key(&event)).and_then(Vec::pop) {
                    self.call(&Event { dur: event.ts - begun.ts, ..begun });
                }
            }
            _ => {}
        }
    }

    fn call(&mut self, event: &Event) {
        let Some(args) = &event.args else { return };
        let Some(pc) = args.addr.as_ref().or(args.pc_addr.as_ref()) else { return };
        // The lane of instruction cache misses names its events by address.
        if event.name.starts_with("0x") {
            return;
        }
        let pipe = event.pid.as_u64().and_then(pipe_of_process).or(event.tid.as_str());
        let scale = if args.addr.is_some() { 1.0 } else { PARTS };
        let (start, end) = (event.ts * scale, (event.ts + event.dur.max(0.0)) * scale);
        let is_timed = 0.0 <= start && start <= end && end < CYCLE_LIMIT as f64;
        let (Some(pc), Some(unit), true) = (number(pc), pipe.and_then(Unit::named), is_timed)
        else {
            return self.left_out += 1;
        };
        self.in_microseconds = args.addr.is_none();
        if event.name == "SET_FLAG" && self.in_microseconds && (3e-4..2e-3).contains(&event.dur) {
            self.cycle_us = Some(self.cycle_us.map_or(event.dur, |known| known.min(event.dur)));
        }
        let text = format!("{} {}", event.name, args.detail.as_str().unwrap_or_default());
        let call = Call::new(pc, unit, None, &text);
        let core = event.pid.as_str().and_then(CoreName::find).unwrap_or(self.own_core);
        let assembly = self.cores.entry(core).or_default();
        assembly.finish(call, end.round() as u64);
        assembly.start(call, start.round() as u64);
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Reader {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list of trace events")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == "traceEvents" {
                map.next_value_seed(&mut *self)?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        while let Some(event) = events.next_element()? {
            self.event(event);
        }
        Ok(())
    }
}

/// Adds the cores of one file. `clock_mhz` serves where its times do not show their own clock.
pub(super) fn read(
    path: &Path,
    clock_mhz: Option<f64>,
    progress: &Progress,
    trace: &mut Trace,
) -> Result<(), VendorError> {
    let source = open_text(path, progress).map_err(|cause| VendorError::new(path, cause))?;
    let mut names = path.iter().rev().take(2).filter_map(|name| CoreName::find(name.to_str()?));
    let own_core = names.next().unwrap_or((0, None));
    let (cores, open, in_microseconds, cycle_us, left_out) = Default::default();
    let mut reader = Reader { own_core, cores, open, in_microseconds, cycle_us, left_out };
    let mut json = serde_json::Deserializer::from_reader(std::io::BufReader::new(source));
    let file = path.display();
    match reader.deserialize(&mut json) {
        Err(error)
            if error.is_eof()
                || error.io_error_kind() == Some(std::io::ErrorKind::UnexpectedEof) =>
        {
            trace.warnings.push(format!("{file} breaks off; what it holds was read"));
        }
        read => read.map_err(|cause| VendorError::new(path, cause))?,
    }
    if reader.left_out > 0 {
        let count = reader.left_out;
        trace.warnings.push(format!(
            "{file}: {count} event(s) with no known pipe, address or time were left out"
        ));
    }
    let assumed = || Chip::load(super::default_chip(false)).map(|chip| chip.clock_mhz);
    let clock_mhz = reader.cycle_us.map(|cycle| (1.0 / cycle).round()).or(clock_mhz);
    let clock_mhz =
        clock_mhz.map_or_else(assumed, Ok).map_err(|cause| VendorError::new(path, cause))?;
    for ((group, name), mut assembly) in reader.cores {
        if reader.in_microseconds {
            assembly.sort_by_start();
            assembly.scale(|parts| (parts as f64 / PARTS * clock_mhz).round() as u64);
        }
        trace.add_core(group, name, assembly);
    }
    Ok(())
}
