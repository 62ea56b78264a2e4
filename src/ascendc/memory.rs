//! The global memory of a program with a `main()`.
//!
//! Allocation `n` is tensor `n` of every launch, and its device address is the pointer to that tensor.
//! So an address works wherever the host puts it: in an argument, a struct or a table.

use std::ops::Range;
use std::sync::Mutex;

use tiletime_frontends::ascendc::{allocation, is_workspace};
use tiletime_isa::limits::{REGIONS, TENSOR_BYTES};
use tiletime_isa::{DType, Region, Severity, Tensor, TensorRole};
use tiletime_sim::Undefined;

use super::architecture::Architecture;
use super::{Built, ParameterKind, Request, Signature};
use crate::{Card, Chip, Error, Kernel, Options, Run, Span, Storage};

/// Copies up to this size are searched for device addresses.
const TABLE_BYTES: usize = 1 << 20;

/// Where a process has its heap and stack, above the address of the flags between cores.
const HOST_ADDRESSES: Range<u64> = 1 << 32..1 << 47;

struct Allocation {
    /// Where the host made it, which names it unless a parameter does.
    origin: String,
    /// Unlike its place in the list, this is never given to another.
    serial: u64,
    /// The bytes that were asked for. The storage also has the padding that `aclrtMalloc` adds.
    size: u64,
    storage: Storage,
    /// The kernel that got it last and that kernel's name for it, until the host waits for the device.
    in_use: Option<(String, String)>,
}

#[derive(Default)]
pub(super) struct Memory {
    allocations: Vec<Option<Allocation>>,
    allocated: u64,
    has_tables: bool,
    /// What earlier launches have left warm.
    card: Mutex<Card>,
    /// The last launch's program, until the host changes memory. Lowering takes longer than a small launch.
    last: Option<(Call, Kernel)>,
}

/// A kernel's symbol, its arguments and the rest of its launch.
type Call = (String, Vec<Vec<u8>>, Configuration);

/// What a launch has besides its kernel and its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Configuration {
    pub grid: [u32; 3],
    pub threads: Option<[u32; 3]>,
    pub tiling_key: u64,
    pub auto_sync: bool,
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

/// Adds to a launch's first error the pointers that are the host's own, which are its likely cause.
fn note_host_memory(run: &mut Run, kernel: &Signature, arguments: &[Vec<u8>]) {
    let Some(error) = run.findings.iter_mut().find(|it| it.severity == Severity::Error) else {
        return;
    };
    for (parameter, bytes) in kernel.parameters.iter().zip(arguments) {
        let is_hosts = words(bytes).any(|it| HOST_ADDRESSES.contains(&it));
        if parameter.kind == ParameterKind::Pointer && is_hosts {
            error.notes.push(format!(
                "`{}` points into the host's memory, and a kernel reaches only that of aclrtMalloc",
                parameter.name
            ));
        }
    }
}

impl Memory {
    /// The device address of a new allocation, unless there is no room.
    pub fn allocate(&mut self, bytes: u64, origin: String, chip: &Chip) -> Option<u64> {
        let taken: u64 = self.allocations.iter().flatten().map(|it| it.storage.bytes.size()).sum();
        // The number of a freed allocation is not used again at once, so that its use is found.
        let index = match self.allocations.len() < REGIONS / 256 {
            true => self.allocations.len(),
            false => {
                self.allocations.iter().position(Option::is_none).unwrap_or(self.allocations.len())
            }
        };
        if bytes > TENSOR_BYTES || taken + bytes > chip.global.hbm_capacity || index >= REGIONS / 2
        {
            return None;
        }
        let padded = Architecture::of(chip).ok()?.padded(bytes);
        Vec::<u8>::new().try_reserve_exact(padded as usize).ok()?;
        self.allocations.resize_with(self.allocations.len().max(index + 1), || None);
        let storage = Storage {
            undefined: Some(Undefined::all(padded)),
            ..Storage::new(vec![0; padded as usize])
        };
        (self.allocated, self.last) = (self.allocated + 1, None);
        self.allocations[index] =
            Some(Allocation { origin, serial: self.allocated, size: bytes, storage, in_use: None });
        Some(Region::Tensor(index as u16).pointer() as u64)
    }

    pub fn free(&mut self, address: u64) -> Result<(), String> {
        self.last = None;
        match allocation(address, self.allocations.len()) {
            Some((index, 0)) if self.allocations[usize::from(index)].take().is_some() => Ok(()),
            _ => Err("frees an address that no allocation starts at, or frees it twice".into()),
        }
    }

    /// The allocation and the range in it of so many bytes at a device address.
    fn locate(
        &mut self,
        address: u64,
        bytes: u64,
    ) -> Result<(&mut Allocation, Range<usize>), String> {
        let (index, offset) = allocation(address, self.allocations.len())
            .ok_or("copies at an address that is in no allocation")?;
        let found = self.allocations[usize::from(index)]
            .as_mut()
            .ok_or("copies at an address that was freed")?;
        let (size, origin) = (found.size, &found.origin);
        match u64::try_from(offset).is_ok_and(|offset| offset.saturating_add(bytes) <= size) {
            true => Ok((found, offset as usize..offset as usize + bytes as usize)),
            false => Err(format!(
                "copies {bytes} bytes at byte {offset} of the {size} that {origin} allocated"
            )),
        }
    }

    pub fn read(&mut self, address: u64, bytes: u64) -> Result<&[u8], String> {
        self.locate(address, bytes).map(|(found, range)| &found.storage.bytes.as_bytes()[range])
    }

    /// A read that does not queue behind the launches of a stream.
    pub fn read_at_once(&mut self, address: u64, bytes: u64) -> Result<&[u8], String> {
        if let Some((kernel, name)) = &self.locate(address, bytes)?.0.in_use {
            return Err(format!(
                "copies `{name}` to the host while `{kernel}` may still be running. aclrtMemcpy waits \
                 for no launch, so call aclrtSynchronizeStream first"
            ));
        }
        self.read(address, bytes)
    }

    pub fn synchronize(&mut self) {
        self.allocations.iter_mut().flatten().for_each(|it| it.in_use = None);
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), String> {
        self.last = None;
        let count = self.allocations.len();
        self.has_tables |=
            bytes.len() <= TABLE_BYTES && words(bytes).any(|it| allocation(it, count).is_some());
        let (found, range) = self.locate(address, bytes.len() as u64)?;
        found.storage.unknown &= (range.len() as u64) < found.size;
        found
            .storage
            .undefined
            .iter_mut()
            .for_each(|it| it.define(range.start as u64..range.end as u64));
        found.storage.bytes.as_bytes_mut()[range].copy_from_slice(bytes);
        Ok(())
    }

    /// Copies within global memory. What was unknown stays so.
    pub fn copy(&mut self, to: u64, from: u64, bytes: u64) -> Result<(), String> {
        let (data, unknown) =
            (self.read(from, bytes)?.to_vec(), self.locate(from, bytes)?.0.storage.unknown);
        self.write(to, &data)?;
        self.locate(to, bytes).map(|(found, _)| found.storage.unknown |= unknown)
    }

    /// The allocation that each of a kernel's pointers leads into, with the parameter's name.
    fn passed<'k>(&self, kernel: &'k Signature, arguments: &[Vec<u8>]) -> Vec<(usize, &'k str)> {
        let given = kernel.parameters.iter().zip(arguments);
        let pointers = given.filter(|(it, _)| it.kind == ParameterKind::Pointer);
        let passed = pointers.filter_map(|(parameter, bytes)| {
            let (index, _) = allocation(words(bytes).next()?, self.allocations.len())?;
            Some((index.into(), parameter.name.as_str()))
        });
        passed.collect()
    }

    /// The allocations as a kernel's tensors, each named by the first parameter that points into it.
    fn tensors(&self, kernel: &Signature, arguments: &[Vec<u8>]) -> Vec<Tensor> {
        let unnamed = |(index, it): (usize, &Option<Allocation>)| {
            let name = it
                .as_ref()
                .map_or("freed allocation".into(), |it| format!("allocation of {}", it.origin));
            let shape = Some(vec![it.as_ref().map_or(0, |it| it.size).into()]);
            Tensor {
                name: format!("{name} #{index}"),
                dtype: DType::U8,
                shape,
                role: TensorRole::Argument,
            }
        };
        let mut tensors: Vec<Tensor> = self.allocations.iter().enumerate().map(unnamed).collect();
        for (index, name) in self.passed(kernel, arguments).into_iter().rev() {
            let is_freed = self.allocations[index].is_none();
            tensors[index].name = format!("{name}{}", if is_freed { " (freed)" } else { "" });
            if is_workspace(name) {
                tensors[index].role = TensorRole::Workspace;
            }
        }
        tensors
    }

    pub fn launch(
        &mut self,
        built: &Built,
        (kernel, arguments): (&Signature, &[Vec<u8>]),
        configuration @ Configuration { grid, threads, tiling_key, auto_sync }: Configuration,
        chip: &Chip,
        options: &Options,
    ) -> Result<Run, Error> {
        let started = std::time::Instant::now();
        let tensors = &self.tensors(kernel, arguments);
        let known = self.allocations.iter().map(|it| it.as_ref().filter(|it| !it.storage.unknown));
        let contents = &Vec::from_iter(known.map(|it| Some(it?.storage.bytes.as_bytes())));
        let (symbol, has_tables) = (&kernel.symbol, self.has_tables);
        let request = Request {
            symbol,
            grid,
            threads,
            arguments,
            tensors,
            contents,
            has_tables,
            tiling_key,
            auto_sync,
        };
        let call = (symbol.clone(), arguments.to_vec(), configuration);
        let kept = self.last.take().filter(|(last, _)| *last == call);
        let lowered = match kept.map_or_else(|| built.lower(&request, chip), |(_, it)| Ok(it)) {
            Err(Error::Unsupported(what)) => return Ok(Run::unsupported(&kernel.name, chip, what)),
            lowered => lowered?,
        };
        let lowering = started.elapsed();
        let (mut launch, mut origins) = (lowered.launch(), Vec::new());
        for (index, slot) in self.allocations.iter_mut().enumerate() {
            let empty = Storage::new(Vec::new());
            let storage = match slot {
                Some(found) => std::mem::replace(&mut found.storage, empty),
                None => empty,
            };
            let (allocation, size) =
                slot.as_ref().map_or((0, 0), |found| (found.serial, found.size));
            origins.push(Span { allocation, start: 0, end: size });
            launch.lend(index, storage, size);
        }
        let mut run = launch.run_on(&self.card, &origins, chip, options)?;
        note_host_memory(&mut run, kernel, arguments);
        run.host_seconds += lowering.as_secs_f64();
        for (slot, storage) in self.allocations.iter_mut().zip(launch.into_storages()) {
            if let Some(found) = slot {
                found.storage = storage;
            }
        }
        for (index, name) in self.passed(kernel, arguments) {
            if let Some(found) = &mut self.allocations[index] {
                found.in_use = Some((kernel.name.clone(), name.to_owned()));
            }
        }
        self.last = Some((call, lowered));
        Ok(run)
    }
}
