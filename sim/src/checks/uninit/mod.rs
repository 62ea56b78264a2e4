//! `uninit`: undefined bytes flow like values, and are reported where they come to matter.
//!
//! This is taint tracking, as in Valgrind's Memcheck (Seward and Nethercote 2005), with a byte as its
//! unit. Each byte of memory and of a register has a [`Taint`]: zero if the byte is defined, or else the
//! number of the [`Origin`] at which its data entered. Memories keep theirs in a [`Validity`]. An
//! instruction whose inputs are all defined only clears bits; any other passes taints on by the rule
//! of its class. Computing on padding is therefore no fault: only an output, an address or a branch
//! makes it one.
//!
//! Bytes that another buffer has overwritten (`overlap`), and those that a register load reads too
//! early (`race`), flow in the same way, since they too are often just padding.

mod origins;
mod outputs;
mod settled;
mod staging;
mod validity;

use crate::code::{Code, Frame, Unset};
use crate::lanes::taint::spread;
pub(crate) use origins::{Origin, Origins, Why};
pub(crate) use outputs::{Outputs, report_outputs};
pub(crate) use staging::{commit, define_results, follow_opaque, for_each_run, stage};
use tiletime_isa::instr::{Access, BLOCK_BYTES, FRACTAL_ROWS};
use tiletime_isa::{Address, Class, CoreKind, DType, Pattern, Severity, SiteId, Space};
pub(crate) use validity::{Lack, Owner, Validity, tainted_bits};

use crate::checks::Port;
use crate::code::Sink;
use crate::lanes::taint::{self, Taint, vector};

impl Port<'_, '_> {
    /// Whether taints are followed. If not, nothing else here may be called.
    #[inline(always)]
    pub fn tracks(&self) -> bool {
        self.plan.options.checks & self.plan.options.values
    }

    /// Whether `len` bytes from `at` on, which lie in their memory, are all defined.
    #[inline(always)]
    pub fn is_defined(&mut self, at: Address, len: u64) -> bool {
        let (shadow, start) = self.memories.shadow_at(at);
        shadow.validity.is_defined(start..start + len, Owner::of(at.region))
    }

    /// The same for a strided access.
    #[inline]
    pub fn is_all_defined(&mut self, Access { address, pattern, .. }: &Access) -> bool {
        let (shadow, start) = self.memories.shadow_at(*address);
        shadow.validity.is_all_defined(start, pattern, Owner::of(address.region))
    }

    /// A tile with partitions that the kernel never writes is a second view of some other's bytes.
    fn reader(&self, at: Address) -> Owner {
        let is_view = at.space.is_partitioned() && !self.plan.flow.is_written(at.region);
        if is_view { Owner::ANYONE } else { Owner::of(at.region) }
    }

    /// A compiler may declare a buffer once for each kind of core, so bytes that one kind hands to
    /// the other belong to no name.
    #[inline(always)]
    pub(super) fn writer(&self, at: Address) -> Owner {
        let is_vector = self.plan.pipes[self.actor.pipe].kind == CoreKind::Vector;
        if is_vector == (at.space == Space::Ub) { Owner::of(at.region) } else { Owner::ANYONE }
    }

    /// Notes that defined data is written to `len` bytes from `at` on.
    #[inline(always)]
    pub fn define(&mut self, at: Address, len: u64, site: SiteId) {
        let writer = self.writer(at);
        let (shadow, start) = self.memories.shadow_at(at);
        shadow.validity.define(start..start + len, writer, site);
    }

    /// The same for a strided access.
    #[inline]
    pub fn define_all(&mut self, Access { address, pattern, .. }: &Access, site: SiteId) {
        let writer = self.writer(*address);
        let (shadow, start) = self.memories.shadow_at(*address);
        shadow.validity.define_all(start, pattern, writer, site);
    }

    /// Notes a store whose blocks go `stride` apart. One more than whole fractals is a padded layout.
    #[inline]
    pub fn note_block_stride(&mut self, at: Address, stride: u64) {
        if stride > FRACTAL_ROWS
            && stride % FRACTAL_ROWS == 1
            && let Some(buffer) = self.plan.regions.extent(at.region)
        {
            let (shadow, start) =
                self.memories.shadow_at(Address { at: buffer.start as i64, ..at });
            shadow.validity.note_panels(Owner::of(at.region), start, stride as usize);
        }
    }

    /// Fills `taints` with those of the bytes from `at` on, as they are read at `site`.
    pub fn read_taints(&mut self, at: Address, taints: &mut [Taint], site: SiteId) {
        taints.fill(0);
        let reader = self.reader(at);
        let (shadow, start) = self.memories.shadow_at(at);
        let mut latest = None;
        let range = start..start + taints.len() as u64;
        for (first, bits, lack) in shadow.validity.survey(range, reader) {
            let offset = first - start;
            let taint = match (lack, latest) {
                (Lack::Tainted(taint), _) if at.space == Space::Gm => {
                    self.origins.adopt(taint, &shadow.outputs.origins)
                }
                (Lack::Tainted(taint), _) => taint,
                (Lack::Fresh(why), Some((same, taint))) if why == same => taint,
                (Lack::Fresh(why), _) => {
                    let at = at.offset((offset + u64::from(bits.trailing_zeros())) as i64);
                    latest.insert((why, self.origins.taint(Origin { site, at, why }))).1
                }
            };
            let block = &mut taints[offset as usize..];
            match bits {
                u32::MAX => block[..BLOCK_BYTES as usize].fill(taint),
                _ => (0..=bits.ilog2())
                    .for_each(|at| block[at as usize] = taint * (bits >> at & 1) as u8),
            }
            shadow.outputs.read_back |= matches!(lack, Lack::Tainted(_));
        }
    }

    /// Notes that data with these taints is written from `at` on. If it `merges` with what is there,
    /// undefined bytes stay so.
    pub fn write_taints(&mut self, at: Address, taints: &[Taint], merges: bool, site: SiteId) {
        let (taint, len) = (vector::any(taints), taints.len() as u64);
        if taint == 0 {
            if !merges {
                self.define(at, len, site);
            }
            return;
        }
        let writer = self.writer(at);
        let (shadow, start) = self.memories.shadow_at(at);
        if at.space != Space::Gm {
            return shadow.validity.write(start, taints, merges, (writer, site), |taint| taint);
        }
        let adopted = |taint| shadow.outputs.origins.adopt(taint, self.origins);
        shadow.validity.write(start, taints, merges, (writer, site), adopted);
        shadow.outputs.note_undefined(at.region, start..start + len, site);
    }

    /// The taint of a variable that nothing has set.
    pub fn unset_taint(&mut self, &Unset { var, site, .. }: &Unset) -> Taint {
        let nowhere = Address::in_memory(Space::Ub, 0);
        self.origins.taint(Origin { site, at: nowhere, why: Why::Unset(var) })
    }

    /// Taints the scalar variables of `code` that start undefined, before its first op has run.
    #[inline]
    pub fn taint_unset(&mut self, code: &Code, frame: &mut Frame) {
        if !std::mem::take(&mut frame.has_unset) || !self.tracks() {
            return;
        }
        for unset in &code.unset {
            if let Class::Scalar(dtype) = unset.class {
                let taints = spread(dtype, self.unset_taint(unset).into());
                unset.registers.clone().for_each(|register| frame.set_taints(register, taints));
            }
        }
    }

    /// The taints of one element of memory, if taints are followed.
    #[inline(always)]
    pub fn load_taints(&mut self, dtype: DType, at: Address, site: SiteId) -> u64 {
        let (mut taints, len) = ([0; 8], dtype.bytes_for(1));
        if self.tracks() && !self.is_defined(at, len) {
            self.read_taints(at, &mut taints[..len as usize], site);
        }
        u64::from_le_bytes(taints)
    }

    /// Notes the taints of one element that is stored, if taints are followed.
    #[inline(always)]
    pub fn store_taints(&mut self, dtype: DType, at: Address, taints: u64, site: SiteId) {
        if self.tracks() && taints == 0 {
            self.define(at, dtype.bytes_for(1), site);
        } else if self.tracks() {
            self.write_taints(
                at,
                &taints.to_le_bytes()[..dtype.bytes_for(1) as usize],
                false,
                site,
            );
        }
    }

    /// Notes that the bytes of `pattern` from `at` on belong to a tile that has been replaced.
    pub(super) fn leave_stale(&mut self, at: Address, pattern: &Pattern, first: Address) {
        let taint = self.origins.taint(Origin { site: self.site, at: first, why: Why::Stale });
        let (shadow, start) = self.memories.shadow_at(at);
        let len = pattern.run_bytes();
        pattern.for_each_run(|at| shadow.validity.spoil(start + at..start + at + len, taint));
    }

    /// Reports that data with these taints controls the statement at `site`, if it has any.
    #[inline(always)]
    pub fn control(&mut self, sink: Sink, taints: u64, site: SiteId) {
        if taints != 0 {
            self.report_sink(sink, taint::taint_of(taints), site);
        }
    }

    #[cold]
    fn report_sink(&mut self, sink: Sink, taint: Taint, site: SiteId) {
        let (severity, what, label) = match sink {
            Sink::Address => (Severity::Error, "decides an address", "an address or a length here"),
            Sink::Branch => (Severity::Error, "decides a branch", "this condition"),
            Sink::SomeThreads => {
                (Severity::Warning, "decides a branch in some threads", "this condition")
            }
        };
        let (blame, block) = (self.origins.blame(taint), self.actor.block);
        let Some(severity) = blame.severity(severity) else { return };
        self.report(blame.cause(severity), |plan| {
            let label = (site, format!("{label} depends on it"));
            blame.finding(plan, severity, what, label).note(format!("in block {block}"))
        });
    }
}
