//! Loads and stores.

mod pieces;

use tiletime_isa::instr::Access;
use tiletime_isa::instr::AccessKind::{self, Read, Write};
use tiletime_isa::simd::{Load, Store};
use tiletime_isa::{Address, Code, DType, Pattern, SiteId, Space, num};

use super::footprints::Shape;
use super::{Executor, Operation, Origin, arrange};
use crate::checks::scatter;
use crate::checks::{Halt, Port};
use crate::lanes::register::{BLOCK, BYTES, Mask, Vector};
use crate::lanes::slots::{self, Slot};
use crate::lanes::{self};

/// Where a statement's pointer leads.
#[derive(Clone, Copy)]
struct Target {
    kind: AccessKind,
    pointer: u64,
    at: Address,
    origin: Origin,
}

impl Target {
    fn offset(self, bytes: i64) -> Target {
        Target {
            pointer: self.pointer.wrapping_add_signed(bytes),
            at: self.at.offset(bytes),
            ..self
        }
    }

    #[inline(always)]
    fn place(self) -> (Address, SiteId) {
        (self.at, self.origin.site)
    }
}

/// What a store writes: the bytes, and their taints unless they have none.
#[derive(Clone, Copy)]
struct Stored {
    bytes: Vector,
    taints: Option<Vector>,
    register: usize,
}

impl Stored {
    fn map(&self, arrange: impl Fn(&Vector) -> Vector) -> Stored {
        Stored { bytes: arrange(&self.bytes), taints: self.taints.as_ref().map(arrange), ..*self }
    }
}

/// The bytes that a store changes, if values matter. Either way they must lie in UB.
#[inline(always)]
fn writable<'p>(
    port: &'p mut Port<'_, '_>,
    target: Target,
    len: usize,
) -> Result<Option<&'p mut [u8]>, Halt> {
    let values = port.values;
    Ok(Some(port.write(target.at, len, target.origin.site)?).filter(|_| values))
}

impl Executor<'_, '_, '_> {
    #[inline(always)]
    fn target(
        &mut self,
        kind: AccessKind,
        pointer: u64,
        alignment: usize,
        origin: Origin,
    ) -> Result<Target, Halt> {
        let at = self.port.resolve(pointer, origin.site)?;
        if at.space != Space::Ub {
            let message = format!("a SIMD function reaches UB only, not {}", at.space);
            return Err(self.port.fail(Code::Illegal, message, origin.site));
        }
        let target = Target { kind, pointer, at, origin };
        self.check_alignment(target, alignment);
        Ok(target)
    }

    #[inline(always)]
    fn check_alignment(&mut self, Target { kind, at, origin, .. }: Target, alignment: usize) {
        if at.at as usize & (alignment - 1) != 0 && self.gathers {
            let first_byte = Access { kind, address: at, pattern: Pattern::run(1) };
            self.port.check(&first_byte, alignment as u64, origin.site);
            self.draft = None;
        }
    }

    #[inline(always)]
    fn record(&mut self, target: Target, shape: Shape) {
        if self.gathers {
            self.footprints.add(self.port, target.origin, target.kind, shape, target.pointer);
        }
    }

    #[inline(always)]
    pub(super) fn load(&mut self, op: Load, operation: &Operation<'_>) -> Result<(), Halt> {
        let width = lanes::width(operation.code.dtype);
        let span = op.span(width);
        let alignment = match op {
            Load::Unaligned | Load::Gather => width,
            Load::MaskLanes => 1,
            _ => span.min(BLOCK),
        };
        let target = self.target(Read, operation.args[0], alignment, operation.origin)?;
        if matches!(op, Load::Strided | Load::Gather | Load::GatherBlocks) {
            return self.load_pieces(op, operation, target);
        }
        // Nothing masks a load, so a short row is always read with some of what follows it.
        let in_buffer =
            self.port.bytes_left_in_buffer(target.at).clamp(width as u64, span as u64) as usize;
        let used = match operation.mask.and_then(|_| self.known_mask(operation)).map(Mask::last) {
            None => span,
            Some(None) => return Ok(()),
            Some(Some(last)) => (last * span / BYTES + 1).next_multiple_of(width),
        };
        self.record(target, Shape::Run(in_buffer.min(used)));
        let (values, site) = (self.port.values, operation.origin.site);
        let mut padded;
        let is_whole = in_buffer == span || self.port.memories.reserve(target.at, span as u64);
        if let Some(draft) = &mut self.draft {
            draft.reaches(target.at, if is_whole { span } else { in_buffer });
            if is_whole && matches!(op, Load::Whole | Load::Unaligned) {
                draft.loads(operation.results[0], target.at);
            }
        }
        let bytes = if is_whole {
            self.port.read(target.at, span, site)?
        } else {
            padded = [0; 2 * BYTES];
            padded[..in_buffer].copy_from_slice(self.port.read(target.at, in_buffer, site)?);
            &padded[..span]
        };
        if values {
            self.registers.load(op, operation, bytes);
        } else {
            self.registers.compute_masks_only(operation);
        }
        if self.tracks {
            self.follow_load(op, operation, target.at, (in_buffer, span));
        }
        Ok(())
    }

    /// The enabled lanes, unless they depend on values that are not being computed.
    #[inline(always)]
    fn known_mask(&self, operation: &Operation<'_>) -> Option<Mask> {
        let unknown = operation.mask.is_some_and(|mask| self.registers.unknown_masks[mask]);
        (!unknown).then(|| self.registers.enabled(operation))
    }

    #[inline(always)]
    pub(super) fn store(&mut self, op: Store, operation: &Operation<'_>) -> Result<(), Halt> {
        let width = lanes::width(operation.code.dtype);
        let alignment = match op {
            Store::First | Store::Unaligned | Store::Scatter => width,
            Store::MaskPack => BLOCK / 2,
            Store::MaskLanes => 1,
            _ => BLOCK,
        };
        let target = self.target(Write, operation.args[0], alignment, operation.origin)?;
        let Some(mask) = self.known_mask(operation) else { return Ok(()) };
        match op {
            Store::Whole | Store::Unaligned if mask.is_full(width) => {
                self.store_low(target, operation, BYTES)
            }
            Store::First => self.store_low(target, operation, width),
            _ => self.store_others(op, operation, target, mask),
        }
    }

    /// Stores the first bytes of the source register.
    #[inline(always)]
    fn store_low(
        &mut self,
        target: Target,
        operation: &Operation<'_>,
        len: usize,
    ) -> Result<(), Halt> {
        if let Some(bytes) = writable(self.port, target, len)? {
            match &self.registers.vectors[operation.args[1] as usize] {
                source if len == BYTES => source.write(bytes),
                source => bytes.copy_from_slice(&source.0[..len]),
            }
        }
        let register = operation.args[1] as usize;
        if let Some(draft) = &mut self.draft {
            draft.reaches(target.at, len);
            if len == BYTES {
                draft.stores(register, target.at);
            }
        }
        self.record(target, Shape::Run(len));
        if self.tracks {
            if self.taints.any && self.taints.of_inputs(operation) != 0 {
                let taints = self.stored_taints(operation, 1);
                self.follow_store(target.place(), len, register, Some(&taints.0));
            } else {
                self.follow_store(target.place(), len, register, None);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn store_others(
        &mut self,
        op: Store,
        operation: &Operation<'_>,
        target: Target,
        mask: Mask,
    ) -> Result<(), Halt> {
        let width = lanes::width(operation.code.dtype);
        // Without values there are no registers, and what is stored is not looked at.
        let is_tainted = self.taints.any && self.taints.of_inputs(operation) != 0;
        let source = |at: usize| Stored {
            bytes: *self
                .registers
                .vectors
                .get(operation.args[at] as usize)
                .unwrap_or(&Vector::ZERO),
            taints: is_tainted.then(|| self.stored_taints(operation, at)),
            register: operation.args[at] as usize,
        };
        match op {
            Store::Whole | Store::Unaligned | Store::First => {
                self.store_blocks(target, &source(1), mask.bytes(width), 1)
            }
            Store::Strided => {
                self.store_blocks(target, &source(1), mask.bytes(width), operation.args[2] as i64)
            }
            Store::Pack | Store::Pack4 => {
                let slot = Slot {
                    narrow: width / if op == Store::Pack { 2 } else { 4 },
                    wide: width,
                    part: 0,
                };
                let bytes = if mask.is_full(width) {
                    Mask::low(slot.packed_bytes())
                } else {
                    Mask::from_vector(&slot.pack(&mask.bytes(width).to_vector()))
                };
                self.store_blocks(target, &source(1).map(|lanes| slot.pack(lanes)), bytes, 1)
            }
            Store::Interleave => {
                let (even, odd) = (source(1), source(2));
                let taints = even
                    .taints
                    .zip(odd.taints)
                    .map(|(even, odd)| slots::interleave(&even, &odd, width));
                let bytes = slots::interleave(&even.bytes, &odd.bytes, width);
                let [low, high] = [0, 1].map(|half| Stored {
                    bytes: bytes[half],
                    taints: taints.map(|it| it[half]),
                    ..even
                });
                self.store_blocks(target, &low, Mask::ALL, 1)?;
                self.store_blocks(target.offset(BYTES as i64), &high, Mask::ALL, 1)
            }
            Store::Mask | Store::MaskPack | Store::MaskLanes => {
                let register = operation.args[1] as usize;
                let len = op.span(width);
                let packed = |bits: Mask| {
                    let bits = match op {
                        Store::Mask => bits,
                        Store::MaskLanes => Mask::from_vector(&Vector::from_fn(|at| {
                            u8::from(bits.bit(at * width % BYTES))
                        })),
                        _ => Mask::from_vector(&slots::pack_half(&bits.to_vector(), 1, false)),
                    };
                    let mut stored = Vector::ZERO;
                    stored.0[..BLOCK].copy_from_slice(&bits.to_bytes());
                    stored
                };
                // A byte of eight bits counts as defined if any is.
                let taints = is_tainted.then(|| {
                    let taint = self.taints.of_inputs(operation);
                    Vector(
                        packed(self.taints.shadow.masks[register])
                            .0
                            .map(|bits| if bits == u8::MAX { taint } else { 0 }),
                    )
                });
                let stored =
                    Stored { bytes: packed(self.registers.masks[register]), taints, register };
                self.store_blocks(target, &stored, Mask::low(len), 1)
            }
            Store::Scatter if self.port.values => {
                let (source, indices, lane) = (source(1), source(2).bytes, width.max(2));
                self.check_indices(operation.args[2], mask.bytes(lane), target.origin.site);
                let place = |at| target.offset((arrange::index(&indices, lane, at) * width) as i64);
                if self.tracks {
                    let mut places: Vec<_> =
                        mask.enabled(lane).map(|at| (place(at).at, at)).collect();
                    let value = |at: usize| &source.bytes.0[at * lane..][..width];
                    let parts = ("lanes", target.origin.site);
                    let cause =
                        scatter::check(self.port, parts, &mut places, |a, b| value(a) == value(b));
                    self.port.log.findings.inside.extend(cause);
                }
                for at in mask.enabled(lane) {
                    let place = place(at);
                    let bytes = self.port.write(place.at, width, place.origin.site)?;
                    bytes.copy_from_slice(&source.bytes.0[at * lane..][..width]);
                    self.record(place, Shape::Scattered(width));
                    if self.tracks {
                        let taints = source.taints.as_ref().map(|taints| &taints.0[at * lane..]);
                        self.follow_store(place.place(), width, source.register, taints);
                    }
                }
                Ok(())
            }
            Store::Scatter => Ok(()),
        }
    }

    /// Stores the chosen bytes of a register, whose blocks go `stride` blocks apart.
    fn store_blocks(
        &mut self,
        target: Target,
        source: &Stored,
        bytes: Mask,
        stride: i64,
    ) -> Result<(), Halt> {
        let Ok(stride) = u16::try_from(stride) else {
            let message =
                format!("a block stride of {stride} does not fit the instruction's 16 bits");
            return Err(self.port.fail(Code::Illegal, message, target.origin.site));
        };
        let shape = Shape::Blocks { bytes, stride };
        let place = |byte: usize| byte / BLOCK * BLOCK * usize::from(stride) + byte % BLOCK;
        let Some(last) = bytes.last() else { return Ok(()) };
        let extent = if stride == 0 { BLOCK } else { place(last) + 1 };
        let pieces = || {
            bytes.runs().flat_map(move |(mut start, len)| {
                let end = start + len;
                std::iter::from_fn(move || {
                    let next = if stride == 1 { end } else { end.min((start / BLOCK + 1) * BLOCK) };
                    (start < end).then(|| std::mem::replace(&mut start, next)..next)
                })
            })
        };
        if let Some(memory) = writable(self.port, target, extent)? {
            for piece in pieces() {
                memory[place(piece.start)..][..piece.len()].copy_from_slice(&source.bytes.0[piece]);
            }
        }
        self.draft.iter_mut().for_each(|draft| draft.reaches(target.at, extent));
        if self.tracks {
            self.port.note_block_stride(target.at, stride.into());
            self.draft.iter_mut().for_each(|draft| draft.strides(target.at, stride.into()));
            for piece in pieces() {
                let taints = source.taints.as_ref().map(|taints| &taints.0[piece.start..]);
                let place = target.offset(place(piece.start) as i64).place();
                self.follow_store(place, piece.len(), source.register, taints);
            }
        }
        self.record(target, shape);
        Ok(())
    }

    /// The bits of one element, and their taints.
    pub(super) fn load_scalar(
        &mut self,
        dtype: DType,
        pointer: u64,
        origin: Origin,
    ) -> Result<[u64; 2], Halt> {
        let target = self.scalar_target(Read, dtype, pointer, origin)?;
        let [bits, taints] = self.port.load_scalar(dtype, target.at, origin.site)?;
        let (mut taints, len) = (taints.to_le_bytes(), lanes::width(dtype));
        if self.tracks && self.stores.meet(target.at, len) {
            self.stores.taint_overtaken(self.port, target.place(), &[], &mut taints[..len]);
        }
        Ok([bits, u64::from_le_bytes(taints)])
    }

    pub(super) fn store_scalar(
        &mut self,
        dtype: DType,
        pointer: u64,
        [bits, taints]: [u64; 2],
        origin: Origin,
    ) -> Result<(), Halt> {
        let target = self.scalar_target(Write, dtype, pointer, origin)?;
        self.port.store(dtype, target.at, bits, origin.site)?;
        if self.tracks {
            // No register load is held back by a scalar's register.
            self.follow_store(
                target.place(),
                lanes::width(dtype),
                usize::MAX,
                Some(&taints.to_le_bytes()),
            );
        }
        Ok(())
    }

    fn scalar_target(
        &mut self,
        kind: AccessKind,
        dtype: DType,
        pointer: u64,
        origin: Origin,
    ) -> Result<Target, Halt> {
        let target = self.target(kind, pointer, lanes::width(dtype), origin)?;
        self.record(target, Shape::Run(lanes::width(dtype)));
        Ok(target)
    }
}

impl super::Registers {
    /// Spreads the bytes of a contiguous load over its results.
    #[inline(always)]
    pub(super) fn load(&mut self, op: Load, operation: &Operation<'_>, bytes: &[u8]) {
        let (dtype, result) = (operation.code.dtype, operation.results[0]);
        match op {
            Load::Whole | Load::Unaligned => self.vectors[result] = Vector::read(bytes),
            Load::Broadcast => {
                self.vectors[result] =
                    Vector::splat(num::load(dtype, bytes, 0), lanes::width(dtype));
            }
            _ => self.distribute(op, operation.results, bytes, lanes::width(dtype)),
        }
    }

    #[inline(never)]
    fn distribute(&mut self, op: Load, [result, other]: [usize; 2], bytes: &[u8], width: usize) {
        let bits = |bytes| Mask::from_bytes(bytes).to_vector();
        match op {
            Load::BroadcastBlock => self.vectors[result] = Vector::from_fn(|at| bytes[at % BLOCK]),
            Load::ElementToBlock => {
                self.vectors[result] =
                    Vector::from_fn(|at| bytes[at / BLOCK * width + (at & (width - 1))]);
            }
            Load::Upsample => self.vectors[result] = slots::weave(bytes, bytes, width),
            Load::Unpack => self.vectors[result] = Slot::of_pair(width, 0).spread(bytes),
            Load::Unpack4 => {
                self.vectors[result] = Slot { narrow: 1, wide: 4, part: 0 }.spread(bytes)
            }
            Load::Downsample | Load::Deinterleave => {
                let [even, odd] = slots::deinterleave(
                    &Vector::read(bytes),
                    &Vector::read(&bytes[BYTES..]),
                    width,
                );
                self.vectors[result] = even;
                if op == Load::Deinterleave {
                    self.vectors[other] = odd;
                }
            }
            Load::Mask => self.masks[result] = Mask::from_bytes(bytes),
            Load::MaskLanes => {
                let bits = bits(bytes);
                let spread =
                    Vector::from_fn(|at| if at % width == 0 { bits.0[at / width] } else { 0 });
                self.masks[result] = Mask::from_vector(&spread);
            }
            Load::MaskUpsample => {
                let bits = bits(bytes);
                self.masks[result] = Mask::from_vector(&slots::weave(&bits.0, &bits.0, 1));
            }
            Load::MaskDownsample => {
                let [even, _] =
                    slots::deinterleave(&bits(&bytes[..BLOCK]), &bits(&bytes[BLOCK..]), 1);
                self.masks[result] = Mask::from_vector(&even);
            }
            _ => unreachable!("{op} is carried out by the walk"),
        }
    }
}
