//! A trace, and its assembly from the lines or events of any format.

use std::collections::{BTreeMap, HashMap};

use tiletime_isa::{CoreKind, Site, SiteId};

use super::code::{Class, Code, CoreName, Instruction, UNNAMED, Unit};
use super::order;

/// The instructions of one launch in the vendor's simulator, and when each ran.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The name of its file or folder, as the tools do not record the kernel's.
    pub name: String,
    /// What is missing from it, or was left out.
    pub warnings: Vec<String>,
    pub(super) cores: Vec<Code>,
    /// For each core, and each of its instructions.
    pub(super) times: Vec<Vec<Times>>,
    /// By core group and the `id` of a transfer: its rows, their bytes and their two strides.
    pub(super) transfers: HashMap<(u32, u64), [u64; 4]>,
}

/// The cycles at which the calls of one instruction start and finish. Either may lack the last ones.
#[derive(Clone, Debug, Default)]
pub(super) struct Times {
    pub starts: Vec<u64>,
    pub ends: Vec<u64>,
}

impl Times {
    /// A call with only one of its times takes none.
    pub fn of(&self, call: usize) -> (u64, u64) {
        let (start, end) = (self.starts.get(call), self.ends.get(call));
        let start = start.or(end).copied().unwrap_or(0);
        (start, end.map_or(start, |&end| end.max(start)))
    }
}

/// What a line or an event says of one call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Call<'a> {
    pub pc: u64,
    pub unit: Unit,
    pub word: Option<u32>,
    pub id: Option<u32>,
    pub mnemonic: &'a str,
    pub detail: &'a str,
    /// Whether its line breaks off, so that neither its mnemonic nor its operands can be trusted.
    pub is_cut: bool,
}

impl<'a> Call<'a> {
    /// From `text`, which is an optional `(ID: n)`, the mnemonic and the operands.
    pub fn new(pc: u64, unit: Unit, word: Option<u32>, text: &'a str) -> Call<'a> {
        let numbered = text.trim_start().strip_prefix("(ID:").and_then(|rest| rest.split_once(')'));
        let id = numbered.and_then(|(id, _)| id.trim().parse().ok());
        let text = numbered.map_or(text, |(_, rest)| rest).trim();
        let (mnemonic, detail) = text.split_once(' ').unwrap_or((text, ""));
        let mnemonic = if mnemonic.is_empty() { UNNAMED } else { mnemonic };
        Call { pc, unit, word, id, mnemonic, detail: detail.trim_start(), is_cut: false }
    }
}

/// One core's calls as they are read. Grouping them by instruction forgets the order of the lines.
#[derive(Default)]
pub(super) struct Assembly {
    instructions: Vec<Instruction>,
    times: Vec<Times>,
    /// The ids that go with [`Times::starts`].
    start_ids: Vec<Vec<u32>>,
    known: HashMap<(u64, Unit), usize>,
}

impl Assembly {
    /// Notes a call's end. All of a core's ends come before its starts, as only they have the results
    /// of loads and the targets of jumps.
    pub fn finish(&mut self, call: Call<'_>, cycle: u64) {
        let index = self.index(call);
        self.times[index].ends.push(cycle);
        self.add_call(index, call);
    }

    /// Notes a call's start.
    pub fn start(&mut self, call: Call<'_>, cycle: u64) {
        let index = self.index(call);
        self.times[index].starts.push(cycle);
        self.start_ids[index].extend(call.id);
        if self.times[index].starts.len() > self.instructions[index].calls {
            self.add_call(index, call);
        }
    }

    fn add_call(&mut self, index: usize, call: Call<'_>) {
        let instruction = &mut self.instructions[index];
        let mut values = instruction.class.read(call.detail);
        if instruction.class == Class::Data && !instruction.has_operands() {
            values[0] = super::operands::value(call.detail, "id:").unwrap_or(0);
        }
        let count = instruction.class.values();
        if call.is_cut && instruction.calls > 0 {
            values[..count].copy_from_slice(instruction.values(instruction.calls - 1));
        }
        instruction.values.extend(&values[..count]);
        instruction.ids.extend(call.id);
        instruction.calls += 1;
    }

    fn index(&mut self, Call { pc, unit, word, mnemonic, detail, is_cut, .. }: Call<'_>) -> usize {
        *self.known.entry((pc, unit)).or_insert_with(|| {
            let class = if is_cut { Class::Plain } else { Class::of(unit, mnemonic, detail) };
            let (mnemonic, detail, word) =
                (mnemonic.into(), detail.into(), word.filter(|_| !is_cut));
            let (calls, values, ids) = Default::default();
            let new = Instruction { pc, unit, class, mnemonic, word, detail, calls, values, ids };
            self.instructions.push(new);
            self.times.push(Times::default());
            self.start_ids.push(Vec::new());
            self.instructions.len() - 1
        })
    }

    /// For a format that keeps neither the order of calls nor the targets of jumps: takes both from the
    /// order in which instructions start.
    pub fn sort_by_start(&mut self) {
        for (instruction, times) in self.instructions.iter_mut().zip(&mut self.times) {
            let order = sorting(&times.starts);
            permute(&mut times.starts, &order, 1);
            reorder(instruction, times, &order);
        }
        let starts: Vec<&[u64]> = self.times.iter().map(|times| &times.starts[..]).collect();
        order::restore_targets(&mut self.instructions, &starts);
    }

    /// Turns times that were noted in another unit into cycles.
    pub fn scale(&mut self, to_cycles: impl Fn(u64) -> u64) {
        let times =
            self.times.iter_mut().flat_map(|times| times.starts.iter_mut().chain(&mut times.ends));
        times.for_each(|time| *time = to_cycles(*time));
    }
}

/// The positions of `keys` in their order; none if they are in order already.
fn sorting<T: Ord>(keys: &[T]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..if keys.is_sorted() { 0 } else { keys.len() }).collect();
    order.sort_by_key(|&at| &keys[at]);
    order
}

/// Puts the first groups of `width` items in `order`, if there are that many.
fn permute<T: Copy>(items: &mut [T], order: &[usize], width: usize) {
    if let Some(first) = items.get_mut(..order.len() * width) {
        let sorted: Vec<T> =
            order.iter().flat_map(|at| &first[at * width..][..width]).copied().collect();
        first.copy_from_slice(&sorted);
    }
}

fn reorder(instruction: &mut Instruction, times: &mut Times, order: &[usize]) {
    permute(&mut instruction.values, order, instruction.class.values());
    permute(&mut instruction.ids, order, 1);
    permute(&mut times.ends, order, 1);
}

impl Trace {
    /// Adds a core, unless it ran nothing. Without a `name`, its kind follows from its pipes.
    pub(super) fn add_core(&mut self, group: u32, name: Option<CoreName>, assembly: Assembly) {
        let Assembly { mut instructions, mut times, start_ids, .. } = assembly;
        let is_cube = instructions.iter().any(|instruction| instruction.unit.is_of_cube());
        let kind = if is_cube { CoreKind::Cube } else { CoreKind::Vector };
        let name = name.unwrap_or(CoreName { group, kind, sub: 0 });
        if self.cores.iter().any(|core| core.name == name) {
            return self.warnings.push(format!("a second trace of {name} was left out"));
        }
        if instructions.is_empty() {
            return;
        }
        for ((instruction, times), start_ids) in
            instructions.iter_mut().zip(&mut times).zip(start_ids)
        {
            permute(&mut times.starts, &sorting(&start_ids), 1);
            let finished = instruction.ids.get(..times.ends.len()).unwrap_or_default();
            reorder(instruction, times, &sorting(finished));
        }
        let (order, gaps) = order::recover(&instructions);
        if gaps > 0 {
            self.warnings.push(format!("instructions are missing from {name} at {gaps} place(s)"));
        }
        let at = self.cores.partition_point(|core| core.name < name);
        self.cores.insert(at, Code { name, instructions, order });
        self.times.insert(at, times);
    }

    /// The calls that finished; of a core that has only its log of starts, those that started.
    pub fn instructions(&self) -> u64 {
        let of_core = |times: &Vec<Times>| match times.iter().map(|of| of.ends.len() as u64).sum() {
            0 => times.iter().map(|of| of.starts.len() as u64).sum(),
            finished => finished,
        };
        self.times.iter().map(of_core).sum()
    }

    /// The first start and the last finish.
    pub(super) fn span(&self) -> (u64, u64) {
        let all = self.times.iter().flatten().flat_map(|of| of.starts.iter().chain(&of.ends));
        (all.clone().min().copied().unwrap_or(0), all.max().copied().unwrap_or(0))
    }

    /// The cycles from the first start to the last finish, over all cores.
    pub fn cycles(&self) -> u64 {
        let (first, last) = self.span();
        last - first
    }

    /// The chip that is assumed where the user names none.
    pub fn default_chip(&self) -> &'static str {
        super::default_chip(is_950(&self.cores))
    }

    /// Replaces every recorded time. It serves to show that a prediction does not depend on them.
    pub fn change_times(&mut self, mut change: impl FnMut(u64) -> u64) {
        let times =
            self.times.iter_mut().flatten().flat_map(|of| of.starts.iter_mut().chain(&mut of.ends));
        times.for_each(|time| *time = change(*time));
    }
}

/// Whether the code is in the 950's dialect.
pub(super) fn is_950(cores: &[Code]) -> bool {
    let mut instructions = cores.iter().flat_map(|core| &core.instructions);
    instructions
        .any(|of| !of.ids.is_empty() || of.unit == Unit::Registers || of.mnemonic.ends_with("v2"))
}

/// What the cores of a trace are in a launch of ours.
pub(super) struct Layout {
    /// Each core group, in the order of the blocks.
    pub groups: Vec<u32>,
    /// How many cores of each kind a block has.
    pub counts: BTreeMap<CoreKind, u8>,
    /// The address of each instruction, in the order of the sites.
    pub pcs: Vec<u64>,
}

impl Layout {
    pub fn new(cores: &[Code]) -> Layout {
        let mut groups: Vec<u32> = cores.iter().map(|core| core.name.group).collect();
        groups.dedup();
        let mut counts = BTreeMap::new();
        for CoreName { kind, sub, .. } in cores.iter().map(|core| core.name) {
            let count: &mut u8 = counts.entry(kind).or_default();
            *count = sub.saturating_add(1).max(*count);
        }
        let mut pcs: Vec<u64> =
            cores.iter().flat_map(|core| &core.instructions).map(|of| of.pc).collect();
        pcs.sort_unstable();
        pcs.dedup();
        Layout { groups, counts, pcs }
    }

    pub fn block(&self, core: CoreName) -> u32 {
        self.groups.partition_point(|&group| group < core.group) as u32
    }

    pub fn site(&self, instruction: &Instruction) -> SiteId {
        SiteId(self.pcs.partition_point(|&pc| pc < instruction.pc) as u32)
    }

    pub fn sites(&self) -> Vec<Site> {
        self.pcs.iter().map(|&pc| site_of(pc)).collect()
    }
}

/// The traces hold no source lines, so an instruction's address stands for one.
pub(super) fn site_of(pc: u64) -> Site {
    Site { file: format!("PC {pc:#x}").into(), line: 0 }
}
