//! Recovers program order, which no format keeps.

use std::collections::{BTreeMap, BTreeSet};

use tiletime_isa::Pipe;

use super::code::{Class, Instruction, Unit};

/// The bytes of an instruction.
const WORD: u64 = 4;

/// The instruction of each call in program order, and at how many places some are missing.
pub(super) fn recover(instructions: &[Instruction]) -> (Vec<u32>, u64) {
    if instructions.iter().all(|of| of.ids.len() == of.calls) {
        (by_id(instructions), 0)
    } else {
        walk(instructions)
    }
}

fn by_id(instructions: &[Instruction]) -> Vec<u32> {
    let calls = instructions
        .iter()
        .zip(0..)
        .flat_map(|(of, index)| of.ids.iter().map(move |&id| (id, index)));
    let mut calls: Vec<(u32, u32)> = calls.collect();
    calls.sort_unstable_by_key(|&(id, index)| (id, instructions[index as usize].pc));
    calls.into_iter().map(|(_, index)| index).collect()
}

/// Follows the addresses: on to the next, or to where a jump or a loop went.
fn walk(instructions: &[Instruction]) -> (Vec<u32>, u64) {
    // Some instructions go to two pipes, and are logged on both.
    let mut left: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
    instructions
        .iter()
        .enumerate()
        .for_each(|(index, of)| left.entry(of.pc).or_default().push(index));
    let entry = entry(instructions, &left);
    let mut order = Vec::with_capacity(instructions.iter().map(|of| of.calls).sum());
    let (mut made, mut loops) = (vec![0; instructions.len()], Vec::<(u64, u64)>::new());
    let (mut wanted, mut gaps, mut has_ended) = (entry, 0, false);
    while let Some(pc) = left.range(wanted..).chain(&left).next().map(|(&pc, _)| pc) {
        gaps += u64::from(pc != wanted && !has_ended);
        let Some(here) = left.get_mut(&pc) else { break };
        wanted = pc.wrapping_add(WORD);
        for &index in &*here {
            let instruction = &instructions[index];
            match (instruction.class, instruction.values(made[index])) {
                (Class::Jump, &[target]) if target != 0 => wanted = target,
                (Class::Loop, &[turns]) => loops.push((wanted, turns)),
                (Class::EndLoop, _) => {
                    if let Some((head, turns @ 2..)) = loops.pop() {
                        loops.push((head, turns - 1));
                        wanted = head;
                    }
                }
                // The core may go on with another block.
                (Class::End, _) => (wanted, has_ended) = (entry, true),
                _ => {}
            }
            made[index] += 1;
            order.push(index as u32);
        }
        here.retain(|&index| made[index] < instructions[index].calls);
        if here.is_empty() {
            left.remove(&pc);
        }
    }
    (order, gaps)
}

/// The entry is what runs more often than anything leads to it. A cut log has several such places;
/// then it is the first to be listed, if that is one, and else the lowest.
fn entry(instructions: &[Instruction], at: &BTreeMap<u64, Vec<usize>>) -> u64 {
    let mut unexplained: BTreeMap<u64, i64> = BTreeMap::new();
    let mut loop_heads = BTreeSet::new();
    for instruction in at.values().map(|here| &instructions[here[0]]) {
        let (next, calls) = (instruction.pc.wrapping_add(WORD), instruction.calls as i64);
        *unexplained.entry(instruction.pc).or_default() += calls;
        match instruction.class {
            Class::Jump => {
                instruction.values.iter().for_each(|&to| *unexplained.entry(to).or_default() -= 1)
            }
            Class::Loop => drop(loop_heads.insert(next)),
            Class::End => {}
            _ => *unexplained.entry(next).or_default() -= calls,
        }
    }
    unexplained.retain(|pc, count| *count > 0 && !loop_heads.contains(pc));
    let listed = instructions.first().map_or(0, |first| first.pc);
    let lowest = unexplained.keys().next().filter(|_| !unexplained.contains_key(&listed));
    lowest.copied().unwrap_or(listed)
}

/// Sets the target of each jump and loop to where the scalar unit went next. `starts` is used only to
/// sort each instruction's calls, which are in order, among those of the others.
pub(super) fn restore_targets(instructions: &mut [Instruction], starts: &[&[u64]]) {
    let is_scalar = |of: &Instruction| of.unit == Unit::Pipe(Pipe::S);
    let branches = |of: &Instruction| matches!(of.class, Class::Jump | Class::EndLoop);
    let scalar = instructions.iter().zip(starts).filter(|(of, _)| is_scalar(of));
    let mut calls: Vec<(u64, u64)> =
        scalar.flat_map(|(of, starts)| starts.iter().map(|&start| (start, of.pc))).collect();
    calls.sort_unstable();
    let at: BTreeMap<u64, &Instruction> = instructions.iter().map(|of| (of.pc, of)).collect();
    // Instructions of other pipes start late, so those before the next scalar one may be the target.
    let landing = |from: u64, next: u64| {
        let before = |pc: u64| at.get(&pc.wrapping_sub(WORD));
        let run =
            std::iter::successors(at.get(&next), |of| before(of.pc).filter(|it| !is_scalar(it)));
        let is_entered = |of: &&&Instruction| {
            before(of.pc).is_none_or(|it| it.pc == from || it.calls < of.calls || branches(it))
        };
        run.filter(is_entered).last().map_or(next, |of| of.pc)
    };
    let targets = instructions.iter().zip(starts).map(|(of, starts)| {
        let target = |&start: &u64| {
            let later = calls[calls.partition_point(|&(other, _)| other < start)..].iter();
            // Times are rounded, so what issues just before a jump may share its start.
            let leads_to_it = |pc| (of.pc.saturating_sub(4 * WORD)..=of.pc).contains(&pc);
            let mut later = later.filter(|&&(other, pc)| other > start || !leads_to_it(pc));
            later.next().map_or(0, |&(_, next)| landing(of.pc, next))
        };
        branches(of).then(|| starts.iter().map(target).collect::<Vec<u64>>())
    });
    let targets: Vec<_> = targets.collect();
    for (instruction, targets) in instructions.iter_mut().zip(targets) {
        if let Some(targets) = targets {
            (instruction.class, instruction.values) = (Class::Jump, targets);
        }
    }
}
