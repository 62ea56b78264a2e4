//! Attributes and locations.

use std::rc::Rc;

use tiletime_isa::Site;

use super::parser::{Parser, Result};
use super::{Attribute, Frame, Layout, Location};

/// The most lines that one location keeps, so that aliases cannot multiply them without bound.
const MAX_FRAMES: usize = 32;

impl Parser<'_> {
    pub fn attribute(&mut self) -> Result<Attribute> {
        self.nested(|parser| match parser.rest().chars().next() {
            Some('"') => {
                let text = parser.string()?;
                parser.typed(Attribute::Text(text))
            }
            Some('[') => Ok(Attribute::List(parser.list(["[", "]"], Self::attribute)?.into())),
            Some('{') => Ok(Attribute::Dictionary(parser.dictionary()?.into())),
            Some('@') => parser.symbol(),
            Some('#') => parser.dialect_attribute(),
            Some('-' | '0'..='9') => {
                let number = parser.number()?;
                parser.typed(number)
            }
            _ => parser.keyword_attribute(),
        })
    }

    /// Passes the type that may follow a literal; whoever uses the literal knows it.
    fn typed(&mut self, literal: Attribute) -> Result<Attribute> {
        if self.eat(":") {
            self.ty()?;
        }
        Ok(literal)
    }

    pub fn dictionary(&mut self) -> Result<Vec<(String, Attribute)>> {
        self.list(["{", "}"], |parser| {
            let name = parser.key()?;
            Ok((name, if parser.eat("=") { parser.attribute()? } else { Attribute::Unit }))
        })
    }

    fn key(&mut self) -> Result<String> {
        if self.sees("\"") { self.string() } else { self.name("a name").map(str::to_owned) }
    }

    /// A reference to a symbol, by the last name of its path.
    fn symbol(&mut self) -> Result<Attribute> {
        loop {
            self.expect("@")?;
            let name = self.key()?;
            if !self.eat("::") {
                return Ok(Attribute::Symbol(name));
            }
        }
    }

    fn dialect_attribute(&mut self) -> Result<Attribute> {
        let name = self.prefixed("#", "an attribute")?;
        if let Some(value) = self.alias(name)? {
            return Ok(value);
        }
        let body = self.bracketed()?;
        if body.is_empty() && !name.contains('.') {
            return Err(self.error(format!("`{name}` is not defined")));
        }
        self.typed(Attribute::Dialect(name[1..].into(), body.into()))
    }

    fn number(&mut self) -> Result<Attribute> {
        for (name, value) in [("false", 0), ("true", 1)] {
            if self.eat_name(name) {
                return Ok(Attribute::Int(value));
            }
        }
        let literal = self.take_while(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        let number = match literal.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok().map(|bits| Attribute::Int(bits as i64)),
            None if literal.contains('.') => literal.parse().ok().map(Attribute::Float),
            None => (literal.parse().ok())
                .or_else(|| literal.parse::<u64>().ok().map(|bits| bits as i64))
                .map(Attribute::Int),
        };
        number.ok_or_else(|| {
            self.at -= literal.len();
            self.expected("a number of up to 64 bits")
        })
    }

    fn keyword_attribute(&mut self) -> Result<Attribute> {
        match self.peek_name() {
            "true" | "false" => self.number(),
            "loc" => self.location().map(Attribute::Location),
            "unit" => self.expect("unit").map(|()| Attribute::Unit),
            "array" => self.array(),
            "dense" => self.dense(),
            "strided" => self.strided().map(Attribute::Layout),
            "affine_map" => {
                self.expect("affine_map")?;
                Ok(Attribute::Map(Rc::new(self.affine_map()?)))
            }
            name @ ("affine_set" | "dense_resource" | "sparse") => {
                self.expect(name)?;
                let body = self.bracketed()?;
                self.typed(Attribute::Dialect(name.into(), body.into()))
            }
            _ => self.ty().map(Attribute::Type),
        }
    }

    fn array(&mut self) -> Result<Attribute> {
        self.expect("array<")?;
        self.ty()?;
        let items = if self.eat(">") { Vec::new() } else { self.list([":", ">"], Self::number)? };
        Ok(Attribute::List(items.into()))
    }

    fn dense(&mut self) -> Result<Attribute> {
        self.expect("dense<")?;
        let mut elements = Vec::new();
        if !self.sees(">") {
            self.elements(&mut elements)?;
        }
        self.expect(">")?;
        self.typed(Attribute::Dense(elements.into()))
    }

    fn elements(&mut self, found: &mut Vec<Attribute>) -> Result<()> {
        if self.sees("[") {
            self.nested(|parser| parser.list(["[", "]"], |parser| parser.elements(found)))?;
        } else if self.sees("\"") {
            found.push(Attribute::Text(self.string()?));
        } else {
            found.push(self.number()?);
        }
        Ok(())
    }

    fn strided(&mut self) -> Result<Layout> {
        self.expect("strided<")?;
        let (strides, mut offset) = (self.list(["[", "]"], Self::extent)?, Some(0));
        if self.eat(",") {
            self.expect("offset:")?;
            offset = self.extent()?;
        }
        self.expect(">").map(|()| Layout::Strided { strides, offset })
    }

    /// The `loc(...)` that may follow.
    pub fn location(&mut self) -> Result<Location> {
        let mut location = Location::default();
        if self.eat_name("loc") {
            self.expect("(")?;
            self.frames(&mut location)?;
            self.expect(")")?;
        }
        Ok(location)
    }

    fn frames(&mut self, location: &mut Location) -> Result<()> {
        self.descend(1)?;
        if self.sees("#") {
            let name = self.prefixed("#", "a location")?;
            if let Some(Attribute::Location(known)) = self.alias(name)? {
                location.frames.extend(known.frames);
            } else if self.lost_location.is_none() {
                let cause =
                    format!("`{name}` is not defined as a location; the text may be cut short");
                self.lost_location = Some(self.error(cause));
            }
        } else if self.eat_name("callsite") {
            self.expect("(")?;
            self.frames(location)?;
            self.expect("at")?;
            self.frames(location)?;
            self.expect(")")?;
        } else if self.eat_name("fused") {
            self.bracketed()?;
            self.list(["[", "]"], |parser| parser.frames(location))?;
        } else if self.sees("\"") {
            self.named_frame(location)?;
        } else if !self.eat_name("unknown") {
            return Err(self.expected("a location"));
        }
        location.frames.truncate(MAX_FRAMES);
        self.ascend(1);
        Ok(())
    }

    /// A line of a file, or a name around another location.
    fn named_frame(&mut self, location: &mut Location) -> Result<()> {
        let name = self.string()?;
        if self.eat(":") {
            let line = u32::try_from(self.integer()?);
            let line = line.map_err(|_| self.error("a line number is out of range"))?;
            let column = if self.eat(":") { self.integer()? as u32 } else { 0 };
            let site = Site { file: name.into(), line };
            location.frames.push(Frame { site, column, name: None });
            // The end of a range.
            self.take_while(|c| c.is_ascii_digit() || ": to".contains(c));
            return Ok(());
        }
        if self.eat("(") {
            let outer = location.frames.len();
            self.frames(location)?;
            // A name around a call is the caller's variable.
            if let Some(frame) = location.frames.iter_mut().skip(outer).next_back() {
                frame.name = Some(name.into());
            }
            self.expect(")")?;
        }
        Ok(())
    }
}
