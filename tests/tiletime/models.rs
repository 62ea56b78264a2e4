//! Whatever model the loader accepts, the engine can run.

use tiletime::{Chip, Kernel, Options};
use tiletime_models::Model;

#[test]
fn no_extreme_constant_makes_the_engine_panic_or_hang() {
    let [mixed, simt] = [
        include_str!("../../frontends/tests/frontends/tir/matmul_silu.json"),
        include_str!("../../frontends/tests/frontends/tir/softmax_simt.json"),
    ]
    .map(|json| Kernel::from_tilelang(json).unwrap());
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("extreme.toml");
    let mut options = Options::default();
    options.values = false;
    let mut accepted = 0;
    for constant in Model::load("ascend950pr").unwrap().constants {
        let (path, value) = (&constant.path, &constant.value);
        let extremes =
            if value.is_integer() || value.is_float() { [0, 1, 1_000_000_000] } else { continue };
        for extreme in extremes {
            let text = format!("format = 1\nextends = \"ascend950pr\"\n{path} = {extreme}\n");
            std::fs::write(&file, text).unwrap();
            let Ok(chip) = Chip::load(file.to_str().unwrap()) else { continue };
            // The harness shows this if the launch panics.
            println!("{path} = {extreme}");
            let mut launch = if path.starts_with("simt.") { &simt } else { &mixed }.launch();
            launch.randomize_missing().unwrap();
            if let Ok(run) = launch.run(&chip, &options) {
                assert!(run.cycles.is_some() || run.status != tiletime::Status::Ok);
                accepted += 1;
            }
        }
    }
    assert!(accepted > 200, "only {accepted} models ran");
}
