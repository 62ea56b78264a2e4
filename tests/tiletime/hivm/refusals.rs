//! What the command says of modules that it cannot run.

use proptest::prelude::*;
use tiletime::Kernel;

use super::chip_for;
use super::fixtures::WINDOW;
use crate::command::Folder;

fn run(text: &str, options: &str) -> (i32, String) {
    let folder = Folder::with("");
    folder.write("k.mlir", text);
    let done = folder.tiletime(&format!("run k.mlir{options}"));
    (done.status, done.out + &done.err)
}

fn line_of(text: &str, part: &str) -> usize {
    text.lines().position(|line| line.contains(part)).unwrap() + 1
}

#[test]
fn an_op_that_is_not_modelled_exits_3_with_its_name_and_lines() {
    let (status, said) = run(&WINDOW[0].replace("hivm.hir.store", "hivm.hir.nz2nd"), "");
    let line = line_of(WINDOW[0], "hivm.hir.store");
    assert_eq!(status, 3, "{said}");
    assert!(
        said.contains(&format!("`hivm.hir.nz2nd` (k.mlir:{line})"))
            && said.contains("kernels.py:11"),
        "{said}"
    );
}

#[test]
fn cut_or_garbled_text_exits_2_with_its_line() {
    let (text, line) = (WINDOW[0], line_of(WINDOW[0], "hivm.hir.load"));
    let cut = &text[..text.find("hivm.hir.load").unwrap() + 20];
    for broken in [cut, &text.replace("\"hivm.hir.load\"(", "\"hivm.hir.load\"?(")] {
        let (status, said) = run(broken, "");
        assert!(status == 2 && said.contains(&format!("k.mlir:{line}: ")), "{said}");
    }
}

#[test]
fn a_module_picks_its_chip_and_refuses_the_other_generation() {
    let (status, said) = run(WINDOW[1], " --chip ascend910b1");
    assert!(status == 2 && said.contains("compiled for Ascend950PR_9589"), "{said}");
    for text in WINDOW {
        let (status, said) = run(text, " --grid 2,2");
        assert!(status == 2 && said.contains("`arg2` needs a value"), "{said}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// A changed number leaves the text well formed, and so reaches the lowering.
    #[test]
    fn no_changed_number_panics(
        text in prop::sample::select(&[WINDOW[1], super::fixtures::DOT[0], super::fixtures::WIDE][..]),
        place: prop::sample::Index,
        number in prop::sample::select(&["0", "1", "7", "-1", "9223372036854775807"][..]),
    ) {
        static CHIPS: std::sync::LazyLock<[tiletime::Chip; 2]> = std::sync::LazyLock::new(|| WINDOW.map(chip_for));
        let starts = text.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| at);
        let starts: Vec<_> = starts.filter(|&at| text[..at].ends_with([' ', '<', '[', '%'])).collect();
        let (before, after) = text.split_at(*place.get(&starts));
        let changed = [before, number, after.trim_start_matches(|c: char| c.is_ascii_digit())].concat();
        let chip = &CHIPS[usize::from(text.contains("dav-c310"))];
        if let Err(error) = Kernel::from_hivm(&changed, "k.mlir", chip, None) {
            prop_assert!(!error.to_string().is_empty());
        }
    }
}
