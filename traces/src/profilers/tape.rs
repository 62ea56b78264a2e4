//! Turns a trace's code into a recording that the engine can time. Nothing here sees a recorded time.
//!
//! Order comes from the 950's `ID`s, or from following addresses and jumps. Only `trace.json` holds no
//! true targets of jumps, which are then taken from the order of the starts. `MOVEMASK` and
//! `MOV_SPR_XN` are scalar instructions that do not hold their pipe. A wait whose partner core is not
//! in the trace is no wait, so the prediction is then a lower bound.

use std::collections::{BTreeMap, HashMap};

use tiletime_isa::instr::{
    Barrier, BarrierAll, CrossMode, Footprint, Instr, Issue, SetCross, SetFlag, WaitCross, WaitFlag,
};
use tiletime_isa::recording::{
    CoreId, Entry, Function, Head, Issued, Recording, ScalarWork, Tape, Work,
};
use tiletime_isa::{
    Address, Builder, CoreKind, DType, Pipe, Region, Resolver, Space, Tensor, TensorRole,
    TensorView, Unsupported,
};
use tiletime_models::Chip;
use tiletime_models::machine::{Demand, MachineClock, Target};

use super::code::{Class, Code, CoreName, Instruction, UNNAMED, Unit};
use super::decode::{self, Decoded, Decoder, Modes};
use super::operands::bits;
use super::trace::{Layout, Trace, is_950, site_of};

/// Where a scalar unit sees UB.
const UB_WINDOW: std::ops::Range<u64> = 0x8_0000..0x10_0000;
/// A core lets the others run after so many instructions, so that time can follow close behind.
const TURN_INSTRUCTIONS: usize = 1 << 12;
/// The most bytes of one window of global memory, with what reaches past its end.
const TENSOR_LIMIT: u64 = 1 << 33;

const COLD_LOADS: &str =
    "scalar loads whose addresses the trace lacks miss the data cache the first time";

/// A flag, or a cross-core counter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Signal {
    Flag(Pipe, Pipe, u64),
    Cross(CrossMode, u64),
}

/// What a call sets.
fn signal_set(instruction: &Instruction, value: u64) -> Option<Signal> {
    match instruction.class {
        Class::Set => instruction.flag_pipes().map(|(from, to)| Signal::Flag(from, to, value)),
        Class::SetCross => {
            let mode = [CrossMode::Launch, CrossMode::Vectors, CrossMode::Block]
                .get(bits(value, 4, 5) as usize)?;
            Some(Signal::Cross(*mode, bits(value, 8, 11)))
        }
        _ => None,
    }
}

/// How often each core sets each signal.
struct Sets<'a> {
    counts: BTreeMap<(CoreName, Signal), u64>,
    layout: &'a Layout,
}

impl<'a> Sets<'a> {
    fn new(cores: &[Code], layout: &'a Layout) -> Self {
        let mut counts = BTreeMap::new();
        for core in cores {
            let sets = core
                .instructions
                .iter()
                .filter(|of| matches!(of.class, Class::Set | Class::SetCross));
            let signals =
                sets.flat_map(|of| of.values.iter().filter_map(|&value| signal_set(of, value)));
            signals.for_each(|signal| *counts.entry((core.name, signal)).or_default() += 1);
        }
        Sets { counts, layout }
    }

    /// How many of a core's waits for a signal the trace holds the sets for.
    fn available(&self, core: CoreName, signal: Signal) -> u64 {
        let other = if core.kind == CoreKind::Cube { CoreKind::Vector } else { CoreKind::Cube };
        let (groups, kind) = match signal {
            Signal::Flag(..) => return self.counts.get(&(core, signal)).copied().unwrap_or(0),
            Signal::Cross(CrossMode::Launch, _) => (&self.layout.groups[..], core.kind),
            Signal::Cross(CrossMode::Vectors, _) => (&[core.group][..], core.kind),
            Signal::Cross(..) => (&[core.group][..], other),
        };
        let subs = 0..self.layout.counts.get(&kind).copied().unwrap_or(0);
        let senders = groups
            .iter()
            .flat_map(|&group| subs.clone().map(move |sub| CoreName { group, kind, sub }));
        senders
            .map(|sender| self.counts.get(&(sender, signal)).copied().unwrap_or(0))
            .min()
            .unwrap_or(0)
    }
}

/// The recording as it is put together.
struct Translation<'a> {
    decoder: Decoder<'a>,
    sets: Sets<'a>,
    works: HashMap<Work, u32>,
    /// One past the last byte that is touched in each window of global memory.
    tensor_bytes: BTreeMap<u16, u64>,
    notes: Vec<String>,
}

/// One core's state while its calls are followed.
struct Core<'a> {
    code: &'a Code,
    modes: Modes,
    /// How many more waits for each signal have a set.
    available: BTreeMap<Signal, u64>,
    /// The waits for flags, and for other cores, that have none.
    unanswered: [u64; 2],
}

impl Trace {
    /// What the trace executed, for the engine to time on `chip`, and what had to be assumed.
    pub fn recording(&self, chip: &Chip) -> Result<(Recording, Vec<String>), Unsupported> {
        translate(&self.name, &self.cores, &self.transfers, chip)
    }
}

fn translate(
    name: &str,
    cores: &[Code],
    transfers: &HashMap<(u32, u64), [u64; 4]>,
    chip: &Chip,
) -> Result<(Recording, Vec<String>), Unsupported> {
    let layout = Layout::new(cores);
    let (windows, fresh_address, assumptions, works, tensor_bytes, notes) = Default::default();
    let decoder =
        Decoder { chip, is_950: is_950(cores), transfers, windows, fresh_address, assumptions };
    let mut translation =
        Translation { decoder, sets: Sets::new(cores, &layout), works, tensor_bytes, notes };

    let mut builder = Builder::new(name);
    builder.blocks(layout.groups.len());
    layout.sites().into_iter().for_each(|site| _ = builder.site_id(site));
    let mut tapes = BTreeMap::new();
    for (&kind, &count) in &layout.counts {
        builder.core(kind, count, |_| {});
        let ids = (0..layout.groups.len() as u32)
            .flat_map(|block| (0..count).map(move |sub| CoreId { block, kind, sub }));
        tapes.extend(ids.map(|id| (id, Tape::from_iter([Entry::End]))));
    }
    for code in cores {
        let CoreName { kind, sub, .. } = code.name;
        tapes.insert(CoreId { block: layout.block(code.name), kind, sub }, translation.tape(code)?);
    }

    let Translation { decoder, works, tensor_bytes, mut notes, .. } = translation;
    let views = decoder.windows.iter().enumerate().map(|(storage, window)| {
        let (name, role) = (format!("gm_{window:x}"), TensorRole::Argument);
        builder.add_tensor(Tensor { name, dtype: DType::U8, shape: None, role });
        let bytes = tensor_bytes.get(&(storage as u16)).map_or(0, |&bytes| bytes.min(TENSOR_LIMIT));
        TensorView { storage, offset: 0, bytes }
    });
    let views = views.collect();
    notes.extend(decoder.assumptions.iter().map(|assumed| format!("it is assumed that {assumed}")));
    let works: BTreeMap<u32, Work> =
        works.into_iter().map(|(work, number)| (number, work)).collect();
    let head = Head {
        program: builder.finish(),
        views,
        has_threads: false,
        chip: chip.name.clone(),
        model: chip.digest(),
        version: env!("CARGO_PKG_VERSION").into(),
    };
    Ok((
        Recording { head, works: works.into_values().collect(), tapes, ending: Default::default() },
        notes,
    ))
}

/// Pointers as they are in a program without buffers.
struct Bare;

impl Resolver for Bare {
    fn resolve(&self, pointer: i64) -> Option<Address> {
        let (region, at) = Region::split(pointer)?;
        let space = if let Region::Memory(space) = region { space } else { Space::Gm };
        Some(Address { space, sub: 0, region, at })
    }
}

impl Translation<'_> {
    fn tape(&mut self, code: &Code) -> Result<Tape, Unsupported> {
        let chip = self.decoder.chip;
        let lacking =
            || Unsupported { what: format!("Ascend's machine code on {}", chip.name), site: None };
        let mut clock = MachineClock::new(chip.machine.ok_or_else(lacking)?, &chip.scalar);
        let (modes, available, unanswered) = Default::default();
        let mut core = Core { code, modes, available, unanswered };
        let mut paths = decode::functions(code)?.into_iter();
        let registers: Vec<(u32, u32)> =
            code.instructions.iter().map(Instruction::registers).collect();

        // The engine charges for operations and dispatches. `charged` is how far that has got.
        let (mut tape, mut charged, mut now, mut queued) = (Tape::default(), 0.0, 0, 0);
        let simple = |operations| ScalarWork { operations, ..ScalarWork::default() };
        let operation = chip.scalar_cycles(simple(1));
        let mut catch_up = |tape: &mut Tape, now: u64| {
            let operations =
                ((now as f64 - charged) / operation).round().clamp(0.0, u32::MAX.into());
            charged =
                (charged + operations * operation).min(now as f64 + 1.0) + chip.scalar.dispatch;
            if operations > 0.0 {
                tape.push(&Entry::Compute(simple(operations as u64)));
            }
        };
        let mut calls = code
            .calls()
            .filter(|&(index, _)| code.instructions[index].unit != Unit::Registers)
            .peekable();
        while let Some((index, call)) = calls.next() {
            let (instruction, (reads, writes)) = (&code.instructions[index], registers[index]);
            let next_pc = calls.peek().map(|&(next, _)| code.instructions[next].pc);
            now = clock.issue(self.demand(instruction, call, next_pc), reads, writes);
            let refuse = |what| Unsupported { what, site: Some(site_of(instruction.pc)) };
            let entry = if instruction.class == Class::Function {
                let path = paths.next().ok_or_else(|| {
                    refuse("a vector function whose instructions the trace lacks".into())
                })?;
                let next = self.works.len() as u32;
                let work = Some(*self.works.entry(Work::Simd(path)).or_insert(next));
                Entry::Function(Function {
                    work,
                    accesses: Vec::new(),
                    site: self.sets.layout.site(instruction),
                })
            } else {
                let Some(issue) = self.issue(&mut core, instruction, call).map_err(refuse)? else {
                    continue;
                };
                Entry::Issue(self.issued(issue, instruction).map_err(refuse)?)
            };
            catch_up(&mut tape, now);
            tape.push(&entry);
            queued += 1;
            if queued % TURN_INSTRUCTIONS == 0 {
                tape.push(&Entry::Yield);
            }
        }
        catch_up(&mut tape, now + 1);
        tape.push(&Entry::End);
        self.note_unanswered(&core);
        Ok(tape)
    }

    fn note_unanswered(&mut self, Core { code, unanswered: [flags, crosses], .. }: &Core<'_>) {
        let name = code.name;
        if *crosses > 0 {
            self.notes.push(format!(
                "{name} waits {crosses} time(s) for a partner core that is missing from the trace; it is assumed \
                 that the partner is never late, so the prediction is a lower bound"
            ));
        }
        if *flags > 0 {
            self.notes.push(format!("{name} waits for {flags} flag(s) that the trace never sets; they are assumed to be set"));
        }
    }

    fn demand(&mut self, instruction: &Instruction, call: usize, next_pc: Option<u64>) -> Demand {
        let is_scalar = instruction.unit == Unit::Pipe(Pipe::S);
        match (instruction.class, instruction.values(call)) {
            (Class::Load | Class::Store, &[address]) => Demand::Access(match address {
                _ if !instruction.has_operands() => {
                    self.decoder.assumptions.insert(COLD_LOADS);
                    Target::Cached(instruction.pc.wrapping_mul(self.decoder.chip.scalar.cache_line))
                }
                _ if UB_WINDOW.contains(&address) => Target::Ub,
                _ => Target::Cached(address),
            }),
            (Class::Jump | Class::Loop | Class::EndLoop, _) => {
                Demand::Branch { taken: next_pc != instruction.pc.checked_add(4) }
            }
            (Class::Set | Class::Wait | Class::WaitCross, _) if is_scalar => Demand::AfterLoads,
            (Class::Barrier, _) if is_scalar => Demand::AfterStores,
            _ => match &*instruction.mnemonic {
                "MUL" | "MADD" => Demand::Multiply,
                "DIV" | "REM" => Demand::Divide,
                _ => Demand::Simple,
            },
        }
    }

    /// What a call queues on a pipe, if anything.
    fn issue(
        &mut self,
        core: &mut Core<'_>,
        instruction: &Instruction,
        call: usize,
    ) -> Decoded<Option<Issue>> {
        let pipe = instruction.unit.pipe().unwrap_or(Pipe::S);
        let unknown = || {
            format!("the vendor's instruction `{} {}`", instruction.mnemonic, instruction.detail)
        };
        Ok(match (instruction.class, instruction.values(call)) {
            _ if &*instruction.mnemonic == UNNAMED && instruction.word.is_some() => {
                return Err("an instruction that its log does not name".into());
            }
            (Class::SetRegister, &[value]) => {
                core.modes.set_register(instruction, value);
                None
            }
            (Class::SetMask, &[value]) => {
                core.modes.set_mask(instruction, value);
                None
            }
            (Class::Set | Class::SetCross, &[value]) => {
                Some(match signal_set(instruction, value).ok_or_else(unknown)? {
                    Signal::Flag(from, to, id) => SetFlag::issue().from(from).to(to).id(id).into(),
                    Signal::Cross(mode, id) => {
                        SetCross::issue().mode(mode).pipe(pipe).id(id).into()
                    }
                })
            }
            (Class::Wait, &[id]) => {
                let (from, to) = instruction.flag_pipes().ok_or_else(unknown)?;
                let is_answered = self.take(core, Signal::Flag(from, to, id));
                core.unanswered[0] += u64::from(!is_answered);
                is_answered.then(|| WaitFlag::issue().from(from).to(to).id(id).into())
            }
            (Class::WaitCross, &[id]) => {
                let (id, modes) =
                    (bits(id, 0, 3), [CrossMode::Block, CrossMode::Vectors, CrossMode::Launch]);
                let mode = modes.into_iter().find(|&mode| self.take(core, Signal::Cross(mode, id)));
                core.unanswered[1] += u64::from(mode.is_none());
                mode.map(|mode| WaitCross::issue().mode(mode).pipe(pipe).id(id).into())
            }
            (Class::Barrier, _) if instruction.bars_all() => Some(BarrierAll::issue().into()),
            (Class::Barrier, _) => Some(Barrier::issue().pipe(pipe).into()),
            (Class::Data, &[d, n, m, t]) => Some(self.decoder.data(
                instruction,
                [d, n, m, t],
                &core.modes,
                core.code.name.group,
            )?),
            _ => None,
        })
    }

    /// Uses up one of the sets of a signal, if any is left.
    fn take(&self, core: &mut Core<'_>, signal: Signal) -> bool {
        let name = core.code.name;
        let left =
            core.available.entry(signal).or_insert_with(|| self.sets.available(name, signal));
        left.checked_sub(1).map(|fewer| *left = fewer).is_some()
    }

    /// The entry of an instruction, whose bytes of global memory are then made part of their tensor.
    fn issued(&mut self, issue: Issue, instruction: &Instruction) -> Decoded<Issued> {
        let issued = Issued::new(issue, self.sets.layout.site(instruction))
            .expect("decoded operands are constants");
        if instruction.class == Class::Data {
            let mut operands = issued.operands.iter().copied();
            let instr = Instr::decode(issued.opcode, || operands.next().unwrap_or(0), &[], &Bare);
            let instr = instr.map_err(|bad| format!("`{}`, where {bad},", instruction.mnemonic))?;
            let mut footprint = Footprint::default();
            instr.footprint(&mut footprint);
            for access in footprint.iter() {
                if let Region::Tensor(index) = access.address.region {
                    let bytes = self.tensor_bytes.entry(index).or_default();
                    *bytes = (access.address.at as u64)
                        .saturating_add(access.pattern.span())
                        .max(*bytes);
                }
            }
        }
        Ok(issued)
    }
}
