use super::*;

const SAMPLE: &str = r#"warning: a line of the compiler's log
// -----// IR Dump Before ConvertHIVMToStandard (convert-hivm-to-std) //----- //
#map = affine_map<(d0)[s0] -> (d0 * 2 + s0 floordiv 4 - 1, -d0)>
!tile = memref<4x?xf16, strided<[?, 1], offset: ?>, #hivm.address_space<ub>>
"builtin.module"() ({
  %0:2 = "t.pair"() <{map = #map, sizes = array<i64: -1, 2>}> {"a b" = "q\22\n", on} : () -> (!tile, i1) loc(#loc2)
  "t.use"(%0#1) ({
  ^bb0(%x: vector<2x4xbf16> loc(unknown)):
    "t.end"(%x) {table = dense<[[1.5, -2.0e+00], [0x7FC00000, 0.0]]> : tensor<2x2xf32>} : (vector<2x4xbf16>) -> ()
  }, {
  }) {kind = #t.kind<"a>b", (i1) -> i1>, callee = @f} : (i1) -> () // a comment
}) : () -> () loc(#loc)
#loc = loc("k.py":7:0)
#loc1 = loc("total"("lib.py":3:1 to :9))
#loc2 = loc(callsite(#loc1 at fused<"why">[#loc, unknown]))

[ERROR] hivmc was not found
"#;

fn failure(text: &str) -> (u32, String) {
    match parse(text, "k.mlir") {
        Err(LowerError::Malformed { cause, site: Some(site) }) => (site.line, cause),
        other => panic!("expected a syntax error, got {other:?}"),
    }
}

#[test]
fn a_dump_reads_with_any_line_ending() {
    for text in [SAMPLE.to_owned(), format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"))] {
        let module = parse(&text, "k.mlir").unwrap();
        let [pair, user] = module.root.children().collect::<Vec<_>>()[..] else { panic!() };
        assert_eq!((pair.line, pair.ints("sizes")), (6, Some(vec![-1, 2])));
        assert_eq!((pair.text("a b"), pair.has("on")), (Some("q\"\n"), true));
        let frames: Vec<_> = pair.location.frames.iter().map(|it| it.site.to_string()).collect();
        assert_eq!(frames, ["lib.py:3", "k.py:7"]);
        assert_eq!(pair.location.frames.iter().find_map(|it| it.name.as_deref()), Some("total"));
        let Type::MemRef(tile) = &module.types[pair.results[0].0] else { panic!() };
        assert_eq!(tile.shape, [Some(4), None]);
        assert_eq!(tile.layout, Layout::Strided { strides: vec![None, Some(1)], offset: None });
        assert_eq!(tile.space.as_ref().and_then(Attribute::case), Some("ub"));
        assert_eq!(user.operands, pair.results[1..]);
        assert_eq!(user.case("kind"), Some("\"a>b\", (i1) -> i1"));
        let table = user.children().next().unwrap().attribute("table");
        use Attribute::{Dense, Float, Int};
        let elements = [Float(1.5), Float(-2.0), Int(0x7FC0_0000), Float(0.0)];
        assert_eq!(table, Some(&Dense(elements.into())));
    }
}

#[test]
fn affine_operators_bind_as_in_arithmetic() {
    use {Affine::*, AffineOp::*};
    let module = parse(SAMPLE, "k.mlir").unwrap();
    let Some(Attribute::Map(map)) = module.root.children().next().unwrap().attribute("map") else {
        panic!()
    };
    let of = |op, a, b| Binary(op, Box::new([a, b]));
    let sum = of(Add, of(Mul, Input(0), Constant(2)), of(FloorDiv, Input(1), Constant(4)));
    assert_eq!(map.results, [of(Sub, sum, Constant(1)), of(Sub, Constant(0), Input(0))]);
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (from, to, line, cause) in [
        ("%0#1", "%0#2", 7, "`%0` is used before it is defined"),
        ("%0:2", "%0:3", 6, "the results of `t.pair` do not match"),
        (": (i1) -> () //", ": (i8) -> () //", 11, "the operands of `t.use` do not have"),
        ("s0 floordiv", "s1 floordiv", 3, "does not declare `s1`"),
        ("[?, 1]", "[1]", 4, "differ in rank"),
        ("#loc1 =", "#loc9 =", 15, "`#loc1` is not defined"),
        ("\"total\"(", "fused[#loc2, ", 14, "nests more than"),
        ("\"builtin.module\"() (", "module ", 5, "not MLIR's generic form"),
    ] {
        let (found_line, found) = failure(&SAMPLE.replace(from, to));
        assert!(found.contains(cause), "{from}: {found}");
        assert!(found_line == line || cause.starts_with("nests"), "{from}: line {found_line}");
    }
}

#[test]
fn a_cut_anywhere_is_an_error() {
    let end = SAMPLE.find("unknown]))").unwrap();
    (0..end).for_each(|cut| drop(failure(&SAMPLE[..cut])));
}

#[test]
fn deep_nesting_is_refused() {
    let attribute = |value: String| format!("\"builtin.module\"() {{a = {value}}} : () -> ()");
    let chain: String = (0..5000).map(|n| format!("#a{} = [#a{n}]\n", n + 1)).collect();
    let uses: Vec<_> = (0..5000).map(|n| format!("#a{n}")).collect();
    for text in [
        "\"builtin.module\"() ({".repeat(5000),
        attribute("[".repeat(5000)),
        attribute("memref<".repeat(5000)),
        attribute(format!("affine_map<(d) -> (d{})>", " + d".repeat(5000))),
        format!("#a0 = 1\n{chain}{}", attribute(format!("[{}]", uses.join(", ")))),
    ] {
        assert!(failure(&text).1.contains("nests more than"));
    }
}
