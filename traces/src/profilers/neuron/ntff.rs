//! The profiler's trace format, NTFF, in versions 4 and 5.
//!
//! AWS does not document it. This layout was worked out from public traces of Trn1 and Trn2, and checked
//! against the profiler's own summaries of them. All integers are little endian.
//!
//! | Part | Layout |
//! |---|---|
//! | Header, 128 bytes | Byte 0 is the version, and bytes 1 to 7 the length of the index |
//! | Index | A protobuf. Field 9 is the instance type, and the path 4.4.1 repeats for each core |
//! | A core | 4: an engine's code, 6: a section, 7: a DMA queue, 14: the total time in picoseconds |
//! | An engine's code | 1: the engine, 2: its load address, 3: its instructions of 64 bytes each |
//! | A section | 1: its kind, 5: its offset from the end of the index, 6: its length |
//! | A record, 16 bytes | Bytes 8 to 15 are the time in picoseconds. The readers below give the rest |

use std::collections::{BTreeMap, HashMap, VecDeque};

use tiletime_isa::Pipe;

use super::protobuf::{Malformed, Message};

const HEADER_BYTES: usize = 128;
const INSTRUCTION_BYTES: usize = 64;
/// The versions that are read.
pub(super) const VERSIONS: [u8; 2] = [4, 5];
/// The engines, by their numbers. Records that the DMA engines cause have the next number.
pub(super) const ENGINES: [Pipe; 5] =
    [Pipe::Tensor, Pipe::Scalar, Pipe::GpSimd, Pipe::Vector, Pipe::Sync];
/// A record holds this many bits of its instruction's address, which it counts in instructions.
const ADDRESS_MASK: u64 = (1 << 21) - 1;
/// More than a day, in picoseconds, is no kernel's time.
const TIME_LIMIT: u64 = 1 << 57;

const INSTRUCTION_SECTION: u64 = 0;
const SEMAPHORE_SECTION: u64 = 1;
const DMA_SECTION: u64 = 4;

type Record = [u8; 16];

pub(super) struct File {
    pub instance_type: String,
    pub cores: Vec<Core>,
    pub warnings: Vec<String>,
}

/// All that one NeuronCore recorded, the runtime's own work included. Times are in picoseconds.
#[derive(Default)]
pub(super) struct Core {
    pub total_ps: u64,
    pub instructions: Vec<Instruction>,
    pub updates: Vec<Update>,
    pub packets: Vec<Packet>,
    /// The names of the DMA queues, by their numbers.
    pub queues: BTreeMap<u8, String>,
}

/// One execution of an instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub engine: Pipe,
    pub opcode: u8,
    /// The semaphore that it waits for, and the value.
    pub wait: Option<(u8, u32)>,
    pub start: u64,
    pub end: u64,
}

/// A semaphore takes a new value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Update {
    pub semaphore: u8,
    pub value: u32,
    /// An engine, or [`Pipe::Dma`].
    pub by: Pipe,
    pub time: u64,
}

/// A part of a transfer, on one of the DMA engines.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packet {
    pub queue: u8,
    pub bytes: u32,
    pub start: u64,
    pub end: u64,
}

fn integer(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn time_of(record: &Record) -> u64 {
    integer(&record[8..])
}

/// Byte 3 of a record is 4 x (engine + 1), plus the kind of record.
fn engine_number(record: &Record) -> Option<usize> {
    usize::from((record[3] & 0x7f) / 4).checked_sub(1)
}

pub(super) fn parse(bytes: &[u8]) -> Result<File, String> {
    let (header, rest) =
        bytes.split_at_checked(HEADER_BYTES).ok_or("the trace breaks off in its header")?;
    let version = header[0];
    if !VERSIONS.contains(&version) {
        return Err(format!(
            "this is no NTFF trace of version 4 or 5; its first byte is {version}"
        ));
    }
    let (index, records) = usize::try_from(integer(&header[1..8]))
        .ok()
        .and_then(|length| rest.split_at_checked(length))
        .ok_or("the trace breaks off in its index")?;
    let damaged = |Malformed| "the trace's index is damaged".to_owned();
    let index = Message::parse(index).map_err(damaged)?;
    let instance_type = index.text(9);
    let mut cores = vec![index];
    for field in [4, 4, 1] {
        let inner: Result<Vec<_>, _> = cores.iter().map(|outer| outer.messages(field)).collect();
        cores = inner.map_err(damaged)?.into_iter().flatten().collect();
    }
    if cores.is_empty() {
        return Err("the trace's index lists no core".into());
    }
    // Version 4 stamps DMA packets with a clock whose rate and origin are not known.
    let mut reader = Reader { records, unread: records.len(), reads_packets: version > 4 };
    let cores = cores.iter().enumerate().map(|(number, core)| {
        reader.core(core).map_err(|cause| format!("core {number} of the trace: {cause}"))
    });
    let cores = cores.collect::<Result<_, _>>()?;
    let no_packets =
        "version 4 of the format gives no usable times of transfers, so `dma` is not shown";
    let warnings = (!reader.reads_packets).then(|| no_packets.to_owned()).into_iter().collect();
    Ok(File { instance_type, cores, warnings })
}

struct Reader<'a> {
    records: &'a [u8],
    /// Sections do not overlap, so together they are no longer than the file.
    unread: usize,
    reads_packets: bool,
}

impl<'a> Reader<'a> {
    fn core(&mut self, index: &Message<'_>) -> Result<Core, &'static str> {
        let list = |field| index.messages(field).map_err(|Malformed| "its index is damaged");
        let mut core = Core { total_ps: index.integer(14), ..Core::default() };
        if !(1..TIME_LIMIT).contains(&core.total_ps) {
            return Err("it has no total time");
        }
        core.queues = list(7)?.iter().map(|it| (it.integer(2) as u8, it.text(4))).collect();
        let mut code = [(0, &[][..]); ENGINES.len()];
        for engine in list(4)? {
            let own = code.get_mut(engine.integer(1) as usize).ok_or("it has a sixth engine")?;
            *own = (engine.integer(2) / INSTRUCTION_BYTES as u64, engine.bytes(3).as_chunks().0);
        }
        for section in list(6)? {
            let records = self.section(&section)?;
            match section.integer(1) {
                INSTRUCTION_SECTION => core.instructions.extend(instructions(records, &code)?),
                SEMAPHORE_SECTION => core.updates.extend(records.iter().filter_map(update)),
                DMA_SECTION if self.reads_packets => core.packets.extend(packets(records)),
                _ => {}
            }
        }
        if core.instructions.is_empty() { Err("it has no record of its code") } else { Ok(core) }
    }

    fn section(&mut self, index: &Message<'_>) -> Result<&'a [Record], &'static str> {
        let [offset, length] = [5, 6].map(|field| index.integer(field) as usize);
        let bytes = self.records.get(offset..).and_then(|rest| rest.get(..length));
        let bytes = bytes.ok_or("the file breaks off in its records")?;
        self.unread = self.unread.checked_sub(length).ok_or("its sections overlap")?;
        match bytes.as_chunks() {
            (records, []) => Ok(records),
            _ => Err("a section ends within a record"),
        }
    }
}

/// Pairs the records of starts and ends. Bytes 0 to 2 hold the address, and byte 3 is odd at an end.
fn instructions(
    records: &[Record],
    code: &[(u64, &[[u8; INSTRUCTION_BYTES]])],
) -> Result<Vec<Instruction>, &'static str> {
    let (mut executed, mut started) = (Vec::<Instruction>::new(), HashMap::new());
    for record in records {
        let engine = engine_number(record).filter(|&engine| engine < ENGINES.len());
        let engine = engine.ok_or("a record of an instruction names no engine")?;
        let (first, words) = code[engine];
        let position = integer(&record[..3]).wrapping_sub(first) & ADDRESS_MASK;
        // The runtime's own code, which runs before and after, is not in the file.
        let Some(word) = words.get(position as usize) else { continue };
        let time = time_of(record);
        if record[3] & 1 == 0 {
            started.insert((engine, position), executed.len());
            let (engine, opcode, wait) = (ENGINES[engine], word[0], wait_of(word));
            executed.push(Instruction { engine, opcode, wait, start: time, end: time });
        } else if let Some(at) = started.remove(&(engine, position)) {
            if time < executed[at].start {
                return Err("an instruction ends before it starts");
            }
            executed[at].end = time;
        }
    }
    Ok(executed)
}

/// A wait is a mode, a semaphore, two bytes of an update, and a value. Every instruction has room for one
/// at byte 4, and a semaphore instruction for a second at byte 32.
fn wait_of(word: &[u8; INSTRUCTION_BYTES]) -> Option<(u8, u32)> {
    let places: &[usize] = if word[0] == super::window::SEMAPHORE { &[4, 32] } else { &[4] };
    let at = *places.iter().find(|&&at| word[at] != 0)?;
    Some((word[at + 1], integer(&word[at + 4..at + 8]) as u32))
}

/// Byte 0 is the semaphore and bytes 4 to 7 its value. Where byte 1 is 0, the record is of an event flag.
fn update(record: &Record) -> Option<Update> {
    let by = ENGINES.get(engine_number(record)?).copied().unwrap_or(Pipe::Dma);
    let (semaphore, value) = (record[0], integer(&record[4..8]) as u32);
    (record[1] == 1).then(|| Update { semaphore, value, by, time: time_of(record) })
}

/// A packet has three records: it is fetched, it starts, and it ends. Byte 3 is the DMA engine, byte 4 is
/// 16 x the queue plus the kind, and bytes 0 to 2 of a start are the size.
fn packets(records: &[Record]) -> Vec<Packet> {
    const START: u8 = 5;
    const END: u8 = 6;
    let (mut packets, mut started) = (Vec::new(), HashMap::<_, VecDeque<&Record>>::new());
    for record in records {
        let (queue, kind) = (record[4] >> 4, record[4] & 15);
        let waiting = started.entry((record[3], queue)).or_default();
        match kind {
            START => waiting.push_back(record),
            END => packets.extend(waiting.pop_front().map(|start| Packet {
                queue,
                bytes: integer(&start[..3]) as u32,
                start: time_of(start),
                end: time_of(record).max(time_of(start)),
            })),
            _ => {}
        }
    }
    packets
}
