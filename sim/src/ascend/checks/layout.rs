//! `layout`: a tile that is read in another form than it was written in.

use tiletime_isa::instr::{Access, AccessKind, FRACTAL_ROWS, FractalOrder, Instr};
use tiletime_isa::{Code, Finding, SiteId, Space};

use crate::checks::tiles::{self, Form, Use};
use crate::checks::{Cause, Port};
use crate::world::Location;

/// Notes one access of an instruction. True if it reads a tile in the wrong form.
#[inline]
pub(super) fn note(
    port: &mut Port<'_, '_>,
    instr: &Instr,
    access: &Access,
    location: Location,
) -> bool {
    let loads = matches!(instr, Instr::Nd2Nz(_) | Instr::LoadTile(_) | Instr::Img2Col(_))
        || matches!(instr, Instr::BurstCopy(op) if op.src.space == Space::Gm);
    let has_panels = port.chip().cube.as_ref().is_some_and(|cube| cube.a_order == FractalOrder::Nz);
    let form = form(instr, access, has_panels);
    let used = Use { form, makes: loads || matches!(instr, Instr::Mmad(_)), loads };
    tiles::note(port, access, location, &used)
        .is_some_and(|written| compare(port, access, form, written))
}

/// The form in which `instr` reads or writes one of its operands. `has_panels` says that tiles go to
/// L0A and L0B as whole matrices, rather than by fractals in any order.
fn form(instr: &Instr, access: &Access, has_panels: bool) -> Form {
    let panels =
        |count: u64, pitch: u64| Form { pitch: (count > 1).then_some(pitch), integers: None };
    let grid = |(down, across): (u64, u64), row_step: u32, pitch: u32| {
        let is_matrix = has_panels && down > 1 && row_step == 1;
        panels(if is_matrix { across } else { 1 }, u64::from(pitch) * FRACTAL_ROWS)
    };
    match (instr, access.address.space) {
        (Instr::Nd2Nz(op), Space::L1) if op.row_step == 1 && op.matrices == 1 => {
            panels(op.dtype.bytes_for(op.cols.into()).div_ceil(32), op.pitch.into())
        }
        (Instr::LoadTile(op), Space::L1) => {
            grid((op.down.into(), op.across.into()), op.src_row_step, op.src_pitch)
        }
        (Instr::LoadTile(op), _) => grid(op.result_fractals(), op.dst_row_step, op.dst_pitch),
        (Instr::Mmad(op), space) => {
            let [high, deep, wide] = op.fractals();
            match space {
                Space::L0a if !(op.gemv && op.m == 1) => panels(deep, high * FRACTAL_ROWS),
                Space::L0b => panels(deep, wide * FRACTAL_ROWS),
                Space::L0c => Form {
                    integers: Some(op.a_type.is_integer()),
                    ..panels(wide, high * FRACTAL_ROWS)
                },
                _ => Form::default(),
            }
        }
        (Instr::Fixpipe(op), Space::L0c) => Form {
            integers: Some(op.src_type.is_integer()),
            ..panels(op.n.div_ceil(16).into(), op.src_pitch.into())
        },
        _ => Form::default(),
    }
}

/// Reports a read whose form is not that of the write.
fn compare(
    port: &mut Port<'_, '_>,
    access: &Access,
    read: Form,
    (written, writer): (Form, SiteId),
) -> bool {
    let (site, region) = (port.site, access.address.region);
    let mismatch = |(read, written): &(u64, u64)| read != written;
    let (code, [ours, theirs], help) = if read.integers != written.integers {
        let name = |form: Form| if form.integers == Some(true) { "i32 sums" } else { "f32 sums" };
        let code = if access.kind == AccessKind::Update { Code::Accumulator } else { Code::Layout };
        (
            code,
            [read, written].map(|form| name(form).to_owned()),
            "use one type for the whole result".to_owned(),
        )
    } else if let Some((read, written)) = read.pitch.zip(written.pitch).filter(mismatch) {
        let help = format!(
            "use one pitch for both: an mmad's is its row count, rounded up to {FRACTAL_ROWS}"
        );
        (Code::Layout, [read, written].map(|rows| format!("panels of {rows} rows")), help)
    } else {
        return false;
    };
    port.report(Cause::between(code, site, writer).in_region(region), |plan| {
        let name = plan.regions.name(region);
        Finding::error(code, format!("{name} is written as {theirs}, and read as {ours}"))
            .at(plan.program.site(site), format!("reads {ours}"))
            .at(plan.program.site(writer), format!("wrote {theirs}"))
            .help(help)
    });
    true
}
