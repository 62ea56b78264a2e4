//! Turns the tokens of Ascend C that are not C++ into some that are. Every line keeps its number.
//!
//! | From | To |
//! |---|---|
//! | `k<<<config>>>(arguments)` | `k(arguments), ::tiletime::launch(config)` |
//! | `[aicore]` | Nothing. For the host, the function also loses its statements, unless it is `constexpr` |
//! | A local variable in an on-chip memory | The same, but `static` |
//! | A pointer on chip that starts as a string literal | A plain pointer |
//! | A specialisation of a struct for `__gm__ T` | Nothing, as `__gm__` is no qualifier here |
//! | `static constexpr CastTrait name`, and other traits and configs | The same with the type `Late` of `core.h` |
//! | `__tt_begin(statements)` | Those statements, at the start of the next function's body |
//! | `__tt_stub()` | The next function's body without its statements |
//! | `__tt_scope()` | A `;` after the next function's body, which is a lambda's |
//!
//! The last three come from our own macros for keywords such as `__global__`.

use super::tokens::{Token, split};

/// A file's text as C++, and what its kernels say of themselves.
pub(super) struct Rewritten {
    pub text: String,
    pub has_kernels: bool,
    /// Whether a kernel may need a cube core, and a vector core.
    pub needs: [bool; 2],
}

struct Rewriter<'t> {
    tokens: Vec<Token<'t>>,
    /// What each token becomes, if it changes.
    changed: Vec<Option<String>>,
}

pub(super) fn rewrite(text: &str, is_for_host: bool) -> Rewritten {
    let tokens = split(text);
    let mut rewriter = Rewriter { changed: vec![None; tokens.len()], tokens };
    let (mut stubs, mut declared, mut unreachable) = (Vec::new(), Vec::new(), Vec::new());
    for at in 0..rewriter.tokens.len() {
        match rewriter.text(at) {
            "<" => _ = rewriter.launch(at),
            "[" => {
                let is_for_cores = rewriter.qualifier(at).is_some_and(|it| !it.contains("host"));
                unreachable
                    .extend((is_for_host && is_for_cores).then(|| rewriter.body(at)).flatten());
            }
            "template" => _ = rewriter.specialisation(at),
            "constexpr" => _ = rewriter.setting(at),
            "address_space" => _ = rewriter.variable(at),
            "__tt_stub" => stubs.extend(rewriter.mark(at)),
            "__tt_begin" | "__tt_scope" => _ = rewriter.mark(at),
            "__tt_cores" if rewriter.reads(at, &["__tt_cores", "(", "-", "1"]) => declared.push(at),
            _ => {}
        }
    }
    for body in unreachable {
        rewriter.replace_body(body, "__builtin_trap();");
    }
    let mut needs = [false; 2];
    for &(open, close) in &stubs {
        let start =
            (0..open).rev().find(|&at| [";", "}"].contains(&rewriter.kept(at))).unwrap_or(0);
        let own = declared.iter().find(|at| (start..close).contains(at));
        // A tiling key may have other cores than the kernel's default ones.
        let varies = (open..close).any(|at| rewriter.text(at) == "__tt_cores" && Some(&at) != own);
        for (needed, count) in needs.iter_mut().zip([5, 7]) {
            *needed |= varies || own.is_none_or(|at| rewriter.text(at + count) != "0");
        }
        rewriter.replace_body((open, close), "__tt_kernel();");
    }
    let parts = rewriter
        .tokens
        .iter()
        .enumerate()
        .flat_map(|(at, token)| [&token.before, rewriter.kept(at)]);
    Rewritten { text: parts.collect(), has_kernels: !stubs.is_empty(), needs }
}

impl<'t> Rewriter<'t> {
    fn text(&self, at: usize) -> &'t str {
        self.tokens.get(at).map_or("", |token| token.text)
    }

    fn kept(&self, at: usize) -> &str {
        self.changed[at].as_deref().unwrap_or(self.text(at))
    }

    fn set(&mut self, at: usize, text: &str) {
        self.changed[at] = Some(text.to_owned());
    }

    fn reads(&self, at: usize, texts: &[&str]) -> bool {
        (at..).zip(texts).all(|(at, text)| self.text(at) == *text)
    }

    /// The first token from `start` on that is outside any further brackets, and that `is_it` accepts.
    fn find(&self, start: usize, is_it: impl Fn(usize) -> bool) -> Option<usize> {
        let mut depth = 0usize;
        for at in start..self.tokens.len() {
            match self.text(at) {
                _ if depth == 0 && is_it(at) => return Some(at),
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth = depth.checked_sub(1)?,
                _ => {}
            }
        }
        None
    }

    fn closing(&self, open: usize) -> Option<usize> {
        self.find(open + 1, |at| [")", "]", "}"].contains(&self.text(at)))
    }

    /// Removes some tokens, and returns them on one line.
    fn cut(&mut self, tokens: std::ops::Range<usize>) -> String {
        let gap = |at: usize| if self.tokens[at].before.is_empty() { "" } else { " " };
        let text = tokens.clone().flat_map(|at| [gap(at), self.text(at)]).collect();
        tokens.for_each(|at| self.set(at, ""));
        text
    }

    /// The braces of the function whose declaration has the token `at`, unless a constant may call it.
    fn body(&self, at: usize) -> Option<(usize, usize)> {
        let ends = |it: usize| [";", "{", "}"].contains(&self.text(it));
        let (start, open) = ((0..at).rev().find(|&it| ends(it)).unwrap_or(0), self.find(at, ends)?);
        let is_constant = (start..open).any(|it| self.text(it) == "constexpr");
        // After anything else, a brace may start the value of a constructor's member.
        let is_body = self.text(open) == "{" && [")", "const"].contains(&self.text(open - 1));
        Some((open, self.closing(open)?)).filter(|_| is_body && !is_constant)
    }

    fn replace_body(&mut self, (open, close): (usize, usize), statement: &str) {
        (open..close).for_each(|at| self.set(at, ""));
        self.set(open, &format!("{{ {statement}"));
        // A pragma needs the statement that followed it.
        for token in &mut self.tokens[open + 1..=close] {
            token.before = token.before.replace("#pragma", "//").into();
        }
    }

    fn launch(&mut self, at: usize) -> Option<()> {
        if !self.reads(at, &["<", "<", "<"]) || self.text(at.wrapping_sub(1)) == "operator" {
            return None;
        }
        let end =
            self.find(at + 3, |it| self.reads(it, &[">", ">", ">", "("]) || self.text(it) == ";")?;
        let close = self.closing(end + 3).filter(|_| self.text(end) == ">")?;
        let config = self.cut(at + 3..end);
        (at..end + 3).for_each(|it| self.set(it, ""));
        self.set(close, &format!("), ::tiletime::launch({config})"));
        Some(())
    }

    fn qualifier(&mut self, at: usize) -> Option<String> {
        let forms: [&[&str]; 3] = [
            &["[", "aicore", "]"],
            &["[", "aicore", ",", "host", "]"],
            &["[", "host", ",", "aicore", "]"],
        ];
        let form = forms.into_iter().find(|form| self.reads(at, form))?;
        Some(self.cut(at..at + form.len()))
    }

    fn specialisation(&mut self, at: usize) -> Option<()> {
        let (parameter, name) = (self.text(at + 3), self.text(at + 6));
        if !self.reads(at + 4, &[">", "struct", name, "<", parameter, ">", "{"]) {
            return None;
        }
        let is_type = ["typename", "class"].contains(&self.text(at + 2));
        let end = self.closing(at + 10).filter(|_| is_type)?;
        self.cut(at..end + 1);
        Some(())
    }

    /// `at` is inside `__attribute__((address_space(N)))`.
    fn variable(&mut self, at: usize) -> Option<()> {
        let start = (0..at).rev().find(|&it| [";", "{", "}"].contains(&self.text(it)))? + 1;
        let end = self.find(start, |it| {
            [";", "*", "&", "=", "{", "typedef", "using", "extern", "static", "template"]
                .contains(&self.text(it))
        })?;
        let is_outside_brackets = self.find(start, |it| it + 3 >= at) == Some(at - 3);
        if self.reads(end - 1, &["char", "*"])
            && self.text(end + 2) == "="
            && self.text(end + 3).starts_with('"')
        {
            self.cut(at - 3..at + 6);
        } else if is_outside_brackets && self.text(end) == ";" && self.text(end - 1) != ")" {
            self.set(start, &format!("static {}", self.text(start)));
        }
        Some(())
    }

    /// `at` is a `constexpr`. A Matmul's config is left alone, as calls of its object would then need `template`.
    fn setting(&mut self, at: usize) -> Option<()> {
        let is_static = [at.wrapping_sub(1), at + 1].map(|it| self.text(it) == "static");
        let first = at + 1 + usize::from(is_static[1]);
        let last = (first..).find(|&it| self.text(it) != ":" && self.text(it + 1) != ":")?;
        let name = self.text(last);
        let is_setting =
            name.ends_with("Trait") || (name.ends_with("Config") && name != "MatmulConfig");
        if is_setting && is_static.contains(&true) && ["=", "{"].contains(&self.text(last + 2)) {
            self.set(first, &format!("::tiletime::Late< {}", self.text(first)));
            self.set(last, &format!("{}, sizeof __func__>", self.kept(last)));
        }
        Some(())
    }

    /// Carries out a mark, and returns the braces of the body that follows, if one does.
    fn mark(&mut self, at: usize) -> Option<(usize, usize)> {
        let end = self.closing(at + 1)?;
        let statements = self.cut(at + 2..end);
        self.cut(at..end + 1);
        let open = self
            .find(end + 1, |it| ["{", ";"].contains(&self.text(it)))
            .filter(|&it| self.text(it) == "{")?;
        let close = self.closing(open)?;
        self.set(open, &format!("{}{statements}", self.kept(open)));
        if self.text(at) == "__tt_scope" {
            self.set(close, "};");
        }
        Some((open, close))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UB: &str = "__attribute__((address_space(1)))";

    #[test]
    fn extensions_become_cpp_on_their_own_lines() {
        let cases = [
            (
                "k<T<int>><<<f(a >> 1),\n0>>>(x);",
                "k<T<int>>\n(x), ::tiletime::launch(f(a >> 1), 0);",
            ),
            ("template <class T> struct bare<T> { T x; }; int i;", "; int i;"),
            ("inline [aicore] void f();", "inline  void f();"),
            ("[aicore] auto f() { return Tile(); }", "auto f() { __builtin_trap(); }"),
            ("constexpr [aicore] int f() { return 1; }", "constexpr int f() { return 1; }"),
            ("[host, aicore] int f() { return 1; }", "int f() { return 1; }"),
            ("[aicore] S() : a{1} {}", "S() : a{1} {}"),
            ("__tt_begin(a();) void f(S s = {}) { b(); }", " void f(S s = {}) {a(); b(); }"),
            ("__tt_begin(a();) void f(); void g() {}", " void f(); void g() {}"),
            ("__tt_stub() void k() {\nb({1}); }", " void k() { __tt_kernel();\n }"),
            (
                "__tt_stub() void k() {\n#pragma unroll\nfor (;;); }",
                " void k() { __tt_kernel();\n// unroll\n }",
            ),
            (
                "static constexpr a::CastTrait t = {};",
                "static constexpr ::tiletime::Late<a::CastTrait, sizeof __func__> t = {};",
            ),
            ("[&]() __tt_scope() { b(); } c();", "[&]()  { b(); }; c();"),
            (&format!("{{ {UB} int n; }}"), &format!("{{ static {UB} int n; }}")),
            (&format!("{{ {UB} const char* s = \"a\"; }}"), "{ const char* s = \"a\"; }"),
            (&format!("{{ {UB} float t[8]; }}"), &format!("{{ static {UB} float t[8]; }}")),
        ];
        for (text, wanted) in cases {
            assert_eq!(rewrite(text, true).text.replace(' ', ""), wanted.replace(' ', ""));
        }
    }

    #[test]
    fn plain_cpp_is_left_alone() {
        let texts = [
            "s = \"k<<<1>>>(x)\"; c = '\"'; r = R\"x(\" k<<<1>>>(y) )x\"; n = 1'000;",
            "template <class T> struct bare<T*> {}; template <class T> struct bare<const T> {};",
            "friend S operator<<<>(S, T); f(v<v<v<int>>>(1));",
            &format!("{{ {UB} float* t[8]; x = (({UB} T*)p)[1]; extern {UB} T rest[]; }}"),
            "# 1 \"/usr/include/a.h\" 1 3\nk<<<1>>>(x); don't\n# 2 \"main.asc\" 2\nint é;",
        ];
        texts.into_iter().for_each(|text| assert_eq!(rewrite(text, true).text, text));
    }

    #[test]
    fn a_kind_of_core_is_needed_unless_every_kernel_declines_it() {
        let vector = "__tt_stub() __tt_begin(__tt_cores(-1, 0, 1);) void v() {}";
        assert_eq!(rewrite(vector, true).needs, [false, true]);
        assert_eq!(rewrite(&vector.replace("0, 1", "1, 0"), true).needs, [true, false]);
        assert_eq!(
            rewrite(&format!("{vector} __tt_stub() void any() {{}}"), true).needs,
            [true; 2]
        );
        let by_key = "__tt_stub() void k() { __tt_cores(-1, 0, 1); __tt_cores(2, 1, 2); }";
        assert_eq!(rewrite(by_key, true).needs, [true; 2]);
    }
}
