//! One offline HTML page. Users' text reaches it only inside JSON, and its scripts only set text nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use base64::Engine;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use serde_json::{Value, json};
use tiletime_isa::Named;
use tiletime_isa::event::Role;

use crate::{Printer, Run, Step, Timeline, totals};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");
const SCRIPTS: [&str; 7] = [
    include_str!("data.js"),
    include_str!("timeline.js"),
    include_str!("memory.js"),
    include_str!("panels.js"),
    include_str!("recorded.js"),
    include_str!("program.js"),
    include_str!("main.js"),
];
/// The lines that are quoted on each side of one that the run names.
const CONTEXT: usize = 4;

impl Printer {
    /// Writes the launches as one page. One without a timeline shows everything else.
    pub fn report(
        &mut self,
        to: &mut dyn Write,
        launches: &[(&Run, Option<&Timeline>)],
    ) -> io::Result<()> {
        self.program_report(to, launches, &Step::of_launches(launches.iter().map(|(run, _)| *run)))
    }

    /// The same for a program, whose `steps` name their launches by position in `launches`. With
    /// several steps, the page opens on all of them.
    pub fn program_report(
        &mut self,
        to: &mut dyn Write,
        launches: &[(&Run, Option<&Timeline>)],
        steps: &[Step<'_>],
    ) -> io::Result<()> {
        let launch = |&(run, timeline): &(&Run, Option<&Timeline>)| {
            let timeline = timeline.filter(|timeline| !timeline.events.is_empty());
            let sources = self.excerpts(run, timeline);
            let timeline = timeline.map(encode).transpose()?;
            Ok(
                json!({"run": run, "times": whose_times(run), "sources": sources, "timeline": timeline}),
            )
        };
        let launches = launches.iter().map(launch).collect::<io::Result<Vec<_>>>()?;
        let data = json!({"launches": launches, "steps": steps, "totals": totals(steps)});
        // With no `<`, nothing in the data can end its element.
        let data = data.to_string().replace('<', "\\u003c");
        writeln!(
            to,
            "{PAGE}<style>\n{STYLE}</style>\n<script type=\"application/json\" id=\"data\">{data}</script>\n\
             <script type=\"module\">\n{}</script>",
            SCRIPTS.concat()
        )
    }

    /// For each file that is at hand, the lines around those that the run names, by number.
    fn excerpts(
        &mut self,
        run: &Run,
        timeline: Option<&Timeline>,
    ) -> BTreeMap<String, BTreeMap<usize, String>> {
        let timed = run.analysis.iter().flat_map(|analysis| &analysis.lines).map(|line| &line.site);
        let found =
            run.findings.iter().flat_map(|finding| &finding.labels).map(|label| &label.site);
        let assumed = run.assumptions.iter().flat_map(|assumption| &assumption.sites);
        let refused = run.unsupported.iter().filter_map(|refusal| refusal.site.as_ref());
        let allocated = timeline.into_iter().flat_map(|Timeline { stage, .. }| {
            stage.buffers.iter().filter_map(|buffer| stage.sites.get(buffer.site.0 as usize))
        });
        let mut named: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
        for site in timed.chain(found).chain(assumed).chain(refused).chain(allocated) {
            named.entry(&site.file).or_default().insert(site.line as usize);
        }
        let excerpt = |(file, lines): (&str, BTreeSet<usize>)| {
            let is_near = |line: usize| {
                lines.range(line.saturating_sub(CONTEXT)..=line + CONTEXT).next().is_some()
            };
            let near = (1..).zip(self.source(file).lines()).filter(|&(line, _)| is_near(line));
            let quoted: BTreeMap<_, _> = near.map(|(line, text)| (line, text.to_owned())).collect();
            (!quoted.is_empty()).then(|| (file.to_owned(), quoted))
        };
        named.into_iter().filter_map(excerpt).collect()
    }
}

/// Whether a run's times are the vendor's own, ours for a launch that was recorded, or just ours.
fn whose_times(run: &Run) -> &'static str {
    match (run.is_from_vendor(), &run.comparison, run.recorded_cycles) {
        (true, None, _) => "recorded",
        (_, _, Some(_)) => "predicted",
        _ => "simulated",
    }
}

/// Rows of numbers as LEB128, deflated, in base64. `data.js` names the columns.
fn table<const N: usize>(rows: impl Iterator<Item = [u64; N]>) -> io::Result<Value> {
    let (mut bytes, mut count) = (Vec::new(), 0_u64);
    for row in rows {
        count += 1;
        for mut number in row {
            while number >= 0x80 {
                bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            bytes.push(number as u8);
        }
    }
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflated.write_all(&bytes)?;
    Ok(json!({"rows": count, "data": base64::prelude::BASE64_STANDARD.encode(deflated.finish()?)}))
}

fn encode(timeline: &Timeline) -> io::Result<Value> {
    let stage = &timeline.stage;
    let mut last_starts = vec![0; stage.tracks.len()];
    let events =
        (0_u64..).zip(&timeline.events).zip(timeline.spans()).map(|((id, event), (from, to))| {
            let (role, set) = match event.role {
                Role::Work => (0, None),
                Role::Set => (1, None),
                Role::Wait { set } => (2, set),
                Role::Barrier | Role::Stall | Role::Start => (2, None),
            };
            let last = std::mem::replace(&mut last_starts[event.track as usize], from.0);
            [
                event.track.into(),
                event.block.into(),
                event.site.0.wrapping_add(1).into(),
                event.name.into(),
                role,
                from.0.abs_diff(last) << 1 | u64::from(from.0 < last),
                (to - from).0,
                event.amounts.bytes.into(),
                set.map_or(0, |(set, _)| id.saturating_sub(set)),
            ]
        });
    let path = timeline.critical_path().into_iter().map(|it| [it.event, (it.to - it.from).0]);
    let mut last_event = 0;
    let touches = timeline.touches.iter().map(|it| {
        let step = it.event.saturating_sub(std::mem::replace(&mut last_event, it.event));
        [
            step,
            it.owner.into(),
            it.space.index() as u64,
            it.start.into(),
            it.bytes.into(),
            it.writes.into(),
        ]
    });
    let lives = timeline.lives().into_iter().map(|it| {
        [
            it.owner.into(),
            it.space.index() as u64,
            it.start.into(),
            (it.end - it.start).into(),
            it.from.0,
            (it.to - it.from).0,
        ]
    });
    let tracks =
        stage.tracks.iter().map(|it| json!({"core": it.core, "pipe": it.pipe, "kind": it.kind}));
    let buffers = stage.buffers.iter().map(|it| {
        let site = stage.sites.get(it.site.0 as usize);
        json!({"name": it.name, "space": it.space, "start": it.start, "bytes": it.bytes, "site": site})
    });
    Ok(json!({
        "tracks": tracks.collect::<Vec<_>>(),
        "names": stage.names,
        "sites": stage.sites,
        "expressions": stage.expressions,
        "buffers": buffers.collect::<Vec<_>>(),
        "spaces": tiletime_isa::Space::NAMES,
        "leftOut": timeline.left_out,
        "ticksPerCycle": tiletime_isa::Ticks::CYCLE.0,
        "events": table(events)?,
        "path": table(path)?,
        "touches": table(touches)?,
        "lives": table(lives)?,
    }))
}
