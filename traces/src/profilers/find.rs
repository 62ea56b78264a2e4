//! Works out what a file or a folder holds.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::code::CoreName;
use super::table::Headings;
use super::trace::{Assembly, Trace};
use super::{NeuronProfile, Profile, VendorError, json, log, neuron, profile};
use crate::{Progress, open_text};

/// How deep in a folder files are looked for.
const DEPTH_LIMIT: usize = 6;
const FINISH_LOG: &str = "instr_log.dump";
const START_LOG: &str = "instr_popped_log.dump";

/// The formats, the most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Format {
    Logs,
    Timeline,
    Instructions,
    Counters,
    NeuronTrace,
    NeuronSummary,
}

/// The files of one launch, all of one format.
#[derive(Clone, Debug)]
pub struct Source {
    format: Format,
    /// The file or folder that it is known by.
    place: PathBuf,
    files: Vec<PathBuf>,
    /// The cores that the launch's other files name. Each should be among those that are read.
    named_cores: BTreeSet<CoreName>,
}

/// What a [`Source`] holds.
#[derive(Clone, Debug)]
pub enum Contents {
    /// Instructions with their times.
    Trace(Trace),
    /// Sums, which cannot be replayed.
    Profile(Profile),
    /// A trace or summary of a real Trainium chip.
    Neuron(NeuronProfile),
}

impl Contents {
    /// The chip that is assumed where the user names none.
    pub fn default_chip(&self) -> &'static str {
        match self {
            Contents::Trace(trace) => trace.default_chip(),
            Contents::Profile(profile) => profile.default_chip(),
            Contents::Neuron(profile) => profile.default_chip(),
        }
    }
}

/// A file's name, without a `.gz`.
pub(super) fn plain_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".gz").unwrap_or(&name).to_owned()
}

fn format_by_name(path: &Path) -> Option<Format> {
    let name = plain_name(path);
    let ends = |suffix| name.ends_with(suffix);
    Some(match () {
        () if ends(FINISH_LOG) || ends(START_LOG) => Format::Logs,
        () if name == "trace.json" || (name.starts_with("dump2trace") && ends(".json")) => {
            Format::Timeline
        }
        () if ends("instr_exe.csv") => Format::Instructions,
        () if name.starts_with("PipeUtilization") && ends(".csv") => Format::Counters,
        () if ends(".ntff") => Format::NeuronTrace,
        () => return None,
    })
}

/// The format of a file that has been renamed, or else why it cannot be replayed.
fn format_by_contents(path: &Path) -> Result<Format, VendorError> {
    let mut bytes = Vec::new();
    let source =
        open_text(path, &Progress::default()).map_err(|cause| VendorError::new(path, cause))?;
    // A damaged file is judged by what it gives before the damage.
    let _ = source.take(1 << 12).read_to_end(&mut bytes);
    let (text, name) = (String::from_utf8_lossy(&bytes), plain_name(path));
    let text = text.trim_start().replace('\r', "\n");
    let has = |column| Headings::find(&text, column).is_some();
    let first = text.lines().next().unwrap_or_default();
    let cause = match () {
        () if neuron::is_trace(&bytes) => return Ok(Format::NeuronTrace),
        () if has("instr") && has("call_count") => return Ok(Format::Instructions),
        () if has("aic_mte2_time(us)") || has("aiv_mte2_time(us)") => return Ok(Format::Counters),
        () if log::parse(first).is_some() => return Ok(Format::Logs),
        () if neuron::is_summary(&text) => return Ok(Format::NeuronSummary),
        () if text.starts_with('{') || (text.starts_with('[') && text.contains("\"ph\"")) => {
            return Ok(Format::Timeline);
        }
        () if name.ends_with(".dump") || name.ends_with("_log") => {
            "this is a side log of the vendor's simulator, with no stream of instructions; give an \
             `instr_log.dump`, or the folder"
        }
        () if has("code") && has("call_count") => {
            "this sums cycles by source line and names no pipes; give the `instr_exe.csv` beside it"
        }
        () if has("block_id") || has("Op Name") => {
            "this table of the vendor's profiler has no times of pipes; give `PipeUtilization.csv`, or the folder"
        }
        () if name.ends_with(".neff") => {
            "this is a compiled kernel, with no times; give the `.ntff` that the profiler captured from it"
        }
        () if name.ends_with(".bin") => {
            "this container is for the vendor's viewer, and is not read; give the folder that holds it"
        }
        () => "this is neither a recording nor a trace or profile of the vendor's tools",
    };
    Err(VendorError::new(path, cause))
}

fn collect(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<(), VendorError> {
    let failed = |cause| VendorError::new(folder, cause);
    for entry in folder.read_dir().map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let path = entry.path();
        if path.is_file() {
            files.push(path);
        } else if depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            collect(&path, depth - 1, files)?;
        }
    }
    Ok(())
}

/// The part of a log's name that its partner shares.
fn log_stem(path: &Path) -> Option<String> {
    let name = plain_name(path);
    name.strip_suffix(FINISH_LOG).or(name.strip_suffix(START_LOG)).map(str::to_owned)
}

/// The core that a file or folder is named after.
pub(super) fn core_of(path: &Path) -> Option<CoreName> {
    CoreName::find(&plain_name(path))?.1
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

/// The launches in a file or folder. Of several formats, only the most telling is taken.
pub fn find(path: &Path) -> Result<Vec<Source>, VendorError> {
    let mut files = Vec::new();
    if !path.metadata().map_err(|cause| VendorError::new(path, cause))?.is_dir() {
        let format = format_by_name(path).map_or_else(|| format_by_contents(path), Ok)?;
        if let Some(stem) = log_stem(path) {
            collect(folder_of(path), 0, &mut files)?;
            files.retain(|file| log_stem(file).as_ref() == Some(&stem));
        } else {
            files.push(path.to_owned());
        }
        files.sort();
        let named_cores = BTreeSet::new();
        return Ok(vec![Source { format, place: path.to_owned(), files, named_cores }]);
    }
    collect(path, DEPTH_LIMIT, &mut files)?;
    files.sort();
    let format = files.iter().filter_map(|file| format_by_name(file)).min().ok_or_else(|| {
        let known =
            "instr_log.dump, trace.json, dump2trace file, instr_exe.csv, PipeUtilization.csv or .ntff file";
        VendorError::new(path, format!("this folder holds no {known}"))
    })?;
    let mut launches: BTreeMap<(PathBuf, bool), Vec<PathBuf>> = BTreeMap::new();
    let mut named_cores: BTreeMap<PathBuf, BTreeSet<CoreName>> = BTreeMap::new();
    for file in files {
        let folder = folder_of(&file);
        let of_folder = core_of(folder).filter(|_| folder != path);
        let place = match of_folder {
            _ if format == Format::NeuronTrace => file.clone(),
            Some(_) => folder_of(folder).to_owned(),
            None => folder.to_owned(),
        };
        let core = of_folder.or_else(|| core_of(&file));
        named_cores.entry(place.clone()).or_default().extend(core);
        if format_by_name(&file) == Some(format) {
            launches.entry((place, core.is_none())).or_default().push(file);
        }
    }
    // The timeline of all cores repeats those of the single cores.
    let repeats = |(place, whole): &(PathBuf, bool)| {
        format == Format::Timeline && *whole && launches.contains_key(&(place.clone(), false))
    };
    let launches = launches.iter().filter(|(key, _)| !repeats(key));
    let is_alone = launches.clone().count() == 1;
    let source = |((place, _), files): (&(PathBuf, bool), &Vec<PathBuf>)| Source {
        format,
        place: if is_alone { path } else { place }.to_owned(),
        files: files.clone(),
        named_cores: named_cores[place].clone(),
    };
    Ok(launches.map(source).collect())
}

impl Source {
    /// The size of its files.
    pub fn bytes(&self) -> u64 {
        self.files.iter().flat_map(|file| file.metadata()).map(|file| file.len()).sum()
    }

    /// The nearest name on its path that is not one of the tools' own.
    fn name(&self) -> String {
        let place = std::path::absolute(&self.place).unwrap_or_else(|_| self.place.clone());
        let is_own = |path: &&Path| {
            let name = plain_name(path);
            format_by_name(path).is_none()
                && !["dump", "simulator", ""].contains(&&*name)
                && CoreName::find(&name).is_none()
        };
        place.ancestors().find(is_own).map_or("trace".into(), plain_name)
    }

    /// Reads it. `clock_mhz` turns microseconds into cycles, in a file that does not show its clock.
    pub fn read(
        &self,
        clock_mhz: Option<f64>,
        progress: &Progress,
    ) -> Result<Contents, VendorError> {
        let mut trace = Trace { name: self.name(), ..Trace::default() };
        match self.format {
            Format::Logs => self.read_logs(progress, &mut trace)?,
            Format::Timeline => self
                .files
                .iter()
                .try_for_each(|file| json::read(file, clock_mhz, progress, &mut trace))?,
            Format::Instructions => {
                let mut profile = profile::instructions(trace.name, &self.files, progress)?;
                profile.warnings.extend(self.missing_cores(self.cores_with_files()));
                return Ok(Contents::Profile(profile));
            }
            Format::NeuronTrace => {
                return NeuronProfile::of_trace(&self.files[0], progress).map(Contents::Neuron);
            }
            Format::NeuronSummary => {
                return NeuronProfile::of_summary(&self.files[0], progress).map(Contents::Neuron);
            }
            Format::Counters => {
                return profile::counters(trace.name, &self.files[0], progress)
                    .map(Contents::Profile);
            }
        }
        if trace.cores.is_empty() {
            return Err(VendorError::new(
                &self.place,
                "this holds no instruction of the vendor's simulator",
            ));
        }
        let read = trace.cores.iter().map(|core| core.name);
        let missing = self.missing_cores(read.chain(self.cores_with_files()));
        trace.warnings.extend(missing);
        Ok(Contents::Trace(trace))
    }

    fn cores_with_files(&self) -> impl Iterator<Item = CoreName> {
        self.files.iter().filter_map(|file| core_of(file).or_else(|| core_of(folder_of(file))))
    }

    /// A warning, if the launch has cores other than those that were `read`.
    fn missing_cores(&self, read: impl Iterator<Item = CoreName>) -> Option<String> {
        let missing = &self.named_cores - &read.collect();
        let names: Vec<String> = missing.iter().map(ToString::to_string).collect();
        (!names.is_empty()).then(|| {
            format!(
                "{} left out, for want of a file like {}; the launch may be longer than shown",
                names.join(", ") + if names.len() == 1 { " was" } else { " were" },
                plain_name(&self.files[0])
            )
        })
    }

    fn read_logs(&self, progress: &Progress, trace: &mut Trace) -> Result<(), VendorError> {
        let mut pairs: BTreeMap<String, [Option<&PathBuf>; 2]> = BTreeMap::new();
        for file in &self.files {
            let pair = pairs.entry(log_stem(file).unwrap_or_else(|| plain_name(file))).or_default();
            pair[usize::from(plain_name(file).ends_with(START_LOG))].get_or_insert(file);
        }
        for (stem, [finishes, starts]) in pairs {
            let (mut assembly, warnings) = (Assembly::default(), &mut trace.warnings);
            if let Some(file) = finishes {
                log::read(file, progress, warnings, |call, cycle| assembly.finish(call, cycle))?;
            }
            if let Some(file) = starts {
                log::read(file, progress, warnings, |call, cycle| assembly.start(call, cycle))?;
            }
            if let [Some(only), None] | [None, Some(only)] = [finishes, starts] {
                let lacking = if starts.is_none() { START_LOG } else { FINISH_LOG };
                warnings.push(format!(
                    "{} has no {lacking} beside it, so its instructions show no durations",
                    only.display()
                ));
            }
            let (group, name) = CoreName::find(&stem).unwrap_or((0, None));
            trace.add_core(group, name, assembly);
        }
        let mut groups: Vec<u32> = trace
            .cores
            .iter()
            .filter(|core| core.lacks_sizes())
            .map(|core| core.name.group)
            .collect();
        groups.dedup();
        for group in groups {
            let path = |suffix| {
                folder_of(&self.files[0]).join(format!("core{group}.mte_log.dump{suffix}"))
            };
            if let Some(file) = ["", ".gz"].map(path).into_iter().find(|file| file.is_file()) {
                log::read_transfers(&file, group, &Progress::default(), trace)?;
            }
        }
        Ok(())
    }
}
