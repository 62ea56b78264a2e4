//! Each operation, written as `.tile` text and run by the whole engine, against plain loops.

mod arithmetic;
mod checks;
mod conversions;
mod lanes;
mod lineage;
mod memory;
mod repeats;
mod time;

use std::sync::LazyLock;

use tiletime_isa::simd::{ArgClass, SimdOp};
use tiletime_isa::{Class, Outcome, Program, Status};
use tiletime_models::Chip;

use crate::lanes::register::Lane;
use crate::{Inputs, Options, Storage, TensorView, simulate};

static CHIP: LazyLock<Chip> = LazyLock::new(|| Chip::load("ascend950pr").unwrap());

/// A kernel whose one tensor, `io`, holds `bytes`.
fn inputs(source: &str, bytes: Vec<u8>) -> (Program, Inputs) {
    let source = format!("tile 1; tensor io: u8[{}]\n{source}", bytes.len());
    let program =
        tiletime_isa::text::parse(&source, "test.tile").unwrap_or_else(|e| panic!("{e}\n{source}"));
    tiletime_isa::verify(&program).unwrap();
    let view = TensorView { storage: 0, offset: 0, bytes: bytes.len() as u64 };
    let inputs = Inputs {
        storages: vec![Storage::new(bytes)],
        tensors: vec![Some(view)],
        ..Inputs::default()
    };
    (program, inputs)
}

fn launch(source: &str, bytes: Vec<u8>, options: &Options) -> (Outcome, Vec<u8>) {
    let (program, mut inputs) = inputs(source, bytes);
    let outcome = simulate(&program, &CHIP, &mut inputs, options).unwrap();
    (outcome, inputs.storages[0].bytes.as_bytes().to_vec())
}

/// A kernel that runs one function on a copy of `io` in the buffer `m`.
fn kernel(body: &str) -> String {
    format!(
        "buffer m: u8[sizeof(io)] in UB
        vector {{
            copy m, io, sizeof(io); set_flag MTE2, V, 0; wait_flag MTE2, V, 0
            simd {{ {body} }}
            set_flag V, MTE3, 0; wait_flag V, MTE3, 0; copy io, m, sizeof(io)
        }}"
    )
}

/// What `m` holds after a function that must have no fault.
fn run(body: &str, memory: &[u8]) -> Vec<u8> {
    let (outcome, memory) = launch(&kernel(body), memory.to_vec(), &Options::default());
    assert_eq!(outcome.status, Status::Ok, "{body}: {:?}", outcome.findings);
    memory
}

/// The same well-mixed bytes on every run.
fn noise(len: usize, seed: u64) -> Vec<u8> {
    let mut state = seed;
    let next = |_| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 56) as u8
    };
    (0..len).map(next).collect()
}

fn values<T: Lane>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks_exact(size_of::<T>()).map(T::read).collect()
}

/// A register's bytes, from its lanes.
fn register<T: Lane>(lane: impl Fn(usize) -> T) -> Vec<u8> {
    let mut bytes = vec![0; 256];
    bytes
        .chunks_exact_mut(size_of::<T>())
        .enumerate()
        .for_each(|(at, bytes)| lane(at).write(bytes));
    bytes
}

fn bits(bytes: &[u8]) -> Vec<bool> {
    (0..8 * bytes.len()).map(|at| bytes[at / 8] >> (at % 8) & 1 == 1).collect()
}

/// The operands of a test: the vectors `a`, `b` and `c`, and the masks `j`, `k` and `l`.
#[derive(Clone)]
struct Given {
    a: Vec<u8>,
    b: Vec<u8>,
    c: Vec<u8>,
    j: Vec<bool>,
    k: Vec<bool>,
    l: Vec<bool>,
}

/// Its results: the vectors `r` (which starts as `c`) and `s`, and the masks `p` and `q`.
struct Got {
    r: Vec<u8>,
    s: Vec<u8>,
    p: Vec<bool>,
    q: Vec<bool>,
}

impl Given {
    fn noise() -> Given {
        let [a, b, c] = [1, 2, 3].map(|seed| noise(256, seed));
        let [j, k, l] = [4, 5, 6].map(|seed| bits(&noise(32, seed)));
        Given { a, b, c, j, k, l }
    }

    fn apply(&self, statement: &str) -> Got {
        let byte =
            |bits: &[bool]| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
        let mut memory = [&self.a[..], &self.b, &self.c].concat();
        memory.extend([&self.j[..], &self.k, &self.l].concat().chunks(8).map(byte));
        memory.resize(1024, 0);
        let body = format!(
            "let a = vld.u8 m[0]; let b = vld.u8 m[256]; let c = vld.u8 m[512]; let r = vmov.u8 c
            let j = pld.u8 m[768]; let k = pld.u8 m[800]; let l = pld.u8 m[832]
            let s = vdup.u8 0; let p = pset.none.u8; let q = pset.none.u8
            {statement}
            vst.u8 m[0], r; vst.u8 m[256], s; pst.u8 m[512], p; pst.u8 m[544], q"
        );
        let m = run(&body, &memory);
        Got {
            r: m[..256].to_vec(),
            s: m[256..512].to_vec(),
            p: bits(&m[512..544]),
            q: bits(&m[544..576]),
        }
    }

    /// Checks `r = {operation}` with no mask, zeroing under `k`, and merging under `k`.
    #[track_caller]
    fn check_lanewise(&self, operation: &str, width: usize, expected: &[u8]) {
        assert_eq!(self.apply(&format!("r = {operation}")).r, expected, "{operation}");
        let got =
            self.apply(&format!("s = {operation}, mask=k; r = {operation}, mask=k, merge=true"));
        let masked = |old: &[u8]| {
            register(|at| if self.k[at / width * width] { expected[at] } else { old[at] })
        };
        assert_eq!(got.s, masked(&[0; 256]), "{operation}, zeroing");
        assert_eq!(got.r, masked(&self.c), "{operation}, merging");
    }
}

#[test]
fn every_verified_operation_runs_and_takes_as_long_without_values() {
    let mut body = "let v = vld.u8 m[0]; let k = pld.u8 m[0]; let zero = vdup.u8 0\n".to_owned();
    let is_plain = |op: &SimdOp| !matches!(op, SimdOp::Convert(it) if it.rounding != tiletime_isa::Rounding::Floor);
    for op in SimdOp::all().into_iter().filter(is_plain) {
        let signature = op.signature();
        let results =
            signature.results.iter().map(|&class| if class == Class::Mask { "p" } else { "r" });
        let results = results
            .zip(["", "2"])
            .map(|(name, n)| format!("{name}{n}"))
            .collect::<Vec<_>>()
            .join(", ");
        let addresses = matches!(op, SimdOp::Load(_) | SimdOp::Store(_));
        for dtype in signature.lane_types() {
            let args = signature.args.iter().map(|class| match class {
                ArgClass::Vector | ArgClass::VectorOrLane => {
                    if addresses {
                        "zero"
                    } else {
                        "v"
                    }
                }
                ArgClass::Mask => "k",
                ArgClass::Pointer => "m[256]",
                ArgClass::Lane | ArgClass::Count => "2",
            });
            let args =
                args.chain(signature.masked.then_some("mask=k")).collect::<Vec<_>>().join(", ");
            let assignment =
                if results.is_empty() { String::new() } else { format!("let {results} = ") };
            body += &format!("{assignment}{op}.{dtype} {args}\n");
        }
    }
    let without_values = Options { values: false, ..Options::default() };
    let [mut full, timed] = [Options::default(), without_values]
        .map(|it| launch(&kernel(&body), noise(1024, 7), &it).0);
    assert_eq!(full.status, Status::Ok, "{:?}", full.findings);
    // The stores all go to one place, and only a run with values compares them.
    full.findings.retain(|finding| finding.code != tiletime_isa::Code::Race);
    assert_eq!(full, timed);
}
