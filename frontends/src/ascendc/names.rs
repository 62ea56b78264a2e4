//! The names that the author gave to things, which optimised IR no longer has.

use tiletime_isa::Site;

/// The last identifier of a mangled name, which is the variable's or function's own.
pub(super) fn unmangled(symbol: &str) -> &str {
    let Some(rest) = symbol.strip_prefix("_Z") else { return symbol };
    if rest.starts_with('Z') {
        // A function's static variable comes after the `E` that ends the function, and may have a number.
        let is_last = |after: &str| {
            after.trim_start_matches(|it: char| it == '_' || it.is_ascii_digit()).is_empty()
        };
        let mut names = rest.match_indices('E').filter_map(|(at, _)| identifier(&rest[at + 1..]));
        return names.find(|(_, after)| is_last(after)).map_or(symbol, |(name, _)| name);
    }
    let first = identifier(rest.trim_start_matches(|it: char| !it.is_ascii_digit()));
    std::iter::successors(first, |(_, after)| identifier(after))
        .last()
        .map_or(symbol, |(name, _)| name)
}

/// The identifier that a mangled text starts with, after its length, and what follows it.
fn identifier(text: &str) -> Option<(&str, &str)> {
    let (length, after) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    after.split_at_checked(length.parse().ok()?).filter(|(name, _)| !name.is_empty())
}

/// The name of the buffer that a line places, after `earlier` others.
pub(super) fn buffer_name(site: Option<&Site>, earlier: usize) -> String {
    let text = site.and_then(|site| std::fs::read(&*site.file).ok()).unwrap_or_default();
    let (text, line) = (String::from_utf8_lossy(&text), site.map_or(0, |site| site.line as usize));
    let line_at =
        |number: usize| text.lines().nth(number.wrapping_sub(1)).unwrap_or_default().trim();
    let before = Some(line_at(line.wrapping_sub(1))).filter(|before| before.ends_with('='));
    let after = Some(line_at(line + 1)).filter(|_| line_at(line).ends_with('('));
    let names =
        declared(&[before, Some(line_at(line)), after].into_iter().flatten().collect::<String>());
    match (names.get(earlier), names.first()) {
        (Some(name), _) => name.clone(),
        (None, Some(first)) => format!("{first} #{}", earlier + 1),
        (None, None) => format!("the buffer of line {line}"),
    }
}

/// The queues and buffers that a line initialises, or else the tensor that it declares or assigns.
fn declared(line: &str) -> Vec<String> {
    let line = line.split("//").next().unwrap_or_default();
    let first_argument =
        |rest: &str| Some(rest.split_once('(')?.1.split(',').next()?.trim().to_owned());
    let mut names: Vec<String> =
        line.split("InitBuffer").skip(1).filter_map(first_argument).collect();
    if names.is_empty() {
        let mut depth = 0i32;
        let is_end = |it| {
            depth += i32::from(it == '<' || it == '[') - i32::from(it == '>' || it == ']');
            depth <= 0 && matches!(it, '=' | '(' | '{')
        };
        let target =
            line.find(is_end).and_then(|end| line[..end].trim_end().rsplit([' ', '>']).next());
        names.extend(target.filter(|name| !name.is_empty()).map(str::to_owned));
    }
    names.into_iter().map(|name| name.trim_start_matches("this->").to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mangled_names_give_their_own_identifier() {
        let cases = [
            ("_ZL5table", "table"),
            ("_ZN2ns6helperEP5Shapei", "helper"),
            ("_ZZ6kernelPfE4tile", "tile"),
            ("_ZZN4CopyILj12288ELj64EE3RunEvE7ubLocal_0", "ubLocal"),
            ("plain", "plain"),
        ];
        cases.into_iter().for_each(|(symbol, name)| assert_eq!(unmangled(symbol), name));
    }

    #[test]
    fn lines_name_their_buffers() {
        let cases: [(&str, &[&str]); 5] = [
            ("pipe->InitBuffer(this->inQueue, 2, n); // InitBuffer(old)", &["inQueue"]),
            ("p.InitBuffer(a, 32); p.InitBuffer(b[i], 64);", &["a", "b[i]"]),
            ("LocalTensor<float> x = ub.Alloc<float, (N > 2)>();", &["x"]),
            ("AscendC::LocalTensor<half> ping(TPosition::A1, 0, 64);", &["ping"]),
            ("this->tiles[0] = Make(0);", &["tiles[0]"]),
        ];
        cases.into_iter().for_each(|(line, names)| assert_eq!(declared(line), names));
    }
}
