//! Writes down what each scalar unit does, so that it can be replayed.
//!
//! An entry is made when its instruction is issued. What a vector function touches, and which release
//! ends a wait for a lock, are known only later, so a core's entries are held back behind those.

use std::collections::{BTreeMap, VecDeque};

use tiletime_isa::instr::{Access, Opcode, SetWord, WaitWord};
use tiletime_isa::recording::{
    CoreId, Ending, Entry, Function, FunctionAccess, Head, Issued, Work,
};
use tiletime_isa::text::RecordingWriter;
use tiletime_isa::{CompareOp, CoreProgram, Expr, Program, Region, SiteId};

use crate::plan::Plan;
use crate::plan::Regions;
use crate::world::Location;

/// The most entries in one section of the text, so that a reader need hold little of it.
const SECTION_ENTRIES: usize = 1 << 12;

/// The recording of a launch in progress.
pub(crate) struct Recorder {
    writer: RecordingWriter,
    /// The entries that are not written yet, each with whether it is complete.
    held: BTreeMap<CoreId, VecDeque<(Entry, bool)>>,
    /// How often each lock word has been set.
    releases: BTreeMap<Location, u64>,
    /// What the vector function in progress has touched, if there is one.
    accesses: Option<Vec<FunctionAccess>>,
    /// The number of that function's work, once it has ended.
    work: Option<u32>,
}

fn head(plan: &Plan) -> Head {
    let constants = |dims: &[u64]| dims.iter().map(|&dim| dim.into()).collect::<Vec<Expr>>();
    let mut program = Program {
        blocks: plan.blocks.into(),
        scalars: Vec::new(),
        variables: Vec::new(),
        tables: BTreeMap::new(),
        ..plan.program.clone()
    };
    for (tensor, extent) in program.tensors.iter_mut().zip(&plan.regions.tensors) {
        tensor.shape = tensor.shape.as_ref().map(|_| constants(&extent.shape));
    }
    for (buffer, extent) in program.buffers.iter_mut().zip(&plan.regions.buffers) {
        (buffer.address, buffer.bytes) = (extent.start.into(), extent.bytes.into());
        buffer.shape = constants(&extent.shape);
    }
    for core in plan.cores.iter().filter(|core| core.sub == 0) {
        let count = plan.cores_of(core.kind).count() as u8;
        program.cores.push(CoreProgram { kind: core.kind, count, body: Vec::new() });
    }
    Head {
        program,
        views: plan.regions.views.clone(),
        has_threads: plan.blueprint.has_threads,
        chip: plan.chip.name.clone(),
        model: plan.chip.digest(),
        version: env!("CARGO_PKG_VERSION").into(),
    }
}

impl Recorder {
    pub fn new(mut writer: RecordingWriter, plan: &Plan) -> Recorder {
        writer.begin(head(plan));
        let (held, releases) = Default::default();
        Recorder { writer, held, releases, accesses: None, work: None }
    }

    pub fn push(&mut self, core: CoreId, entry: Entry) {
        let held = self.held.entry(core).or_default();
        let is_complete = match (&entry, held.back_mut()) {
            (Entry::Compute(work), _) if work.operations == 0 => return,
            (Entry::Compute(more), Some((Entry::Compute(work), _))) => {
                return *work += *more;
            }
            (Entry::Issue(issued), _) => {
                !matches!(issued.opcode, Opcode::WaitWord | Opcode::SetWord)
            }
            (Entry::Function(_), _) => false,
            _ => true,
        };
        held.push_back((entry, is_complete));
    }

    /// Completes the oldest incomplete entry of a core for which `fill` returns something.
    fn complete(&mut self, core: CoreId, mut fill: impl FnMut(&mut Entry) -> Option<()>) {
        let held = self.held.entry(core).or_default().iter_mut();
        held.filter(|(_, is_complete)| !is_complete)
            .find_map(|(entry, is_complete)| fill(entry).map(|()| *is_complete = true));
    }

    pub fn begin_function(&mut self) {
        self.accesses = Some(Vec::new());
    }

    /// Notes an access, if a vector function makes it.
    #[cold]
    pub fn touch(&mut self, regions: &Regions, access: &Access, alignment: u64, site: SiteId) {
        let Access { kind, address, pattern } = access.clone();
        let start = regions.extent(address.region).map_or(0, |extent| extent.start as i64);
        let pointer = address.region.pointer().wrapping_add(address.at - start);
        if let Some(accesses) = &mut self.accesses {
            accesses.push(FunctionAccess { kind, pointer, pattern, alignment, site });
        }
    }

    pub fn note_work(&mut self, work: &Work) {
        self.work = Some(self.writer.work(work));
    }

    /// Gives the function that has just run, or stopped the launch, its accesses and its work.
    pub fn end_function(&mut self, core: CoreId) {
        let (mut touched, ended) = (self.accesses.take(), self.work.take());
        self.complete(core, |entry| {
            let Entry::Function(Function { work, accesses, .. }) = entry else { return None };
            (*work, *accesses) = (ended, touched.take()?);
            Some(())
        });
    }

    /// A recording has no data, so in it a lock word counts its releases.
    pub fn set_word(&mut self, core: CoreId, set: &SetWord, location: Location) {
        let count = self.releases.entry(location).or_default();
        *count += 1;
        let set = SetWord::issue().word(pointer(set.word)).value(*count).dtype(set.dtype);
        self.replace(core, Issued::new(set, SiteId::NONE));
    }

    /// The wait becomes one for as many releases as had happened when it ended.
    pub fn wait_word(&mut self, core: CoreId, wait: &WaitWord, location: Location) {
        let count = self.releases.get(&location).copied().unwrap_or(0);
        // A narrow word's count wraps.
        let relation = if wait.dtype.bits() >= 32 { CompareOp::Ge } else { CompareOp::Eq };
        let issue = WaitWord::issue().word(pointer(wait.word)).dtype(wait.dtype);
        self.replace(core, Issued::new(issue.value(count).relation(relation), SiteId::NONE));
    }

    fn replace(&mut self, core: CoreId, new: Option<Issued>) {
        self.complete(core, |entry| {
            let (Entry::Issue(old), Some(new)) = (entry, &new) else { return None };
            old.operands.clone_from(&new.operands);
            Some(())
        });
    }

    /// Writes what is complete of a block's entries.
    pub fn flush(&mut self, block: u32) {
        let writer = &mut self.writer;
        self.held.retain(|&core, held| {
            let complete = held.iter().take_while(|(_, is_complete)| *is_complete);
            let mut left = if core.block == block { complete.count() } else { 0 };
            while left > 0 {
                let count = left.min(SECTION_ENTRIES);
                writer.section(core, held.drain(..count).map(|(entry, _)| entry));
                left -= count;
            }
            !held.is_empty()
        });
    }

    /// Writes what is still held, and how the launch ended.
    pub fn finish(mut self, ending: &Ending) -> RecordingWriter {
        let most = self.releases.values().copied().max().unwrap_or(0);
        for (core, held) in std::mem::take(&mut self.held) {
            let entries = held
                .into_iter()
                .map(|(entry, ended)| if ended { entry } else { never_ending(entry, most) });
            self.writer.section(core, entries);
        }
        self.writer.end(ending);
        self.writer
    }
}

/// A lock lies in a tensor, whose addresses are offsets.
fn pointer(word: tiletime_isa::Address) -> Expr {
    Region::at(word.region, word.at)
}

/// A wait that the launch left unfinished must not end in a replay, where no word counts past `most`.
fn never_ending(mut entry: Entry, most: u64) -> Entry {
    if let Entry::Issue(Issued { opcode: Opcode::WaitWord, operands, .. }) = &mut entry
        && let [value, _, relation, ..] = &mut operands[..]
    {
        let awaits_more = [CompareOp::Eq, CompareOp::Ge].map(|it| it as i64).contains(relation);
        if !awaits_more || *value <= most as i64 {
            (*value, *relation) = (-1, CompareOp::Eq as i64);
        }
    }
    entry
}
