//! Bad text gets its cause and place.

use crate::text::parse;

/// Checks that `source` fails at the text `at`, with a message that contains `message`.
#[track_caller]
fn assert_fails(source: &str, at: &str, message: &str) {
    let error = parse(source, "bad.tile").err().unwrap_or_else(|| panic!("accepted: {source}"));
    assert!(error.to_string().contains(message), "{error}");
    assert_eq!(&source[error.span.clone()], at, "{error}");
}

#[test]
fn an_error_names_its_file_line_and_character() {
    let error =
        parse("\u{feff}tile 1\r\ncube {\r\n\tprint \"é\", blok\r\n}", "k.tile").unwrap_err();
    assert_eq!(error.to_string(), "k.tile:3:13: `blok` is not declared; did you mean `block`?");
}

#[test]
fn the_version_comes_first_and_is_known() {
    assert_fails("", "", "expected the format version, `tile 1`, found the end of the file");
    assert_fails("tile 2\n$ new syntax", "2", "format version 2; the newest known is 1");
    assert_fails("tile 0", "0", "start at 1");
}

#[test]
fn bad_declarations() {
    for (text, at, message) in [
        ("tenser x: f32", "tenser", "did you mean `tensor`?"),
        ("tensor x: fp32", "fp32", "did you mean `f32`?"),
        ("tensor x: f32[N]", "N", "`N` is not declared"),
        ("tensor x: f32[-1]", "x: f32[-1]", "cannot be negative"),
        ("tensor x: f32[block]", "x: f32[block]", "only constants and earlier parameters"),
        ("tensor x: f32[1.5]", "1.5", "not an integer"),
        ("param x; tensor x: f32", "x", "declared twice"),
        ("param x; tensor x'2: f32", "x'2: f32", "another parameter has this name"),
        ("param block", "block", "already has a meaning"),
        ("workspace w: f32", "w: f32", "needs a shape"),
        ("buffer b: f32[4] in ub", "ub", "did you mean `UB`?"),
        ("buffer b: f32[4] in GM", "b: f32[4] in GM", "buffers are on chip"),
        ("buffer b: f32[4] in UB copies 0", "b: f32[4] in UB copies 0", "at least one copy"),
        ("buffer b: f32[4] in UB at 0 at 4", "at", "given twice"),
        ("buffer b: f32[1 << 40, 1 << 40] in UB", "b: f32[1 << 40, 1 << 40] in UB", "too large"),
        ("var v: f32[1 << 20]", "v", "must have 1 to 65536"),
        ("blocks 1; blocks 2", "blocks", "given twice"),
        ("cube {}; cube {}", "cube", "already code for the cube core"),
        ("vector x0 {}", "vector x0", "runs on no core"),
        ("cube {\n if true {\n}", "cube", "no closing `}`"),
        ("barrier V", "barrier", "statements go inside"),
    ] {
        assert_fails(&format!("tile 1\n{text}"), at, message);
    }
}

#[test]
fn bad_statements() {
    for (text, at, message) in [
        ("cpy x, x, 4", "cpy", "did you mean `copy`?"),
        ("copy x, x", "copy", "`bytes` is missing; `copy` needs dst, src, bytes"),
        ("copy x, x, 4, row=2", "row", "did you mean `rows`?"),
        ("copy x, x, 4, bytes=4", "bytes", "given twice"),
        ("copy x, src=x, 4", "4", "cannot follow"),
        ("copy x x, 4", "x", "expected `,`"),
        ("copy 64, x, 4", "copy 64, x, 4", "`dst` is 64, but must be a pointer"),
        ("copy x, x, -4 @ \"k.py\":1", "copy x, x, -4", "`bytes` is -4"),
        ("copy x, x, 4.0", "copy x, x, 4.0", "must be an integer"),
        ("copy GM + 4, x, 4", "copy GM + 4, x, 4", "no bare addresses"),
        ("fill L1, 32, f16, value=1.5", "1.5", "type of this number is unknown"),
        ("barrier V, V", "V", "no more operands"),
        ("barrier mte2", "mte2", "did you mean `MTE2`?"),
        ("barrier ALL", "ALL", "use one of S, V, M"),
        ("x[0] = 1", "x[0]", "`store POINTER, VALUE`"),
        ("store x[0], block", "block", "this is i64, but f32 is needed"),
        ("store x + 4, 1", "1", "type of this number is unknown"),
        ("print x[1, 2]", "x[1, 2]", "1 to 1 indices, not 2"),
        ("print load(x)", "load(x)", "type to load is unknown"),
        ("if block {}", "block", "but bool is needed"),
        ("if 0 < block < 4 {}", "<", "do not chain"),
        ("if true {}\nelse {}", "else", "on the line of"),
        ("if true { let a = 1 }; print a", "a", "not declared"),
        ("let a: u8 = 256", "256", "not a value of u8"),
        ("let a: f16 = 1e9", "1e9", "not a value of f16"),
        ("let a: i32 = block", "block", "convert it with `i32(...)`"),
        ("let a = 1; const b = a", "a", "use `let`"),
        ("print sqrt(block)", "sqrt", "not defined for i64"),
        ("print 1 / 0", "1 / 0", "divides by zero"),
        ("print 1 << 4000", "1 << 4000", "too large"),
        ("print 99999999999999999999", "99999999999999999999", "too large"),
        ("print 1e999", "1e999", "too large"),
        ("print 4KB", "4KB", "not a number"),
        ("print 4 // half", "//", "comments start with `#`"),
        ("print \"open", "\"open", "not closed"),
        (r#"print "\u{d800}""#, r#""\u{d800}""#, "unknown escape"),
        ("print \u{1b}", "\u{1b}", r"found `\u{1b}`"),
        ("for i in 0..4 step 0 {}", "for i in 0..4 step 0", "must be positive"),
        ("break", "break", "outside any loop"),
        ("while true { simd { break } }", "break", "of its vector function"),
        ("simd { barrier V }", "barrier V", "inside a vector function"),
        ("simd { print thread_x }", "print thread_x", "only inside a SIMT function"),
        ("simt(64, 64) {}", "simt(64, 64)", "1 to 2048 threads, not 4096"),
        ("simt(32) { let a = warp.shuffle 1 }", "let a = warp.shuffle 1", "needs a lane"),
        ("let a = vld.f32 UB", "let a = vld.f32 UB", "inside a SIMD function"),
        ("simd { let a = vld.brc UB }", "vld.brc", "must end in the type"),
        ("simd { let a = vldd.f32 UB }", "vldd.f32", "did you mean `vld`?"),
        ("simd { vld.f32 UB }", "vld.f32", "1 result(s), not 0"),
        ("simd { let a = vexp.f32 1.0 }", "let a = vexp.f32 1.0", "must be a register"),
        ("var a: vector; simd { a = vexp.i32 a }", "a = vexp.i32 a", "not exist for i32 lanes"),
        (
            "var a: vector; simd { a = vexp.f32 a, mask=a }",
            "a = vexp.f32 a, mask=a",
            "a mask register is needed",
        ),
        ("var a: i64[2]; a[2] = 0", "a[2] = 0", "outside `a`"),
        ("var a: i64[2]; print a", "print a", "needs an index"),
    ] {
        assert_fails(&format!("tile 1\ntensor x: f32[8]\nvector {{\n{text}\n}}"), at, message);
    }
}

#[test]
fn endless_nesting_is_refused() {
    for (start, repeated) in [
        ("print ", "("),
        ("print ", "-"),
        ("print ", "abs("),
        ("print ", "x["),
        ("print ", "block + "),
        ("print ", "true ? 1 : "),
        ("", "if true {"),
        ("", "for i in 0..1 {"),
        ("", "if true {} else "),
    ] {
        let source = format!("tile 1\ncube {{ {start}{}", repeated.repeat(100_000));
        assert!(parse(&source, "deep.tile").unwrap_err().cause.contains("more than"), "{repeated}");
    }
}

#[test]
fn constants_cannot_double_without_end() {
    let doubled: String = (0..99).map(|n| format!("const c{} = c{n} + c{n}\n", n + 1)).collect();
    let error = parse(&format!("tile 1\nparam c0\n{doubled}"), "big.tile").unwrap_err();
    assert!(error.cause.contains("too large"), "{error}");
}

#[test]
fn a_long_constant_cannot_be_copied_without_end() {
    let (long, uses) = ("n + ".repeat(150), "c, ".repeat(10_000));
    let source = format!("tile 1; param n; const c = {long} n; cube {{ print {uses} c }}");
    assert_fails(&source, "c", "too large once its constants are filled in");
}

#[test]
fn indices_that_expand_too_deep_are_refused() {
    let (open, close) = ("x[".repeat(200), format!("{}]", ", n".repeat(15)).repeat(200));
    let shape = "n, ".repeat(16);
    let source =
        format!("tile 1; param n; tensor x: f32[{shape}]; cube {{ print {open} n {close} }}");
    assert!(parse(&source, "deep.tile").unwrap_err().cause.contains("nests more than"));
}
