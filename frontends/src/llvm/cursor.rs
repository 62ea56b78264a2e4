//! The tokens of one line.

/// The cause of a failure to read.
pub(super) type Parsed<T> = Result<T, String>;

/// A position among the tokens of one line. A token keeps its sigil and its quotes.
pub(super) struct Cursor<'t> {
    tokens: Vec<&'t str>,
    at: usize,
}

impl<'t> Cursor<'t> {
    pub fn new(line: &'t str) -> Parsed<Self> {
        let is_word = |byte: u8| byte.is_ascii_alphanumeric() || b"_.$-+".contains(&byte);
        let (bytes, mut tokens, mut at) = (line.as_bytes(), Vec::new(), 0);
        while let Some(&first) = bytes.get(at).filter(|&&byte| byte != b';') {
            let start = at;
            at += 1;
            if first.is_ascii_whitespace() {
                continue;
            } else if first == b'"' || (b"%@!$c".contains(&first) && bytes.get(at) == Some(&b'"')) {
                at += usize::from(first != b'"');
                at += line[at..].find('"').ok_or("a string has no end")? + 1;
            } else if is_word(first) || b"%@!#".contains(&first) {
                at += bytes[at..].iter().take_while(|&&byte| is_word(byte)).count();
            } else if !first.is_ascii() {
                return Err("a character outside a string is not ASCII".into());
            }
            tokens.push(&line[start..at]);
        }
        Ok(Cursor { tokens, at: 0 })
    }

    /// The next token, which is empty at the end of the line.
    pub fn peek(&self) -> &'t str {
        self.tokens.get(self.at).copied().unwrap_or("")
    }

    pub fn next(&mut self) -> Parsed<&'t str> {
        let token = *self.tokens.get(self.at).ok_or("the line ends too early")?;
        self.at += 1;
        Ok(token)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.at += usize::from(found);
        found
    }

    pub fn expect(&mut self, wanted: &str) -> Parsed<()> {
        match self.next()? {
            found if found == wanted => Ok(()),
            found => Err(format!("`{wanted}` should stand before `{found}`")),
        }
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        let token = self.next()?;
        token.parse().map_err(|_| format!("`{token}` is not a number that fits"))
    }

    /// Skips one attribute or flag, with its argument.
    pub fn skip_attribute(&mut self) -> Parsed<()> {
        let word = self.next()?;
        if !word.starts_with(|first: char| first.is_ascii_alphabetic()) {
            return Err(format!("`{word}` is out of place"));
        }
        if word == "align" {
            self.next()?;
        }
        let mut depth = usize::from(self.eat("("));
        while depth > 0 {
            let token = self.next()?;
            depth = depth + usize::from(token == "(") - usize::from(token == ")");
        }
        Ok(())
    }

    /// The items of a list with commas, up to and including `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The token that follows the first occurrence of `tokens` in the line.
    pub fn after(&self, tokens: &[&str]) -> Option<&'t str> {
        let mut windows = self.tokens.windows(tokens.len() + 1);
        windows.find(|window| window.starts_with(tokens)).map(|window| window[tokens.len()])
    }

    /// The alignment that the line states.
    pub fn alignment(&self) -> u64 {
        let stated = self.after(&["align"]).and_then(|it| it.parse().ok());
        stated.filter(|it: &u64| it.is_power_of_two()).unwrap_or(8)
    }

    /// The least alignment that a call states for its first `pointers` arguments. None stated is 1.
    pub fn least_alignment(&self, pointers: usize) -> u64 {
        let stated = self.tokens.windows(2).filter(|pair| pair[0] == "align");
        let stated: Vec<u64> = stated.filter_map(|pair| pair[1].parse().ok()).collect();
        let least = stated.iter().min().filter(|it| it.is_power_of_two());
        least.filter(|_| stated.len() == pointers).map_or(1, |&it| it)
    }

    /// The number of the metadata that follows `tokens`.
    pub fn reference(&self, tokens: &[&str]) -> Option<u32> {
        self.after(tokens)?.strip_prefix('!')?.parse().ok()
    }
}

/// The bytes of a string token, whose escapes are two hexadecimal digits or a second backslash.
pub(super) fn unescape(token: &str) -> Vec<u8> {
    let mut rest = token.split('"').nth(1).unwrap_or_default().as_bytes();
    let mut bytes = Vec::new();
    while let Some(&first) = rest.first() {
        let digits = rest.get(1..3).and_then(|digits| std::str::from_utf8(digits).ok());
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        let (byte, length) = match (first, escaped) {
            (b'\\', Some(byte)) => (byte, 3),
            (b'\\', None) => (first, 2.min(rest.len())),
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes
}

/// A name without its sigil and quotes.
pub(super) fn name(token: &str) -> String {
    match token.contains('"') {
        true => String::from_utf8_lossy(&unescape(token)).into_owned(),
        false => token.trim_start_matches(['%', '@']).to_owned(),
    }
}
