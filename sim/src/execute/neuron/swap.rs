//! `sendrecv`: tiles on their way between cores. Receiving one is an acquire of its sender's queue.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tiletime_isa::instr::neuron::{Alu, SendRecv, TRANSFER_INCREMENT};
use tiletime_isa::instr::{AccessKind, Footprint, Instr, View};
use tiletime_isa::{DType, Pipe, SiteId};
use tiletime_models::neuron::TransferDemand;

use super::super::machine::Machine;
use crate::checks::uninit::define_results;
use crate::clock::{LaunchClock, Signal};
use crate::port::Halt;
use crate::timing::Timed;
use crate::values::neuron::{self as values, Tile};

/// The tiles sent and not yet received, by sender, receiver and `pipe_id`.
#[derive(Default)]
pub(in crate::execute) struct Mailboxes(BTreeMap<(u32, u32, u8), VecDeque<Parcel>>);

struct Parcel {
    form: Form,
    /// Absent if the values are not needed.
    bytes: Option<Vec<u8>>,
    sent: Signal,
}

/// The type, the partitions and the elements in each.
type Form = (DType, usize, usize);

fn form(view: &View) -> Form {
    (view.dtype(), view.rows(), view.row_len())
}

fn footprint(kind: AccessKind, view: &View) -> Footprint {
    let (mut footprint, (at, pattern)) = (Footprint::default(), view.bytes());
    footprint.add(kind, at, pattern);
    footprint
}

impl Machine<'_> {
    pub(super) fn send(
        &mut self,
        lane: usize,
        instr: &Instr,
        op: &SendRecv,
        demand: TransferDemand,
        site: SiteId,
    ) -> Result<(), Halt> {
        let (rank, cores) = (op.send_to.max(op.recv_from), self.plan.blocks);
        if u32::from(rank) >= cores {
            let message = format!("`sendrecv` names core {rank}, and the launch has {cores}");
            return Err(self.illegal(self.plan.lanes[lane].core, message, site));
        }
        let queue = self.trigger(lane, demand, site)?;
        let values = self.admit(queue, instr, &footprint(AccessKind::Read, &op.src), site)?;
        let bytes = (values == Some(true)).then(|| Tile::new(op.src).all_bytes(&self.memories));
        let parcel = Parcel {
            form: form(&op.src),
            bytes,
            sent: self.release(queue, Signal::default(), true),
        };
        let address = (self.block, op.send_to.into(), op.pipe_id);
        self.launch_flags.mail.0.entry(address).or_default().push_back(parcel);
        Ok(())
    }

    pub(super) fn has_mail(&self, instr: &Instr) -> bool {
        let Instr::SendRecv(op) = instr else { return true };
        let parcels = self.launch_flags.mail.0.get(&(op.recv_from.into(), self.block, op.pipe_id));
        parcels.is_some_and(|parcels| !parcels.is_empty())
    }

    pub(super) fn receive(&mut self, lane: usize, instr: &Instr, site: SiteId) -> Result<(), Halt> {
        let Instr::SendRecv(op) = instr else { return Ok(()) };
        let (core, sender) = (self.plan.lanes[lane].core, op.recv_from.into());
        let parcels = self.launch_flags.mail.0.get_mut(&(sender, self.block, op.pipe_id));
        let Some(Parcel { form: sent_form, bytes, sent }) = parcels.and_then(VecDeque::pop_front)
        else {
            return Ok(());
        };
        if sent_form != form(&op.dst) {
            let show = |(dtype, rows, len): Form| format!("{dtype}[{rows}, {len}]");
            let (theirs, ours) = (show(sent_form), show(form(&op.dst)));
            return Err(self.illegal(
                core,
                format!("core {sender} sent {theirs}, and `dst` is {ours}"),
                site,
            ));
        }
        // The engine's own step comes first, as it is the one that was dispatched.
        self.step(lane, Timed::Work(tiletime_models::Cost::default()));
        let queue = self.lane(core, op.engine.dma_queue().unwrap_or(Pipe::Dma), site)?;
        let mut known = LaunchClock::default();
        sent.clock().into_iter().for_each(|clock| known.join(sender, clock));
        self.learn_launch(queue, &Arc::new(known));
        self.step(queue, Timed::Acquire { signal: sent, delay: self.plan.chip.launch_latency() });
        let kind = if op.op == Alu::Bypass { AccessKind::Write } else { AccessKind::Update };
        if let (Some(true), Some(bytes)) =
            (self.admit(queue, instr, &footprint(kind, &op.dst), site)?, bytes)
        {
            define_results(&mut self.port(queue, site, true).0, &footprint(kind, &op.dst));
            values::receive(op, bytes, &mut self.memories);
        }
        self.raise(queue, op.semaphore, TRANSFER_INCREMENT);
        Ok(())
    }
}
