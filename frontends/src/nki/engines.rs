//! The engines that could run each operation, and what it would cost there.
//!
//! The choice never changes a value: where engines compute differently, only one is offered.
//!
//! Float copies, and a `tensor_scalar` of one add or multiply, go to Scalar, or to Vector if that
//! is free sooner or much faster; on Trn1, always to Scalar. `power`, `rsqrt` and `tensor_tensor` of 32-bit integers go to
//! GpSimd. So does address arithmetic, which is exact there: an int32 tile times a whole number, plus
//! an optional second one. Any other `tensor_scalar` computes in fp32.
//!
//! A transfer's descriptors are `hwdge` where it can serve, and else `swdge`. The older API prefers
//! `swdge`. Transposes, and all transfers under `--disable-dge`, use `none` if their addresses are
//! fixed. Sync then triggers the loads, and GpSimd the stores.

use std::collections::HashMap;

use smallvec::{SmallVec, smallvec};
use tiletime_isa::instr::neuron::{Alu, Dge};
use tiletime_isa::instr::{Footprint, Instr, Opcode, OperandKind};
use tiletime_isa::{Address, DType, PARTITION_PITCH, Pipe, Region, Resolver, Space};
use tiletime_models::{Chip, Cost, Ticks};

use super::recording::{Op, Recording};
use super::template::{Action, Prototype, Template};

/// One way to run an operation.
#[derive(Clone, Copy, Debug)]
pub(super) struct Choice {
    /// The engine whose stream holds it; `S` for the sequencers.
    pub engine: Pipe,
    pub stream: Stream,
    pub dge: Option<Dge>,
    /// What the compiler expects.
    pub cost: Cost,
}

/// Work that completes in order, and so can be counted by one semaphore.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stream {
    /// It comes first, and so gets the work that Vector could start as soon.
    Scalar,
    Vector,
    Tensor,
    GpSimd,
    Sync,
    SyncQueue,
    ScalarQueue,
    GpSimdQueue,
    /// `sendrecv`, which completes only once the other core has sent.
    Swaps,
    Sequencers,
}

impl Stream {
    pub const COUNT: usize = Stream::Sequencers as usize + 1;

    pub fn of(pipe: Pipe) -> Stream {
        match pipe {
            Pipe::Vector => Stream::Vector,
            Pipe::Scalar => Stream::Scalar,
            Pipe::Tensor => Stream::Tensor,
            Pipe::GpSimd => Stream::GpSimd,
            Pipe::Sync => Stream::Sync,
            Pipe::Dma => Stream::SyncQueue,
            Pipe::DmaScalar => Stream::ScalarQueue,
            Pipe::DmaGpSimd => Stream::GpSimdQueue,
            _ => Stream::Sequencers,
        }
    }

    /// Whether its work goes on after the engine has moved on, and raises a semaphore by itself.
    pub fn transfers(self) -> bool {
        matches!(
            self,
            Stream::SyncQueue | Stream::ScalarQueue | Stream::GpSimdQueue | Stream::Swaps
        )
    }
}

pub(super) type Choices = SmallVec<[Choice; 2]>;
/// What decides an operation's choices: its template, and each operand's layout, memory and partition.
type Signature = (u32, SmallVec<[(u32, Space, i64); 3]>);

pub(super) struct Engines<'a> {
    recording: &'a Recording,
    chip: &'a Chip,
    known: HashMap<Signature, Choices>,
}

/// Pointer n is the address of operand n - 1.
struct Operands(Vec<Address>);

impl Resolver for Operands {
    fn resolve(&self, pointer: i64) -> Option<Address> {
        self.0.get(usize::try_from(pointer - 1).ok()?).copied()
    }
}

impl<'a> Engines<'a> {
    pub fn new(recording: &'a Recording, chip: &'a Chip) -> Self {
        Engines { recording, chip, known: HashMap::new() }
    }

    /// At least one. An instruction that the chip cannot run gets one too, and is refused at the launch.
    pub fn choices(&mut self, op: &Op) -> Choices {
        let operands = op.operands.iter().map(|operand| {
            let kind = self.recording.kind(operand.tensor);
            (operand.layout, kind.space, operand.partition + kind.address.unwrap_or_default().0)
        });
        let signature = (op.template, operands.collect());
        if let Some(choices) = self.known.get(&signature) {
            return choices.clone();
        }
        let choices = self.work_out(op, &signature);
        self.known.insert(signature, choices.clone());
        choices
    }

    fn work_out(&self, op: &Op, signature: &Signature) -> Choices {
        let template = self.recording.template(op);
        let Action::Issue(prototype) = &template.action else {
            let interval = Ticks::from_cycles(if op.operands.is_empty() {
                0.0
            } else {
                self.chip.scalar.access
            });
            let cost = Cost { interval, latency: Ticks::ZERO };
            return smallvec![Choice {
                engine: Pipe::S,
                stream: Stream::Sequencers,
                dge: None,
                cost
            }];
        };
        let types: Vec<DType> =
            op.operands.iter().map(|it| self.recording.layout(it).dtype()).collect();
        let (candidates, balanced) = if prototype.opcode == Opcode::DmaCopy {
            let stores = signature.1.first().is_some_and(|&(_, space, _)| space == Space::Gm);
            (triggers(template, prototype, self.recording.descriptors, stores), false)
        } else {
            let single_ports = self.chip.neuron.as_ref().is_some_and(|it| it.modes.single_ports);
            candidates(prototype, &types, single_ports)
        };
        let priced: Vec<_> = candidates
            .into_iter()
            .map(|it| self.price(template, prototype, signature, it))
            .collect();
        let mut legal = priced.iter().filter_map(|choice| choice.ok());
        let Some(first) = legal.next() else {
            return smallvec![priced[0].unwrap_or_else(|refused| refused)];
        };
        // The compiler seems to expect no time for the building of descriptors.
        if prototype.opcode == Opcode::DmaCopy {
            let prebuilt = self.price(template, prototype, signature, (None, Some(Dge::None)));
            return smallvec![Choice { cost: prebuilt.unwrap_or(first).cost, ..first }];
        }
        let both: Choices = [first].into_iter().chain(legal.next().filter(|_| balanced)).collect();
        let time = |choice: &Choice| choice.cost.interval.0 as f64;
        let fastest = both.iter().map(time).fold(f64::MAX, f64::min);
        let slowest = self.recording.policies.second_engine_ratio.max(1.0) * fastest;
        both.into_iter().filter(|it| time(it) <= slowest).collect()
    }

    /// An error holds the choice without its cost.
    fn price(
        &self,
        template: &Template,
        prototype: &Prototype,
        (_, operands): &Signature,
        (engine, dge): Candidate,
    ) -> Result<Choice, Choice> {
        let fields = prototype.opcode.schema().fields;
        let mut raw: Vec<i64> = fields
            .iter()
            .zip(&prototype.constants)
            .map(|(field, given)| given.or(field.default).unwrap_or(0))
            .collect();
        for (field, value) in
            [("engine", engine.map(|it| it as i64)), ("dge", dge.map(|it| it as i64))]
        {
            prototype
                .position(field)
                .zip(value)
                .into_iter()
                .for_each(|(at, value)| raw[at] = value);
        }
        let ramp_at = fields.iter().position(|field| field.kind == OperandKind::Ramp);
        let mut geometries: Vec<_> =
            ramp_at.map(|at| at as u8).zip(prototype.ramp).into_iter().collect();
        let mut addresses = Vec::new();
        for (view, &(layout, space, partition)) in template.views.iter().zip(operands) {
            let Some(position) = view.position else { continue };
            let address =
                Address::in_memory(space, partition.clamp(0, 1 << 16) * PARTITION_PITCH as i64);
            addresses.push(if space == Space::Gm {
                Address { region: Region::Tensor(0), ..address }
            } else {
                address
            });
            raw[position] = addresses.len() as i64;
            geometries.push((position as u8, self.recording.layouts[layout as usize]));
        }
        let mut raw = raw.into_iter();
        let instr = Instr::decode(
            prototype.opcode,
            || raw.next().unwrap_or(0),
            &geometries,
            &Operands(addresses),
        )
        .ok();
        let engine = instr.as_ref().and_then(Instr::engine).or(engine).unwrap_or(Pipe::Sync);
        let stream = match prototype.opcode {
            Opcode::SendRecv => Stream::Swaps,
            Opcode::DmaCopy => Stream::of(engine.dma_queue().unwrap_or(Pipe::Dma)),
            _ => Stream::of(engine),
        };
        let choice = Choice { engine, stream, dge, cost: Cost::default() };
        let placement = instr.and_then(|instr| self.chip.place(&instr, &Footprint::default()).ok());
        placement.map(|placement| Choice { cost: placement.cost, ..choice }).ok_or(choice)
    }
}

/// An engine and a way to build descriptors; `None` leaves the instruction's own.
type Candidate = (Option<Pipe>, Option<Dge>);

/// The ways to start a transfer, in order of preference.
fn triggers(
    template: &Template,
    prototype: &Prototype,
    preferred: Dge,
    stores: bool,
) -> Vec<Candidate> {
    let moves = template.views.iter().any(|view| view.offset.is_some())
        || template.has_view("gather")
        || template.has_view("scatter");
    // The generators take few shapes of transpose, so one with fixed addresses does without.
    let suits = |dge: &Dge| match dge {
        Dge::None => !moves,
        _ => moves || !prototype.is_set("transpose"),
    };
    let modes: Vec<Dge> = match prototype.choice("dge") {
        Some(dge) => vec![dge],
        None => [preferred, Dge::Hwdge, Dge::Swdge, Dge::None].into_iter().filter(suits).collect(),
    };
    // Traces show prebuilt stores on GpSimd's queue, where they hold up no load.
    let usual = |dge| {
        if dge == Dge::Swdge || (dge == Dge::None && stores) { Pipe::GpSimd } else { Pipe::Sync }
    };
    let engine = |dge| prototype.choice("engine").unwrap_or(usual(dge));
    modes.into_iter().map(|dge| (Some(engine(dge)), Some(dge))).collect()
}

/// Whether a `tensor_scalar` is what AWS calls `tensor_scalar_addr`, which GpSimd computes in
/// integers: a scaled index with or without an offset, or the test of a range. `types` are those of
/// its tiles. AWS's reference only names the pattern; its forms are from users' notes.
fn is_address_arithmetic(prototype: &Prototype, types: &[DType]) -> bool {
    let is_whole = |field| {
        prototype.given(field).is_none_or(|bits| f64::from_bits(bits as u64).fract() == 0.0)
    };
    let matches = matches!(
        (types, prototype.choice("op0"), prototype.choice("op1")),
        ([DType::I32, DType::I32], Some(Alu::Multiply), None | Some(Alu::Add))
            | ([DType::U8, DType::U32], Some(Alu::Subtract), Some(Alu::Less))
    );
    matches && is_whole("operand0") && is_whole("operand1")
}

/// In order of preference, and whether work may be shared between the first two that are legal.
fn candidates(
    prototype: &Prototype,
    types: &[DType],
    single_ports: bool,
) -> (Vec<Candidate>, bool) {
    use Pipe::{GpSimd, Scalar, Vector};
    let engine = prototype.choice::<Pipe>("engine");
    // Profiles of Trn1, where the two take turns on PSUM, show all such work on Scalar.
    let either: (&[Pipe], bool) = (&[Scalar, Vector], !single_ports);
    let floats = types.iter().all(|dtype| dtype.is_float());
    let wide_integers = types.iter().all(|dtype| matches!(dtype, DType::I32 | DType::U32));
    let is = |field, ops: &[Alu]| prototype.choice(field).is_some_and(|op| ops.contains(&op));
    let (engines, balanced): (&[Pipe], bool) = match prototype.opcode {
        _ if engine.is_some() => return (vec![(engine, None)], false),
        Opcode::TensorCopy if floats => either,
        Opcode::TensorScalar
            if is("op0", &[Alu::Power, Alu::Rsqrt])
                || is("op1", &[Alu::Power])
                || is_address_arithmetic(prototype, types) =>
        {
            (&[GpSimd, Vector], false)
        }
        Opcode::TensorScalar
            if floats
                && is("op0", &[Alu::Add, Alu::Multiply])
                && prototype.given("op1").is_none() =>
        {
            either
        }
        // Only GpSimd keeps all the bits of 32-bit integers, and only it has `power`.
        Opcode::TensorTensor if is("op", &[Alu::Power]) => (&[GpSimd], false),
        Opcode::TensorTensor
            if wide_integers && !prototype.choice("op").is_some_and(Alu::is_bitwise) =>
        {
            (&[GpSimd, Vector], false)
        }
        _ => return (vec![(None, None)], false),
    };
    (engines.iter().map(|&engine| (Some(engine), None)).collect(), balanced)
}
