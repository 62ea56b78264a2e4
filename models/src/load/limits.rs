//! What a model must satisfy so that the engine cannot divide by zero, hang or exhaust the host.

use tiletime_isa::instr::Opcode;
use tiletime_isa::{CoreKind, PARTITION_PITCH, Pipe, Space};
use toml::Value;

use super::ModelError;
use super::merge::Merged;
use crate::Chip;
use crate::chip::Owner;

const MAX_GROUP_CORES: usize = 4;
const MAX_GROUP_PIPES: usize = 16;
const MIB: f64 = (1u64 << 20) as f64;

/// The range of each number, by the first pattern that its path matches; `*` stands for any text.
/// A new field gets a range from its name.
const RANGES: &[(&str, f64, f64)] = &[
    ("groups", 1.0, 1024.0),
    ("*.per_group", 1.0, MAX_GROUP_CORES as f64),
    ("*.queue_depth", 1.0, MIB),
    ("neuron.generation", 2.0, 4.0),
    ("neuron.semaphores", 1.0, 256.0),
    ("neuron.psum_bank_bytes", 4.0, 65536.0),
    ("neuron.array.result_banks", 1.0, 1024.0),
    ("neuron.array.throttle_window", 64.0, 1e9),
    ("neuron.dma.priorities", 1.0, 8.0),
    ("neuron.compiler.reuse_*", 0.0, 1.0),
    ("machine.hidden_load_share", 0.0, 1.0),
    ("global.hbm_load_window", 1.0, 1e9),
    ("*_speedup", 1.0, 1e3),
    ("*_slowdown", 1.0, 1e3),
    ("memories.*.capacity", 1.0, 64.0 * MIB),
    ("memories.*_bytes", 0.0, 64.0 * MIB),
    ("cube.limits.*_bits", 1.0, 64.0),
    ("global.*_capacity", 1.0, MIB * MIB * 256.0),
    ("*_capacity", 1.0, 64.0 * MIB),
    ("global.burst_bytes", 128.0, 1024.0 * MIB),
    ("global.*request_bytes", 1.0, 65536.0),
    ("global.l2_fill_bytes", 1.0, 65536.0),
    ("*alignment*", 1.0, 65536.0),
    ("*.cache_line", 1.0, 65536.0),
    ("sync.flags", 1.0, 64.0),
    ("sync.buffer_locks", 0.0, 64.0),
    ("sync.counters", 1.0, 64.0),
    ("sync.counter_limit", 1.0, 65535.0),
    ("vector.banks.groups", 1.0, crate::vector::Banks::MAX_GROUPS as f64),
    ("cube.l1_banks.bank_bytes", 32.0, 64.0 * MIB),
    ("*_mhz", 1.0, 1e6),
    ("*_per_cycle*", 1e-3, 1e9),
    ("*_per_s", 1e-3, 1e9),
    ("*", 0.0, 1e9),
];

/// Checks every number against its range.
pub(super) fn check_numbers(merged: &Merged) -> Result<(), ModelError> {
    merged.constants.iter().try_for_each(|(path, constant)| {
        check_number(path, &constant.value).map_err(|cause| merged.error(path, &cause))
    })
}

fn check_number(path: &str, value: &Value) -> Result<(), String> {
    let number = match value {
        Value::Integer(number) => *number as f64,
        Value::Float(number) => *number,
        Value::Array(items) => return items.iter().try_for_each(|item| check_number(path, item)),
        Value::Table(table) => {
            return table.iter().try_for_each(|(key, item)| check_number(key, item));
        }
        _ => return Ok(()),
    };
    match RANGES.iter().find(|(pattern, ..)| matches(pattern, path)) {
        Some((_, least, most)) if !(*least..=*most).contains(&number) => {
            let is_long = number != 0.0 && !(1e-6..1e16).contains(&number.abs());
            let given = if is_long { format!("{number:e}") } else { value.to_string() };
            Err(format!("must be from {least} to {most}, not {given}"))
        }
        _ => Ok(()),
    }
}

fn matches(pattern: &str, path: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == path };
    let Some(rest) = path.strip_prefix(head) else { return false };
    match tail.strip_suffix('*') {
        Some(middle) => rest.contains(middle),
        None => rest.ends_with(tail),
    }
}

/// Checks that the parts of a chip fit together. An error holds a field path and a cause.
pub(super) fn check_structure(chip: &Chip) -> Result<(), (String, String)> {
    check_cores(chip)?;
    check_neuron(chip)?;
    if chip.scalar.operation.is_none() && chip.machine.is_none() {
        return Err(("scalar".into(), "it needs `operation`, or the table `[machine]`".into()));
    }
    for (space, memory) in &chip.memories {
        let fail = |field, cause| Err((format!("memories.{space}{field}"), cause));
        let owner = match memory.owner {
            Owner::Cube => Some(CoreKind::Cube),
            Owner::Vector => Some(CoreKind::Vector),
            Owner::Group => None,
        };
        if *space == Space::Gm {
            return fail("", "global memory is described by `[global]`".into());
        }
        if let Some(kind) = owner.filter(|kind| !chip.cores.contains_key(kind)) {
            return fail(".owner", format!("the chip has no {kind} core"));
        }
        if space.is_partitioned() && memory.capacity > PARTITION_PITCH {
            return fail(".capacity", format!("a partition holds {PARTITION_PITCH} bytes at most"));
        }
        if !memory.alignment.is_power_of_two() {
            return fail(".alignment", "must be a power of two".into());
        }
    }
    for (from, paths) in &chip.paths {
        for (to, path) in paths {
            let fail = |field, cause| Err((format!("paths.{from}.{to}{field}"), cause));
            let absent =
                |space: &&Space| **space != Space::Gm && !chip.memories.contains_key(space);
            if let Some(space) = [from, to].into_iter().find(absent) {
                return fail("", format!("the chip has no memory {space}"));
            }
            if !chip.cores.get(&path.core).is_some_and(|core| core.pipes.contains_key(&path.pipe)) {
                return fail(".pipe", format!("the chip has no pipe {}.{}", path.core, path.pipe));
            }
        }
    }
    let (line, request) = (chip.scalar.cache_line, chip.global.request_bytes);
    for (path, bytes) in [("scalar.cache_line", line), ("global.request_bytes", request)] {
        if !bytes.is_power_of_two() {
            return Err((path.into(), "must be a power of two".into()));
        }
    }
    for (path, bytes) in [
        ("global.largest_request_bytes", chip.global.largest_request_bytes),
        ("global.l2_fill_bytes", chip.global.l2_fill_bytes),
    ] {
        if bytes.is_some_and(|bytes| !bytes.is_power_of_two() || bytes < request) {
            return Err((
                path.into(),
                "must be a power of two, and `request_bytes` at least".into(),
            ));
        }
    }
    chip.vector.iter().try_for_each(crate::vector::VectorUnit::check)?;
    if chip.scalar.cache_capacity < line {
        return Err(("scalar.cache_capacity".into(), "must hold one line at least".into()));
    }
    Ok(())
}

fn check_neuron(chip: &Chip) -> Result<(), (String, String)> {
    let Some(neuron) = &chip.neuron else {
        let has_l2 = chip.global.l2_capacity > 0 && chip.global.l2_gb_per_s > 0.0;
        let cause = "needs `l2_capacity` and `l2_gb_per_s`";
        return if has_l2 { Ok(()) } else { Err(("global".into(), cause.into())) };
    };
    for (pipe, engine) in &neuron.engines {
        let is_known = |name: &&String| Opcode::ALL.iter().any(|op| op.schema().mnemonic == *name);
        if let Some(name) = engine.element.keys().find(|name| !is_known(name)) {
            let path = format!("neuron.engines.{pipe}.element.{name}");
            return Err((path, "there is no such instruction".into()));
        }
    }
    if let Some((pipe, name)) = neuron.missing_rate() {
        let cause =
            format!("needs a rate for `{name}`, which generation {} has", neuron.generation);
        return Err((format!("neuron.engines.{pipe}.element"), cause));
    }
    Ok(())
}

fn check_cores(chip: &Chip) -> Result<(), (String, String)> {
    let (mut cores, mut pipes) = (0, 0);
    for (kind, core) in &chip.cores {
        if !core.pipes.contains_key(&Pipe::S) {
            return Err((format!("cores.{kind}.pipes"), "a core needs its scalar unit, S".into()));
        }
        cores += usize::from(core.per_group);
        pipes += usize::from(core.per_group) * core.pipes.len();
    }
    if (1..=MAX_GROUP_CORES).contains(&cores) && pipes <= MAX_GROUP_PIPES {
        return Ok(());
    }
    let cause = format!(
        "a group has 1 to {MAX_GROUP_CORES} cores with at most {MAX_GROUP_PIPES} pipes in all, \
         not {cores} with {pipes}"
    );
    Err(("cores".into(), cause))
}
