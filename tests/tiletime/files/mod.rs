//! File tests: each `.tile` file in `tests/files/` and `examples/` says in `#~` comments what
//! running it gives.
//!
//! `TILETIME_FILES=race/` runs the files whose path contains that text. The comments are:
//!
//! - `#~ chip ascend910b1`: The chip; `ascend950pr` if not given.
//! - `#~ arg N = 100`: The value of an integer parameter.
//! - `#~ error race`: A finding of this severity and code points at this line. Every line that a
//!   finding points at must be marked, so a file without marks must run clean. Advice about elements
//!   that no core writes counts only in a file that marks some advice.
//! - `#~ assumes TEXT`: An assumption whose message contains the text has this line among its sites. If
//!   one is marked, all must be.
//! - `#~ needs values`: Its findings depend on data or on single threads, so a replay is not held to
//!   them.
//! - `#~ malformed TEXT`: The file is refused at this line, with a message that contains the text.
//! - `#~ status unsupported`: The status, where the marks do not imply it.
//! - `#~ cycles 500..600`: Bounds on the launch's cycles, both included.
//! - `#~ busy cube.M 512..540`: Bounds on a pipe's busy cycles.
//! - `#~ prints TEXT`: The next printed line. If one is given, all must be.
//! - `#~ output y = FORMULA within 1e-6`: Each element of a tensor of one or two dimensions, to an
//!   absolute tolerance that is 0 if not given. Above 4,096 elements an even sample is compared.
//!
//! A file that runs clean must take the same cycles without values.
//!
//! Tensors start with seeded random data. A formula is evaluated in `f64`, with `i` and `j` as the
//! element's indices. It has numbers, the `arg` names, `+ - * / % == <`, `c ? a : b`, `max(a, b)`,
//! `exp(a)` and `sum(k, COUNT, TERM)`. `x(i, j)` is an element of `x` **before** the launch, and its
//! indices are rounded down.
//!
//! A file with findings has their full text beside it, as `NAME.txt`, which `TILETIME_BLESS=1`
//! rewrites. That text comes from the simulator, so it guards the wording only.

mod expected;
mod formula;
mod replay;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use expected::{Expected, Mark, Output};
use formula::Tensors;
use tiletime::{Chip, Code, Kernel, Launch, Printer, Run, Severity, Status};

/// The elements of an output that are compared, if it has more.
const MOST_COMPARED: u64 = 4096;

type Checked<T = ()> = Result<T, Box<dyn std::error::Error>>;

#[test]
fn files_give_what_they_expect() {
    check_folder("tests/files");
}

#[test]
fn examples_give_what_they_expect() {
    check_folder("examples");
}

#[test]
fn a_wrong_expectation_fails() {
    let kernel = "tile 1; tensor x: f32[2]; vector { store x[1], 5, bypass; print 3 }";
    let check = |expectation| check("wrong.tile", &format!("{kernel} #~ {expectation}"));
    check("output x = i == 1 ? 5 : x(i)").unwrap();
    for wrong in [
        "output x = x(i)",
        "output x = i == 1 ? 5.2 : x(i) within 0.1",
        "error race",
        "status fault",
        "assumes anything",
        "cycles 0..0",
        "busy vector.V 1..9",
        "prints 4",
        "malformed anything",
        "otput x = 1",
    ] {
        assert!(check(wrong).is_err(), "{wrong}");
    }
}

fn check_folder(folder: &str) {
    let mut paths = Vec::new();
    collect(Path::new(folder), &mut paths);
    paths.sort();
    assert!(!paths.is_empty());
    let filter = env::var("TILETIME_FILES").unwrap_or_default();
    let mut failures = Vec::new();
    for path in paths {
        let name = path.to_string_lossy().replace('\\', "/");
        if name.contains(&filter) {
            let checked = check(&name, &fs::read_to_string(&path).unwrap())
                .and_then(|messages| check_stored(&path.with_extension("txt"), &messages));
            failures.extend(checked.err().map(|cause| format!("---- {name}\n{cause}")));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

fn collect(folder: &Path, paths: &mut Vec<PathBuf>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            collect(&path, paths);
        } else if path.extension().is_some_and(|extension| extension == "tile") {
            paths.push(path);
        }
    }
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, found: &T, expected: &T) -> Checked {
    if found == expected {
        return Ok(());
    }
    Err(format!("{what}: found {found:?}, expected {expected:?}").into())
}

/// Runs one file, and returns the messages that a user would see.
fn check(name: &str, source: &str) -> Checked<String> {
    let expected = Expected::read(source)?;
    let kernel = match (Kernel::from_tile(source, name), &expected.malformed) {
        (Ok(kernel), None) => kernel,
        (Ok(_), Some(_)) => return Err("the file was accepted".into()),
        (Err(error), Some((line, cause))) => {
            let message = format!("{error}\n");
            let fits = message.contains(&format!("{name}:{line}:")) && message.contains(cause);
            return if fits { Ok(message) } else { Err(message.into()) };
        }
        (Err(error), None) => return Err(error.into()),
    };
    let bind = || -> Checked<Launch> {
        let mut launch = kernel.launch();
        for (parameter, value) in &expected.arguments {
            launch.scalar(parameter, *value)?;
        }
        launch.randomize_missing()?;
        Ok(launch)
    };
    let mut launch = bind()?;
    let mut before = Tensors::new();
    for tensor in kernel.tensors() {
        let array = launch.output(&tensor.name)?;
        before.insert(tensor.name.clone(), (array.shape().to_vec(), array.to_f32()));
    }
    let chip = Chip::load(&expected.chip)?;
    let mut run = match expected.needs_values {
        true => launch.run(&chip, &tiletime::Options::default())?,
        false => replay::run_and_replay(&mut launch, &chip)?,
    };
    if run.status == Status::Ok {
        let mut options = tiletime::Options::default();
        options.values = false;
        same("the cycles without values", &bind()?.run(&chip, &options)?.cycles, &run.cycles)?;
    }
    // Most files write just a part of their tensors, so that advice counts only where some is marked.
    if expected.marks.iter().all(|mark| mark.severity != Severity::Advice) {
        run.findings
            .retain(|found| (found.severity, found.code) != (Severity::Advice, Code::Uninit));
    }

    let mut printer = Printer::new(false);
    let mut messages: Vec<_> = run.findings.iter().map(|found| printer.finding(found)).collect();
    messages.extend(run.unsupported.iter().map(|what| printer.unsupported(what)));
    let messages: String = messages.iter().map(|text| format!("{}\n", text.trim_end())).collect();
    check_run(&run, &expected).map_err(|cause| format!("{cause}\n{messages}"))?;
    for output in &expected.outputs {
        check_output(&launch, output, &before, &expected.arguments)?;
    }
    Ok(messages)
}

fn check_run(run: &Run, expected: &Expected) -> Checked {
    let mut marks = BTreeSet::new();
    for finding in &run.findings {
        let mark = |line| Mark { line, severity: finding.severity, code: finding.code };
        marks.extend(finding.labels.iter().map(|label| mark(label.site.line)));
        marks.extend(finding.labels.is_empty().then(|| mark(0)));
    }
    same("findings", &marks, &expected.marks)?;
    check_assumptions(run, &expected.assumed)?;
    same("status", &run.status, &expected.status())?;
    if let Some(lines) = &expected.printed {
        same("printed lines", &run.printed, lines)?;
    }
    for (pipe, range) in &expected.cycles {
        let cycles = match pipe {
            Some(pipe) => run.pipes.get(pipe).map(|pipe| pipe.busy_cycles),
            None => run.cycles,
        };
        if !cycles.is_some_and(|cycles| range.contains(&cycles)) {
            let what = pipe.as_deref().unwrap_or("the launch");
            return Err(format!("{what} took {cycles:?} cycles, expected {range:?}").into());
        }
    }
    Ok(())
}

/// A file that marks no assumption is about something else, and may rely on any.
fn check_assumptions(run: &Run, marked: &[(u32, String)]) -> Checked {
    let mut listed = BTreeSet::new();
    for assumption in run.assumptions.iter().filter(|_| !marked.is_empty()) {
        let mut parts = marked.iter().map(|(_, part)| part);
        let part = parts.find(|part| assumption.message.contains(*part));
        let part = part.unwrap_or(&assumption.message);
        listed.extend(assumption.sites.iter().map(|site| (site.line, part.clone())));
    }
    same("assumptions", &listed, &marked.iter().cloned().collect())
}

fn check_output(
    launch: &Launch,
    Output { tensor, formula, tolerance }: &Output,
    before: &Tensors,
    arguments: &BTreeMap<String, i64>,
) -> Checked {
    let array = launch.output(tensor)?;
    let values = array.to_f32();
    let cols = array.shape().get(1).copied().unwrap_or(1);
    // An odd step meets every column of the usual even widths.
    let step = (values.len() as u64).div_ceil(MOST_COMPARED) | 1;
    let mut names: Vec<_> =
        arguments.iter().map(|(name, value)| (&**name, *value as f64)).collect();
    for at in (0..values.len() as u64).rev().step_by(step as usize) {
        let (i, j) = (at / cols, at % cols);
        names.truncate(arguments.len());
        names.extend([("i", i as f64), ("j", j as f64)]);
        let (found, wanted) = (f64::from(values[at as usize]), formula.value(&mut names, before)?);
        let is_close = (found - wanted).abs() <= *tolerance;
        if !is_close {
            return Err(format!("{tensor}({i}, {j}) is {found}, expected {wanted}").into());
        }
    }
    Ok(())
}

/// Holds the messages to those stored beside the test. A test without messages has no such file.
fn check_stored(path: &Path, messages: &str) -> Checked {
    let stored = fs::read_to_string(path).unwrap_or_default().replace('\r', "");
    match (stored == messages, env::var_os("TILETIME_BLESS")) {
        (true, _) => Ok(()),
        (false, Some(_)) if messages.is_empty() => Ok(fs::remove_file(path)?),
        (false, Some(_)) => Ok(fs::write(path, messages)?),
        (false, None) => {
            let advice = "if the new text is right, run the tests with TILETIME_BLESS=1";
            Err(format!("the messages were\n{stored}\nand are now\n{messages}\n{advice}").into())
        }
    }
}
