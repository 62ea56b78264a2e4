//! The fuzz targets, on their seeds and on each input that once failed. None may panic.

#[path = "../../fuzz/src/targets/mod.rs"]
mod targets;

#[test]
fn kept_inputs_pass_their_targets() {
    let mut count = 0;
    for folder in std::fs::read_dir("fuzz/inputs").unwrap().map(Result::unwrap) {
        let target = match folder.file_name().to_str().unwrap() {
            "data" => targets::data,
            "engine" => targets::engine,
            "hivm" => targets::hivm,
            "llvm" => targets::llvm,
            "model" => targets::model,
            "neuron_trace" => targets::neuron_trace,
            "nki" => targets::nki,
            "tile" => targets::tile,
            "tir" => targets::tir,
            "ascend_trace" => targets::ascend_trace,
            other => panic!("there is no target `{other}`"),
        };
        for file in folder.path().read_dir().unwrap().map(Result::unwrap) {
            // The harness shows this if the target panics.
            println!("{}", file.path().display());
            target(&std::fs::read(file.path()).unwrap());
            count += 1;
        }
    }
    assert!(count > 0);
}
