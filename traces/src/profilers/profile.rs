//! The vendor's profiles. They hold sums rather than a stream, so they can only be summarised.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use tiletime_isa::{CoreKind, Outcome, Pipe, PipeUse, Status};

use super::VendorError;
use super::code::{Class, Unit};
use super::find::{core_of, plain_name};
use super::table::{self, Refusal};
use crate::{Progress, format_count, printable};

/// The opcodes that a summary lists.
const SHOWN_OPCODES: usize = 12;

/// The sums of one launch.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The kernel's name, or else that of the file or folder.
    pub name: String,
    /// Its cycles, if it has them, and the use of its pipes.
    pub outcome: Outcome,
    /// The task's duration on a real chip, launch included.
    pub time_us: Option<f64>,
    /// Each mnemonic with its calls and their cycles, the longest first.
    pub opcodes: Vec<(String, u64, u64)>,
    /// What is missing from it, or was left out.
    pub warnings: Vec<String>,
    is_950: bool,
}

/// The busy cycles of each kind of pipe, on each core that has any.
type Busy = BTreeMap<(CoreKind, Pipe), Vec<f64>>;

/// An outcome with only cycles and pipes.
pub(super) fn outcome(cycles: Option<u64>, blocks: u64, instructions: u64, busy: Busy) -> Outcome {
    let pipes = busy.into_iter().map(|((core, pipe), mut each)| {
        each.retain(|&cycles| cycles > 0.0);
        let mean = each.iter().sum::<f64>() / each.len().max(1) as f64;
        PipeUse { core, pipe, busy_cycles: mean.round() as u64 }
    });
    let (memories, findings, assumptions, printed, unsupported) = Default::default();
    let (status, pipes) = (Status::Ok, pipes.collect());
    Outcome {
        status,
        cycles,
        blocks,
        warm: false,
        instructions,
        pipes,
        memories,
        findings,
        assumptions,
        numerics: None,
        printed,
        unsupported,
    }
}

impl Profile {
    fn new(name: String) -> Profile {
        let (time_us, opcodes, warnings, is_950) = Default::default();
        Profile {
            name,
            outcome: outcome(None, 0, 0, Busy::new()),
            time_us,
            opcodes,
            warnings,
            is_950,
        }
    }

    /// The chip that is assumed where the user names none.
    pub fn default_chip(&self) -> &'static str {
        super::default_chip(self.is_950)
    }
}

/// The tables of a profile of instructions, which has no cycles for a summary to go by.
impl std::fmt::Display for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.opcodes.is_empty() {
            return Ok(());
        }
        writeln!(f, "  cycles are summed over calls, which may overlap")?;
        for PipeUse { core, pipe, busy_cycles } in
            self.outcome.pipes.iter().filter(|used| used.busy_cycles > 0)
        {
            writeln!(
                f,
                "  {:<40} {:>23}",
                format!("{core}.{pipe}, mean work of a core"),
                format_count(*busy_cycles)
            )?;
        }
        writeln!(f, "\n  {:<40} {:>10} {:>12}", "opcode", "calls", "cycles")?;
        self.opcodes.iter().take(SHOWN_OPCODES).try_for_each(|(name, calls, cycles)| {
            writeln!(
                f,
                "  {:<40} {:>10} {:>12}",
                printable(name),
                format_count(*calls),
                format_count(*cycles)
            )
        })
    }
}

/// Reads the `instr_exe.csv` of each core.
pub(super) fn instructions(
    name: String,
    files: &[PathBuf],
    progress: &Progress,
) -> Result<Profile, VendorError> {
    let (mut profile, mut busy) = (Profile::new(name), Busy::new());
    let (mut opcodes, mut is_950) = (BTreeMap::<String, (u64, u64)>::new(), false);
    for file in files {
        let (mut pipes, mut is_cube) = (BTreeMap::<Pipe, f64>::new(), false);
        table::read(file, "call_count", progress, &mut profile.warnings, |row| {
            let (mnemonic, pipe) = (row.text("instr")?, row.text("pipe")?);
            let unit = Unit::named(&pipe.to_ascii_uppercase())
                .ok_or_else(|| Refusal::Row(format!("`{pipe}` is no known pipe")))?;
            let (calls, cycles) = (row.number("call_count")? as u64, row.number("cycles")? as u64);
            let sums = opcodes.entry(mnemonic.to_owned()).or_default();
            *sums = (sums.0.saturating_add(calls), sums.1.saturating_add(cycles));
            is_cube |= unit.is_of_cube();
            is_950 |= unit == Unit::Registers || mnemonic.ends_with("v2");
            if let Some(pipe) = unit.pipe() {
                let works = match Class::of(unit, mnemonic, "") {
                    Class::Data | Class::Function | Class::SetMask => true,
                    Class::Plain | Class::Load => pipe == Pipe::S,
                    _ => false,
                };
                *pipes.entry(pipe).or_default() += if works { cycles as f64 } else { 0.0 };
            }
            Ok(())
        })?;
        let kind = core_of(file)
            .map_or(if is_cube { CoreKind::Cube } else { CoreKind::Vector }, |name| name.kind);
        pipes
            .into_iter()
            .for_each(|(pipe, cycles)| busy.entry((kind, pipe)).or_default().push(cycles));
    }
    profile.opcodes =
        opcodes.into_iter().map(|(name, (calls, cycles))| (name, calls, cycles)).collect();
    profile.opcodes.sort_by_key(|&(_, _, cycles)| std::cmp::Reverse(cycles));
    let calls = profile.opcodes.iter().fold(0, |sum: u64, row| sum.saturating_add(row.1));
    if calls == 0 {
        return Err(VendorError::new(&files[0], "this table has no instructions"));
    }
    Ok(Profile { outcome: outcome(None, 0, calls, busy), is_950, ..profile })
}

/// Reads a `PipeUtilization.csv` from a real chip, and the `OpBasicInfo.csv` beside it.
pub(super) fn counters(
    name: String,
    file: &Path,
    progress: &Progress,
) -> Result<Profile, VendorError> {
    const COLUMNS: [(&str, Pipe); 8] = [
        ("scalar", Pipe::S),
        ("vec", Pipe::V),
        ("cube", Pipe::M),
        ("mac", Pipe::M),
        ("mte1", Pipe::Mte1),
        ("mte2", Pipe::Mte2),
        ("mte3", Pipe::Mte3),
        ("fixpipe", Pipe::Fix),
    ];
    let (mut profile, mut busy, mut longest, mut blocks) =
        (Profile::new(name), Busy::new(), 0.0_f64, 0);
    let mut cores = BTreeSet::new();
    table::read(file, "sub_block_id", progress, &mut profile.warnings, |row| {
        // Leaving such a row out would shift the means over cores, so the table is refused.
        let core = row.text("sub_block_id").unwrap_or_default().to_ascii_lowercase();
        let (prefix, kind) = match core.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "cube" => ("aic", CoreKind::Cube),
            "vector" => ("aiv", CoreKind::Vector),
            _ => {
                return Err(Refusal::Table(format!(
                    "`sub_block_id` is `{core}`, which is no core"
                )));
            }
        };
        let cycles = row.number(&format!("{prefix}_total_cycles"))?;
        let time = row.number(&format!("{prefix}_time(us)"))?;
        if time == 0.0 {
            return Err(Refusal::Row("the core ran for no time".into()));
        }
        let block = row.number("block_id")? as u32;
        if !cores.insert((block, core.clone())) {
            return Err(Refusal::Table(format!("`{core}` of block {block} has a second row")));
        }
        blocks = blocks.max(u64::from(block) + 1);
        longest = longest.max(cycles);
        for (column, pipe) in COLUMNS {
            if let Some(busy_us) = row.optional_number(&format!("{prefix}_{column}_time(us)"))? {
                busy.entry((kind, pipe)).or_default().push(busy_us / time * cycles);
            }
        }
        Ok(())
    })?;
    if blocks == 0 {
        return Err(VendorError::new(file, "this table has no cores"));
    }
    let basics = file.with_file_name(plain_name(file).replace("PipeUtilization", "OpBasicInfo"));
    let mut task = None;
    if basics != file && basics.is_file() {
        table::read(&basics, "Op Name", &Progress::default(), &mut profile.warnings, |row| {
            let duration = row.optional_number("Task Duration(us)")?;
            task.get_or_insert((row.text("Op Name")?.to_owned(), duration));
            Ok(())
        })?;
    }
    let (name, time_us) = task.unwrap_or((profile.name.clone(), None));
    Ok(Profile {
        name,
        time_us,
        outcome: outcome(Some(longest as u64), blocks, 0, busy),
        ..profile
    })
}
