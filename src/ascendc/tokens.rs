//! Preprocessed C++ as tokens, as coarsely as rewriting needs.

use std::borrow::Cow;

/// A word, a literal or one character of punctuation, with all that precedes it and is none of these.
#[derive(Debug)]
pub(super) struct Token<'t> {
    /// Spaces, directives, and the whole text of system headers.
    pub before: Cow<'t, str>,
    pub text: &'t str,
}

/// The last token is empty.
pub(super) fn split(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    loop {
        let (before, after) = rest.split_at(skipped(rest, rest.len() == text.len()));
        let (text, after) = after.split_at(length(after));
        tokens.push(Token { before: before.into(), text });
        if text.is_empty() {
            return tokens;
        }
        rest = after;
    }
}

fn skipped(text: &str, mut starts_line: bool) -> usize {
    let (mut at, mut in_system_header) = (0, false);
    while let Some(&byte) = text.as_bytes().get(at) {
        if starts_line && (byte == b'#' || in_system_header) {
            let line = text[at..].split_inclusive('\n').next().unwrap_or_default();
            if let Some((_, flags)) = line.strip_prefix("# ").and_then(|it| it.rsplit_once('"')) {
                in_system_header = flags.contains('3');
            }
            at += line.len();
        } else if byte.is_ascii_whitespace() {
            (at, starts_line) = (at + 1, byte == b'\n');
        } else {
            break;
        }
    }
    at
}

fn length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let Some(&first) = bytes.first() else { return 0 };
    if first == b'"' || first == b'\'' {
        let mut at = 1;
        while bytes.get(at).is_some_and(|&byte| byte != first && byte != b'\n') {
            at +=
                1 + usize::from(bytes[at] == b'\\' && bytes.get(at + 1).is_some_and(u8::is_ascii));
        }
        return (at + 1).min(bytes.len());
    }
    let is_word = |&&byte: &&u8| {
        byte.is_ascii_alphanumeric()
            || byte == b'_'
            || !byte.is_ascii()
            || (byte == b'\'' && first.is_ascii_digit())
    };
    let word = bytes.iter().take_while(is_word).count();
    let raw = text[word..]
        .strip_prefix('"')
        .filter(|_| ["R", "LR", "uR", "UR", "u8R"].contains(&&text[..word]));
    let close =
        raw.and_then(|raw| raw.split_once('(')).map(|(delimiter, _)| format!("){delimiter}\""));
    close.and_then(|close| Some(text.find(&close)? + close.len())).unwrap_or(word.max(1))
}
