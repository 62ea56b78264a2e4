//! Findings as a compiler would print them, with the user's source lines.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use tiletime_isa::{Assumption, Finding, Label, Named, Severity, Site, Unsupported};

use crate::format_count;

const MAX_SOURCE_BYTES: u64 = 64 << 20;
const MAX_ASSUMPTION_SITES: usize = 3;

/// Turns results into text for a person. It reads each source file that it quotes once.
#[derive(Debug, Default)]
pub struct Printer {
    colour: bool,
    /// The text of each file, which is empty where it cannot be read.
    sources: BTreeMap<String, String>,
}

impl Printer {
    /// A printer that uses ANSI colours, or none.
    pub fn new(colour: bool) -> Printer {
        Printer { colour, sources: BTreeMap::new() }
    }

    /// Supplies the text of a source that is not on disk, such as a notebook's cell.
    pub fn add_source(&mut self, file: &str, text: &str) {
        self.sources.insert(file.to_owned(), text.to_owned());
    }

    /// One finding, with its source lines, notes and help.
    pub fn finding(&mut self, finding: &Finding) -> String {
        let level = match finding.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Advice => Level::NOTE.with_name("advice"),
        };
        let title = level.primary_title(&finding.message).id(finding.code.name());
        let repeats = format!("this happened {} times", format_count(finding.count));
        let notes = finding.notes.iter().chain((finding.count > 1).then_some(&repeats));
        let notes = notes.map(|note| (Level::NOTE, note));
        let footers = notes.chain(finding.help.iter().map(|help| (Level::HELP, help)));
        self.render(Group::with_title(title), &finding.labels, footers.collect())
    }

    /// The refusal of something that is not modelled.
    pub fn unsupported(&mut self, unsupported: &Unsupported) -> String {
        let message = format!("{} is not modelled", unsupported.what);
        let title = Level::ERROR.with_name("unsupported").primary_title(message);
        let label = unsupported.site.clone().map(|site| Label { site, text: String::new() });
        self.render(Group::with_title(title), label.as_slice(), Vec::new())
    }

    /// `text` in an ANSI style, if this printer uses colour.
    pub(crate) fn paint(&self, style: &str, text: &str) -> String {
        if self.colour { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_owned() }
    }

    /// The text of a source, which is empty where it cannot be read.
    pub(crate) fn source(&mut self, file: &str) -> &str {
        self.sources.entry(file.to_owned()).or_insert_with(|| read_source(file))
    }

    fn render<'a>(
        &'a mut self,
        mut group: Group<'a>,
        labels: &'a [Label],
        footers: Vec<(Level<'a>, &String)>,
    ) -> String {
        let mut files: Vec<&str> = Vec::new();
        for Label { site, .. } in labels {
            self.source(&site.file);
            if !files.contains(&&*site.file) {
                files.push(&site.file);
            }
        }
        let mut unquoted = Vec::new();
        for file in files {
            let (source, shown) = (&self.sources[file], shorten(file));
            let mut annotations = Vec::new();
            for (at, label) in labels.iter().enumerate().filter(|(_, at)| &*at.site.file == file) {
                let kind = if at == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
                match line_span(source, label.site.line) {
                    Some(span) => annotations.push(kind.span(span).label(printable(&label.text))),
                    None => {
                        let (origin, line) =
                            (Origin::path(shown.clone()), label.site.line as usize);
                        let origin = if line > 0 { origin.line(line) } else { origin };
                        group = group.element(origin);
                        if !label.text.is_empty() {
                            unquoted.push(format!("{shown}:{}: {}", label.site.line, label.text));
                        }
                    }
                }
            }
            if !annotations.is_empty() {
                group = group.element(Snippet::source(source).path(shown).annotations(annotations));
            }
        }
        let footers = unquoted.iter().map(|text| (Level::NOTE, text)).chain(footers);
        let group = group.elements(footers.map(|(level, text)| level.message(printable(text))));
        let renderer = if self.colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group]) + "\n"
    }
}

/// An assumption on one line, with the first few lines that rely on it.
pub(crate) fn describe_assumption(Assumption { message, sites }: &Assumption) -> String {
    let short = |site: &Site| Site { file: shorten(&site.file).into(), ..*site }.to_string();
    let shown: Vec<_> = sites.iter().take(MAX_ASSUMPTION_SITES).map(short).collect();
    printable(&match sites.len() - shown.len() {
        _ if shown.is_empty() => message.clone(),
        0 => format!("{message} ({})", shown.join(", ")),
        more => format!("{message} ({} and {more} more)", shown.join(", ")),
    })
}

/// `text` without the control characters that would let it drive a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

fn read_source(file: &str) -> String {
    let fits = std::fs::metadata(file).is_ok_and(|of| of.is_file() && of.len() <= MAX_SOURCE_BYTES);
    let bytes = if fits { std::fs::read(file).unwrap_or_default() } else { Vec::new() };
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}

/// A path from the working folder, where the file lies below it.
pub(crate) fn shorten(file: &str) -> String {
    let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
    let short = here.and_then(|here| Path::new(file).strip_prefix(here).ok()?.to_str());
    printable(short.unwrap_or(file))
}

/// The bytes of a line, without its indentation.
fn line_span(source: &str, line: u32) -> Option<Range<usize>> {
    let text = source.lines().nth(line.checked_sub(1)? as usize)?.trim();
    let start = text.as_ptr().addr() - source.as_ptr().addr();
    Some(start..start + text.len())
}
