//! Loads and stores. The memory holds a mask at 0, indices at 256, and data from 512 on.

use super::{bits, noise, register, run};

const DATA: usize = 512;
const OUT: usize = 2048;

/// Distinct indices, for lanes of `width` bytes.
fn index(at: usize) -> usize {
    at * 37 % 251
}

fn memory(width: usize) -> Vec<u8> {
    let mut memory = noise(4096, 11);
    let indices =
        if width == 4 { register(|at| index(at) as u32) } else { register(|at| index(at) as u16) };
    memory[256..DATA].copy_from_slice(&indices);
    memory
}

const PRELUDE: &str =
    "let k = pld.u8 m[0]; let i = vld.u8 m[256]; let a = vld.u8 m[512]; let b = vld.u8 m[768]";

#[test]
fn loads_spread_memory_as_named() {
    for (name, w) in [("u8", 1), ("f16", 2), ("u32", 4)] {
        let memory = memory(w);
        let k = bits(&memory[..32]);
        // `source` gives the byte of the data, if any, for a lane's number and a byte of that lane.
        let check = |statement: &str, source: &dyn Fn(usize, usize) -> Option<usize>| {
            let got = run(
                &format!("{PRELUDE}; {}; vst.u8 m[{OUT}], r", statement.replace('T', name)),
                &memory,
            );
            let expected =
                register(|at| source(at / w, at % w).map_or(0, |byte| memory[DATA + byte]));
            assert_eq!(got[OUT..][..256], expected, "{statement} of {name}");
        };
        check("let r = vld.T m[544]", &|lane, byte| Some(32 + lane * w + byte));
        check("let r = vld.unaligned.T m[516]", &|lane, byte| Some(4 + lane * w + byte));
        check("let r = vld.brc.T m[516]", &|_, byte| Some(4 + byte));
        check("let r = vld.blk.T m[512]", &|lane, byte| Some(lane * w % 32 + byte));
        check("let r = vld.e2b.T m[512]", &|lane, byte| Some(lane * w / 32 * w + byte));
        check("let r = vld.us.T m[512]", &|lane, byte| Some(lane / 2 * w + byte));
        check("let r = vld.ds.T m[512]", &|lane, byte| Some(2 * lane * w + byte));
        check("let r = vld.unpk.T m[512]", &|lane, byte| {
            (lane % 2 == 0).then_some(lane / 2 * w + byte)
        });
        check("let r, s = vld.dintlv.T m[512]", &|lane, byte| Some(2 * lane * w + byte));
        check("let s, r = vld.dintlv.T m[512]", &|lane, byte| Some((2 * lane + 1) * w + byte));
        check("let r = vld.strided.T m[512], 3, mask=k", &|lane, byte| {
            k[lane * w].then_some(lane * w / 32 * 96 + lane * w % 32 + byte)
        });
        check(
            "let n = vci.down.u32 0; n = vand.u32 n, 7; n = vmul.u32 n, 64; let r = vld.gather_blocks.T m[512], n",
            &|lane, byte| Some((7 - lane * w / 32) * 64 + lane * w % 32 + byte),
        );
        if w == 1 {
            check("let r = vld.unpk4.T m[512]", &|lane, _| (lane % 4 == 0).then_some(lane / 4));
            check("let r = vld.gather.T m[512], i, mask=k", &|lane, _| {
                (lane % 2 == 0 && k[lane]).then_some(index(lane / 2))
            });
        } else {
            check("let r = vld.gather.T m[512], i, mask=k", &|lane, byte| {
                k[lane * w].then_some(index(lane) * w + byte)
            });
        }
    }
}

#[test]
fn stores_write_their_bytes_and_no_others() {
    for (name, w) in [("u8", 1), ("f16", 2), ("u32", 4)] {
        let memory = memory(w);
        let (k, n) = (bits(&memory[..32]), 256 / w);
        // `place` gives where a lane goes, if anywhere; `kept` bytes of it are stored.
        let check = |statement: &str,
                     lanes: usize,
                     kept: usize,
                     place: &dyn Fn(usize) -> Option<usize>| {
            let mut expected = memory.clone();
            for (lane, at) in (0..lanes).filter_map(|lane| Some((lane, place(lane)?))) {
                expected[OUT + at..][..kept].copy_from_slice(&memory[DATA + lane * w..][..kept]);
            }
            assert!(
                run(&format!("{PRELUDE}; {}", statement.replace('T', name)), &memory) == expected,
                "{statement} of {name}"
            );
        };
        let masked = |lane: usize, at: usize| k[lane * w].then_some(at);
        check("vst.T m[2048], a", n, w, &|lane| Some(lane * w));
        check("vst.T m[2048], a, mask=k", n, w, &|lane| masked(lane, lane * w));
        check("vst.unaligned.T m[2052], a, mask=k", n, w, &|lane| masked(lane, 4 + lane * w));
        check("vst.first.T m[2052], a", 1, w, &|_| Some(4));
        check("vst.intlv.T m[2048], a, b", 2 * n, w, &|lane| Some((lane % n * 2 + lane / n) * w));
        let strided = |lane: usize| lane * w / 32 * 160 + lane * w % 32;
        check("vst.strided.T m[2048], a, 5", n, w, &|lane| Some(strided(lane)));
        check("vst.strided.T m[2048], a, 5, mask=k", n, w, &|lane| masked(lane, strided(lane)));
        if w == 1 {
            check("vst.scatter.T m[2048], a, i, mask=k", n, w, &|lane| {
                masked(lane, index(lane / 2)).filter(|_| lane % 2 == 0)
            });
            continue;
        }
        check("vst.scatter.T m[2048], a, i, mask=k", n, w, &|lane| masked(lane, index(lane) * w));
        check("vst.pk.T m[2048], a", n, w / 2, &|lane| Some(lane * w / 2));
        check("vst.pk.T m[2048], a, mask=k", n, w / 2, &|lane| masked(lane, lane * w / 2));
        if w == 4 {
            check("vst.pk4.T m[2048], a, mask=k", n, 1, &|lane| masked(lane, lane));
        }
    }
}

#[test]
fn masks_load_and_store_by_bits() {
    let memory = memory(4);
    let body = "let up = pld.us.u8 m[528]; let down = pld.ds.u8 m[512]; let k = pld.u8 m[512]
        pst.u8 m[2048], up; pst.u8 m[2080], down; pst.pk.u8 m[2112], k";
    let (got, data) = (bits(&run(body, &memory)[OUT..]), bits(&memory[DATA..]));
    for at in 0..256 {
        assert_eq!((got[at], got[256 + at]), (data[128 + at / 2], data[2 * at]));
        assert_eq!(
            got[512 + at],
            if at < 128 { data[2 * at] } else { data[8 * (2112 - DATA) + at] }
        );
    }
}

#[test]
fn scalars_and_register_arrays_work_inside_a_function() {
    let body = "var rows: vector[4]
        for i in 0..4 { rows[i] = vdup.u8 load(m[i]) }
        for i in 0..4 { vst.u8 m[256 * i], rows[3 - i] }
        store m[5], u8(77)";
    let memory = noise(1024, 3);
    let expected: Vec<u8> =
        (0..1024).map(|at| if at == 5 { 77 } else { memory[3 - at / 256] }).collect();
    assert_eq!(run(body, &memory), expected);
}
