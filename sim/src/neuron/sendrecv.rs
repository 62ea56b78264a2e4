//! `sendrecv`: tiles on their way between cores. Receiving one is an acquire of its sender's queue.

use std::collections::{BTreeMap, VecDeque};

use tiletime_isa::instr::neuron::{Alu, SendRecv, TRANSFER_INCREMENT};
use tiletime_isa::instr::{AccessKind, Footprint, Instr, View};
use tiletime_isa::{DType, Pipe, SiteId};
use tiletime_models::neuron::TransferDemand;

use super::transfer::trigger;
use super::values::{self, Tile};
use super::{Block, checks, lineage, taint};
use crate::checks::{Halt, no_registers};
use crate::execute::RemoteSignals;
use crate::timing::Timed;

/// The tiles sent and not yet received, by sender, receiver and `pipe_id`.
#[derive(Default)]
pub(super) struct Mailboxes(BTreeMap<(u32, u32, u8), VecDeque<Message>>);

struct Message {
    form: Form,
    /// Absent if the values are not needed.
    bytes: Option<Vec<u8>>,
    taints: taint::Sent,
    sent: RemoteSignals,
    /// The tracer's number for the sending.
    number: u32,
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

pub(super) fn send(
    block: &mut Block<'_>,
    pipe: usize,
    instr: &Instr,
    op: &SendRecv,
    demand: TransferDemand,
    site: SiteId,
) -> Result<(), Halt> {
    let (rank, cores) = (op.send_to.max(op.recv_from), block.state.plan.blocks);
    if u32::from(rank) >= cores {
        let message = format!("`sendrecv` names core {rank}, and the launch has {cores}");
        return Err(block.state.illegal(block.state.plan.pipes[pipe].core, message, site));
    }
    let queue = trigger(block, pipe, demand, None, site)?;
    let port = &mut block.state.port(queue, site, true);
    let has_values =
        checks::admit(port, instr, &footprint(AccessKind::Read, &op.src))? && port.values;
    let bytes = has_values.then(|| Tile::new(op.src).all_bytes(port.memories));
    let taints = if has_values { taint::Sent::new(port, op) } else { Default::default() };
    let number = port.next_traced();
    port.begin_traced(site, &mut no_registers, lineage::send_rule(op.src, number));
    let signal = block.state.pipes.release(queue, true);
    let sent = [(block.state.pipes.block, signal)].into_iter().collect();
    let message = Message { form: form(&op.src), bytes, taints, sent, number };
    let address = (block.state.pipes.block, op.send_to.into(), op.pipe_id);
    block.shared.mail.0.entry(address).or_default().push_back(message);
    Ok(())
}

pub(super) fn has_mail(block: &Block<'_>, instr: &Instr) -> bool {
    let Instr::SendRecv(op) = instr else { return true };
    let messages =
        block.shared.mail.0.get(&(op.recv_from.into(), block.state.pipes.block, op.pipe_id));
    messages.is_some_and(|messages| !messages.is_empty())
}

pub(super) fn receive(
    block: &mut Block<'_>,
    pipe: usize,
    instr: &Instr,
    site: SiteId,
) -> Result<(), Halt> {
    let Instr::SendRecv(op) = instr else { return Ok(()) };
    let (core, sender) = (block.state.plan.pipes[pipe].core, op.recv_from.into());
    let messages = block.shared.mail.0.get_mut(&(sender, block.state.pipes.block, op.pipe_id));
    let Some(Message { form: sent_form, bytes, taints, sent, number }) =
        messages.and_then(VecDeque::pop_front)
    else {
        return Ok(());
    };
    if sent_form != form(&op.dst) {
        let show = |(dtype, rows, len): Form| format!("{dtype}[{rows}, {len}]");
        let (theirs, ours) = (show(sent_form), show(form(&op.dst)));
        return Err(block.state.illegal(
            core,
            format!("core {sender} sent {theirs}, and `dst` is {ours}"),
            site,
        ));
    }
    // The engine's own step comes first, as it is the one that was dispatched.
    block.state.pipes.step(pipe, Timed::Work(tiletime_models::Cost::default()));
    let queue = block.state.pipe(core, op.engine.dma_queue().unwrap_or(Pipe::Dma), site)?;
    block.state.pipes.acquire_remote(queue, &sent, block.state.plan.chip.launch_latency());
    let kind = if op.op == Alu::Bypass { AccessKind::Write } else { AccessKind::Update };
    let (port, written) = (&mut block.state.port(queue, site, true), footprint(kind, &op.dst));
    if op.op != Alu::Bypass {
        port.assume("`sendrecv` with an operator combines what it receives into `dst`", site);
    }
    if checks::admit(port, instr, &written)?
        && let Some(bytes) = bytes.filter(|_| port.values)
    {
        taints.arrive(port, op);
        port.begin_traced(site, &mut no_registers, lineage::receive_rule((**op).clone(), number));
        values::receive(op, bytes, port.memories);
        port.end_traced(&mut no_registers);
    }
    block.parts.semaphores.1.raise(&mut block.state.pipes, queue, op.semaphore, TRANSFER_INCREMENT);
    Ok(())
}
