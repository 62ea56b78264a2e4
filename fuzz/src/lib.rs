//! What the fuzz targets share. `docs/internals/fuzzing.md` is the manual.

pub mod mutate;
pub mod panics;
pub mod targets;

/// Makes a fuzz target of the function in [`targets`] with this name.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        libfuzzer_sys::fuzz_target!(|data: &[u8]| {
            $crate::panics::keep(data, $crate::targets::$name)
        });
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, room: usize, seed: u32| {
            $crate::mutate::words(data, size, room, seed)
                .unwrap_or_else(|| libfuzzer_sys::fuzzer_mutate(data, size, room))
        });
    };
}
