//! Taints in transfers, within a core and from one to another.

use tiletime_isa::instr::neuron::{Alu, DmaCopy, SendRecv};
use tiletime_isa::instr::{Access, View};

use super::{merge, read, reads_only_defined, write};
use crate::checks::Port;
use crate::checks::uninit::{Origins, define_results};
use crate::code::Sink;
use crate::lanes::taint::{Taint, vector as lanes};
use crate::neuron::values::{self, Held, Pieces};

/// Reports the indices of a transfer, if one that it uses is undefined.
pub(crate) fn check_indices(port: &mut Port<'_, '_>, op: &DmaCopy, indices: View) {
    if port.tracks() {
        let taint = lanes::any(&values::used_indices(op, indices, read(port, indices), 1));
        port.control(Sink::Address, taint.into(), port.site);
    }
}

/// Follows a transfer that is about to be carried out. An element that it skips keeps its taint.
pub(crate) fn follow_transfer(
    port: &mut Port<'_, '_>,
    op: &DmaCopy,
    [to, from]: [&Pieces; 2],
    footprint: &[Access],
    held: &mut Held<Taint>,
) {
    if !port.tracks() {
        return;
    }
    let (earlier, present) = (held.take(op), values::present(op, from));
    if earlier.is_none() && present.is_none() && reads_only_defined(port, footprint) {
        if !op.hold {
            define_results(port, footprint);
        }
        return;
    }
    let mut taints = Vec::new();
    for piece in from {
        taints.extend(
            piece.map_or_else(|| vec![0; op.src.elements() / from.len()], |view| read(port, view)),
        );
    }
    let mut taints = values::in_order_of_dst(op, taints, 1);
    merge(&mut taints, &earlier.unwrap_or_default());
    if op.hold {
        return held.put(op, taints);
    }
    let len = op.dst.elements() / to.len();
    for (part, (taints, view)) in taints.chunks_mut(len).zip(to).enumerate() {
        let Some(view) = *view else { continue };
        if op.accumulate {
            merge(taints, &read(port, view));
        } else if let Some(present) = &present {
            let kept = read(port, view).into_iter().zip(&present[part * len..]);
            merge(taints, &kept.map(|(old, present)| old * (1 - present)).collect::<Vec<_>>());
        }
        write(port, view, taints);
    }
}

/// The taints of a tile on its way to another core, which numbers its origins in another way.
#[derive(Default)]
pub(crate) struct Sent {
    taints: Vec<Taint>,
    origins: Origins,
}

fn renumber(taints: &mut [Taint], from: &Origins, to: &mut Origins) {
    for run in taints.chunk_by_mut(|a, b| a == b).filter(|run| run[0] != 0) {
        run.fill(to.adopt(run[0], from));
    }
}

impl Sent {
    pub fn new(port: &mut Port<'_, '_>, op: &SendRecv) -> Sent {
        let mut sent = Sent::default();
        if port.tracks() {
            sent.taints = read(port, op.src);
            renumber(&mut sent.taints, port.origins, &mut sent.origins);
        }
        sent
    }

    pub fn arrive(mut self, port: &mut Port<'_, '_>, op: &SendRecv) {
        if port.tracks() {
            renumber(&mut self.taints, &self.origins, port.origins);
            if op.op != Alu::Bypass {
                merge(&mut self.taints, &read(port, op.dst));
            }
            write(port, op.dst, &self.taints);
        }
    }
}
