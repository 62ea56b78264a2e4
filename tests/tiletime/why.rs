//! `--why` and `--numerics` on `.tile` programs.

use serde_json::{Value, json};

use crate::command::{Folder, RELAY};

/// The results of the one launch of `kernel`.
fn results(kernel: &str, options: &str) -> Value {
    let folder = Folder::with(kernel);
    let done = folder.tiletime(&format!("run k.tile --json out.json {options}"));
    assert!(done.status <= 1, "{}{}", done.out, done.err);
    serde_json::from_slice::<Value>(&folder.read("out.json")).unwrap()["runs"][0].take()
}

/// The indices of the elements of `tensor` that steps of `kind` name.
fn named(run: &Value, kind: &str, tensor: &str) -> Vec<i64> {
    let steps = run["why"].as_array().unwrap().iter();
    let mut indices: Vec<i64> = steps
        .filter(|step| step["tensor"] == tensor && step["kind"] == kind)
        .flat_map(|step| {
            let [first, stride, count] =
                ["index", "stride", "count"].map(|it| step[it].as_i64().unwrap_or(0));
            (0..count).map(move |at| first + at * stride)
        })
        .collect();
    indices.sort();
    indices.dedup();
    indices
}

/// A kernel that copies `x` to the buffer `a`, does `work`, and copies the buffer `b` to `y`.
fn on_buffers(dtype: &str, work: &str) -> String {
    format!(
        "tile 1; tensor x: {dtype}[256]; tensor y: {dtype}[256]
        buffer a: {dtype}[256] in UB; buffer b: {dtype}[256] in UB; buffer flags: u32[256] in UB
        vector {{
            copy a, x, sizeof(x); copy b, y, sizeof(y); barrier_all
            {work}
            barrier_all; copy y, b, sizeof(y)
        }}"
    )
}

#[test]
fn a_copy_names_its_block_its_lines_and_its_one_source() {
    let run = results(RELAY, "--why y[70]");
    let [store, load] = &run["why"].as_array().unwrap()[..] else { panic!("{}", run["why"]) };
    assert_eq!(
        [&store["line"], &store["block"], &store["file"]],
        [&json!(12), &json!(1), &json!("k.tile")]
    );
    assert_eq!(
        [&load["line"], &load["tensor"], &load["index"]],
        [&json!(9), &json!("x"), &json!(70)]
    );
    assert_eq!(store["value"], load["value"]);
    assert_eq!(
        tiletime::from_json(&json!({"format": 1, "runs": [run]}).to_string()).unwrap()[0]
            .why
            .as_ref()
            .unwrap()
            .steps
            .len(),
        2
    );
}

#[test]
fn an_element_that_nothing_wrote_gets_the_nearest_store() {
    let run = results(&RELAY.replace("staged, 256", "staged, 224"), "--why y[58]");
    assert_eq!(run["why"], json!([]));
    let nearest = &run["why_nearest"];
    assert_eq!(
        [&nearest["line"], &nearest["block"], &nearest["index"]],
        [&json!(12), &json!(0), &json!(55)]
    );
}

#[test]
fn a_question_without_an_answer_says_what_there_is() {
    for (question, cause) in [
        ("z[1]", "`relay` has the tensors `x`, `y`, and no `z`"),
        ("y[128]", "has the shape [128]"),
        ("y[1,1]", "has the shape [128]"),
        ("y", "the form is TENSOR[I,J]"),
    ] {
        let done = Folder::with(RELAY).tiletime(&format!("run k.tile --why {question}"));
        assert!(done.status == 2 && done.err.contains(cause), "{question}: {}", done.err);
    }
}

#[test]
fn vector_instructions_name_just_the_elements_that_they_use() {
    let range = |range: std::ops::Range<i64>| range.collect::<Vec<_>>();
    let cases = [
        ("vec_binary vadd, f32, b, a, a[128], count=128", 70, vec![70, 198]),
        (
            "vec_binary vmul, f32, b, a, a, repeats=2, a_block=2, a_repeat=16, b_repeat=0",
            73,
            vec![9, 145],
        ),
        (
            "vec_binary vadd, f32, b, a, b, repeats=4, dst_repeat=0, b_repeat=0",
            5,
            vec![5, 69, 133, 197],
        ),
        ("vec_reduce vcadd, f32, b, a, count=150", 2, range(128..150)),
        ("vec_reduce vcgmax, f32, b, a, count=128", 9, range(72..80)),
        ("vec_reduce vcadd, f32, b, a, total=true, count=100", 0, range(0..100)),
        ("vec_brcb f32, b, a, 2", 77, vec![9]),
        ("vec_transpose f32, b, a, 16, 8, 2, 1", 19, vec![25]),
        ("vec_compress f32, b, a, 64, every=2, phase=1", 10, vec![21]),
        ("vec_sort f32, b, a, a[64], 32", 6, [range(0..32), range(64..96)].concat()),
        (
            "for i in 0..64 { store flags[i], u32(4 * (63 - i)) }; barrier_all\nvec_gather f32, b, flags, a, 256, count=64",
            3,
            vec![60],
        ),
        (
            "vec_compare eq, f32, flags, a, b=a, count=64; barrier V\nvec_select f32, b, flags, a[64], b=a[128], count=64",
            3,
            vec![3, 67],
        ),
        ("store b[7], load(a[3]) * load(a[200])", 7, vec![3, 200]),
    ];
    for (work, element, expected) in cases {
        let run =
            results(&on_buffers("f32", work), &format!("--chip ascend910b1 --why y[{element}]"));
        assert_eq!(named(&run, "load", "x"), expected, "{work}");
    }
}

#[test]
fn threads_name_what_they_exchange_and_what_they_branch_on() {
    let work = "simt(64) {
        let v = load(a[thread_x])
        if load(a[thread_x + 64]) < f32(9) { store b[thread_x], v + load(a[127 + thread_x]) }
    }";
    let run = results(&on_buffers("f32", work), "--why y[40]");
    assert_eq!((named(&run, "load", "x"), named(&run, "control", "x")), (vec![40, 167], vec![104]));
    assert!(
        run["why_notes"][0].as_str().unwrap().starts_with("x controls"),
        "{}",
        run["why_notes"]
    );
}

#[test]
fn a_masked_lane_says_so() {
    let work = "simd { let some = pfirst.f32 20; let v = vld.f32 a; v = vexp.f32 v, mask=some; vst.f32 b, v }";
    let run = results(&on_buffers("f32", work), "--why y[30]");
    let step = run["why"].as_array().unwrap().iter().find(|step| step["kind"] == "masked").unwrap();
    assert_eq!(
        (&step["value"], &step["masked"]),
        (&json!(0.0), &json!((20..64).collect::<Vec<_>>()))
    );
    assert!(named(&run, "load", "x").is_empty());
}

#[test]
fn a_product_names_a_row_of_each_factor_and_their_scales() {
    let kernel = include_str!("../../examples/tile/mx_gemm.tile");
    let run = results(kernel, "--arg M=128 --arg N=128 --arg K=256 --why C[70,9]");
    for (tensor, row, len) in [("A", 70, 256), ("B", 9, 256), ("SA", 70, 8), ("SB", 9, 8)] {
        assert_eq!(
            named(&run, "load", tensor),
            (row * len..(row + 1) * len).collect::<Vec<_>>(),
            "{tensor}"
        );
    }
}

#[test]
fn the_slice_follows_what_other_blocks_have_stored() {
    let kernel = "tile 1; tensor x: f32[16]; tensor mid: f32[16]; tensor y: f32[16]
        buffer b: f32[8] in UB
        blocks 2
        vector {
            copy b, x[block * 8], 32; barrier_all; copy mid[block * 8], b, 32; barrier_all
            set_cross launch, MTE3, 0; wait_cross launch, MTE2, 0
            copy b, mid[8 - block * 8], 32; barrier_all; copy y[block * 8], b, 32
        }";
    assert_eq!(named(&results(kernel, "--why y[2]"), "load", "x"), [10]);
}

/// Each loss of a launch as its kind, its count and its number of results.
fn losses(
    chip: &str,
    dtype: &str,
    [first, second]: [&str; 2],
    work: &str,
) -> Vec<(String, u64, u64)> {
    let fill = format!(
        "for i in 0..128 {{ store a[i], {dtype}({first}); store a[128 + i], {dtype}({second}) }}"
    );
    let run = results(
        &on_buffers(dtype, &format!("{fill}; barrier_all\n{work}")),
        &format!("--chip {chip} --numerics"),
    );
    let loss = |it: &Value| {
        assert_eq!(it["line"], 6);
        (
            it["kind"].as_str().unwrap().to_owned(),
            it["count"].as_u64().unwrap(),
            it["of"].as_u64().unwrap(),
        )
    };
    run["numerics"].as_array().unwrap().iter().map(loss).collect()
}

#[test]
fn every_unit_reports_each_kind_of_loss() {
    // IEEE 754 binary16 ends at 65504 and at 2^-24, and steps by 2 from 2048 on.
    let cases = [
        ("add", ["2048", "1"], Some("absorbed")),
        ("add", ["2048", "2"], None),
        ("add", ["60000", "6000"], Some("overflow")),
        ("mul", ["0.0001", "0.0001"], Some("underflow")),
        ("mul", ["0.0001", "0"], None),
        ("div", ["1", "0"], Some("division-by-zero")),
        ("div", ["0", "0"], Some("invalid")),
    ];
    for (op, operands, kind) in cases {
        let sign = match op {
            "add" => '+',
            "mul" => '*',
            _ => '/',
        };
        for (chip, work, count) in [
            ("ascend910b1", format!("vec_binary v{op}, f16, b, a, a[128], count=100"), 100),
            (
                "ascend950pr",
                format!("simd {{ let p = vld.f16 a; let q = vld.f16 a[128]; p = v{op}.f16 p, q }}"),
                128,
            ),
            (
                "ascend950pr",
                format!(
                    "simt(64) {{ store b[thread_x], load(a[thread_x]) {sign} load(a[128 + thread_x]) }}"
                ),
                64,
            ),
            ("ascend910b1", format!("store b[0], load(a[0]) {sign} load(a[128])"), 1),
        ] {
            let expected = Vec::from_iter(kind.map(|kind| (kind.to_owned(), count, count)));
            assert_eq!(losses(chip, "f16", operands, &work), expected, "{work} on {operands:?}");
        }
    }
}

#[test]
fn a_reduction_a_narrowed_sum_and_an_integer_report_theirs() {
    let tree = "vec_reduce vcadd, f16, b, a[112], count=32";
    assert_eq!(
        losses("ascend910b1", "f16", ["2048", "0.25"], tree),
        [("absorbed".to_owned(), 1, 32)]
    );
    // bfloat16 steps by 2 from 256 on.
    let narrowed = "vec_binary vadd, f32, b, a, a[128], count=64; barrier V; vec_convert bf16, f32, flags, b, 4, 8, count=64";
    assert_eq!(
        losses("ascend910b1", "f32", ["256", "0.5"], narrowed),
        [("absorbed".to_owned(), 64, 64)]
    );
    let wrapped = "vec_binary vmul, i32, b, a, a[128], count=64";
    assert_eq!(
        losses("ascend910b1", "i32", ["65536", "32768"], wrapped),
        [("overflow".to_owned(), 64, 64)]
    );
    assert_eq!(losses("ascend910b1", "i32", ["65536", "-32768"], wrapped), []);
}

#[test]
fn undefined_lanes_lose_nothing() {
    assert_eq!(
        losses(
            "ascend910b1",
            "f32",
            ["1", "1"],
            "vec_scalar vmuls, f32, flags, flags, f32(1e38), count=64"
        ),
        []
    );
}
