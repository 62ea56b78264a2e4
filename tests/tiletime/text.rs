//! The text form holds what a real compiler emits.

use tiletime::{Kernel, isa};

#[test]
fn compiled_kernels_read_back_from_their_text() {
    let mut count = 0;
    for entry in std::fs::read_dir("examples/compiled").unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "json") {
            let text = isa::text::print(Kernel::open(&path).unwrap().program());
            let again = Kernel::from_tile(&text, "printed.tile").unwrap();
            assert_eq!(isa::text::print(again.program()), text, "{}", path.display());
            count += 1;
        }
    }
    assert!(count > 0);
}
