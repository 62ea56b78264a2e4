//! The instruction logs of the vendor's simulator, CAModel.

use std::io::{self, BufRead, Read};
use std::path::Path;

use super::VendorError;
use super::code::Unit;
use super::operands::value;
use super::trace::{Call, Trace};
use crate::{Progress, open_text};

/// No line of a log is nearly so long.
const LINE_LIMIT: u64 = 1 << 16;
/// Later cycles are taken for damage. This is over a day.
pub(super) const CYCLE_LIMIT: u64 = 1 << 48;

/// Calls `visit` with each line, and whether it is whole. Returns whether the file breaks off.
fn lines(
    path: &Path,
    progress: &Progress,
    mut visit: impl FnMut(&str, bool),
) -> Result<bool, VendorError> {
    let failed = |cause| VendorError::new(path, cause);
    let (mut source, mut line) = (open_text(path, progress).map_err(failed)?, Vec::new());
    loop {
        line.clear();
        match (&mut source).take(LINE_LIMIT).read_until(b'\n', &mut line) {
            Ok(0) => return Ok(false),
            Ok(_) => {
                let is_whole = line.ends_with(b"\n");
                let text = str::from_utf8(&line)
                    .map_or_else(|_| String::from_utf8_lossy(&line), Into::into);
                visit(text.trim_end(), is_whole);
            }
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(true),
            Err(error) => return Err(failed(error)),
        }
    }
}

/// `[info] [CYCLE] (PC: 0xPC) PIPE : (Binary: 0xWORD) (ID: N) MNEMONIC OPERANDS`
pub(super) fn parse(line: &str) -> Option<(u64, Call<'_>)> {
    let (stamp, rest) = line.split_once('(')?;
    let cycle = stamp.trim_end().strip_suffix(']')?.rsplit_once('[')?.1.parse().ok()?;
    let (pc, rest) = rest.strip_prefix("PC: 0x")?.split_once(')')?;
    let (pipe, rest) = rest.split_once(':').unwrap_or((rest, ""));
    let encoded =
        rest.trim_start().strip_prefix("(Binary: 0x").and_then(|rest| rest.split_once(')'));
    let (word, rest) = encoded.unwrap_or_default();
    let (pc, word) = (u64::from_str_radix(pc, 16).ok()?, u32::from_str_radix(word, 16).ok());
    let call = Call::new(pc, Unit::named(pipe.trim())?, word, rest);
    (cycle < CYCLE_LIMIT).then_some((cycle, call))
}

/// Gives `note` each call of one log, and adds to `warnings` what could not be read.
pub(super) fn read(
    path: &Path,
    progress: &Progress,
    warnings: &mut Vec<String>,
    mut note: impl FnMut(Call<'_>, u64),
) -> Result<(), VendorError> {
    let (mut number, mut is_cut, mut damaged) = (0_u64, false, None);
    let is_short = lines(path, progress, |line, is_whole| {
        number += 1;
        is_cut = !is_whole && !line.contains("+++");
        match parse(line) {
            Some((cycle, call)) => note(Call { is_cut, ..call }, cycle),
            None if line.is_empty() || line.contains("+++") => {}
            None if !is_whole => {}
            None => damaged.get_or_insert((number, 0)).1 += 1,
        }
    })?;
    let path = path.display();
    if is_cut || is_short {
        warnings.push(format!("{path} breaks off in line {number}; what it holds was read"));
    }
    if let Some((first, count)) = damaged {
        warnings.push(format!(
            "{path}:{first}: this is no instruction; {count} such line(s) were left out"
        ));
    }
    Ok(())
}

/// Reads the sizes of transfers, which the 950's instruction logs may lack.
pub(super) fn read_transfers(
    path: &Path,
    group: u32,
    progress: &Progress,
    trace: &mut Trace,
) -> Result<(), VendorError> {
    let read = |line: &str| {
        let [rows, bytes, src, dst] = ["burst_num:", "burst =", "src_stride:", "dst_stride:"];
        let rows = value(line, rows)?;
        let sizes = [rows, value(line, bytes)?, value(line, src)?, value(line, dst)?];
        Some(((group, value(line, "instr_id:")?), sizes))
    };
    lines(path, progress, |line, _| trace.transfers.extend(read(line))).map(drop)
}
