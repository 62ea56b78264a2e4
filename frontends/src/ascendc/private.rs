//! A core's private memory: its stack, and the kernel's global variables.
//!
//! A program has variables and no such memory, so each object that the optimiser left in memory is
//! held as 64-bit words. Those are separate variables where every offset is a constant, and an array
//! where one is computed. An object whose address is kept as a number lies in the array `stack`.

use std::collections::{BTreeMap, HashMap};

use tiletime_isa::limits::ARRAY_LEN;
use tiletime_isa::{
    Action, BinaryOp, Builder, Class, CompareOp, DType, Expr, Place, SiteId, Stmt, VarId,
};

use super::arithmetic::simplify;
use super::lowerer::{Leaf, Lowered, Lowerer};

/// The address of the first byte of `stack`. No object is at the null pointer.
const STACK_START: u64 = 4096;
const WORD: Class = Class::Scalar(DType::I64);

/// What is done with one object, as far as has been seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Usage {
    words: u64,
    written: bool,
    indexed: bool,
    escapes: bool,
}

/// The usage of each object, by a key that is the same in every pass.
pub(super) type Usages = BTreeMap<String, Usage>;

struct Object {
    key: String,
    name: String,
    /// The usage when this pass began, which decides how it is held.
    usage: Usage,
    initial: Vec<Expr>,
    variables: HashMap<u64, VarId>,
    /// Its array, and the index of its first word there.
    array: Option<(VarId, u64)>,
}

pub(super) struct Private<'p> {
    usages: &'p mut Usages,
    objects: Vec<Object>,
    by_key: HashMap<String, usize>,
    /// The array `stack` and its length, if any object escapes.
    stack: Option<(VarId, u64)>,
    stack_used: u64,
    /// What runs before the kernel: the assignment of initial values.
    pub prologue: Vec<Stmt>,
}

impl<'p> Private<'p> {
    pub fn new(usages: &'p mut Usages, out: &mut Builder) -> Self {
        let words: u64 = usages.values().filter(|it| it.escapes).map(|it| it.words).sum();
        let len = (words + 1).min(ARRAY_LEN.into());
        let stack = (words > 0).then(|| (out.variable("stack", WORD, Some(len as u32)), len));
        Private {
            usages,
            objects: Vec::new(),
            by_key: HashMap::new(),
            stack,
            stack_used: 0,
            prologue: Vec::new(),
        }
    }

    pub fn find(&self, key: &str) -> Option<Leaf> {
        self.by_key.get(key).map(|&object| Leaf::Private(object, 0.into()))
    }

    /// Whether an address lies in `stack`, unless no object is there.
    pub fn holds(&self, address: &Expr) -> Option<Expr> {
        let offset = (address - STACK_START).cast(DType::U64);
        self.stack.map(|(_, len)| offset.compare(CompareOp::Lt, (len - 1) * 8))
    }

    fn note(&mut self, object: usize, change: impl FnOnce(&mut Usage)) {
        if let Some(usage) = self.usages.get_mut(&self.objects[object].key) {
            change(usage);
        }
    }

    pub fn initialise(&mut self, place: Place, value: Expr) {
        if value.as_int() != Some(0) {
            self.prologue.push(Stmt { site: SiteId::NONE, action: Action::Assign(place, value) });
        }
    }
}

impl Lowerer<'_, '_> {
    /// Makes an object whose first words start with `initial`, and returns the pointer to it.
    pub fn object(
        &mut self,
        key: String,
        name: &str,
        bytes: u64,
        initial: Vec<Expr>,
    ) -> Lowered<Leaf> {
        let (private, words) = (&mut self.private, bytes.div_ceil(8));
        if words >= u64::from(ARRAY_LEN) - private.stack_used {
            return Err(
                self.unsupported(format!("`{name}`, with {bytes} bytes of a core's stack,"))
            );
        }
        let usage =
            *private.usages.entry(key.clone()).or_insert(Usage { words, ..Usage::default() });
        // A further word lets an access that is not aligned always touch two.
        let array = match private.stack {
            Some((stack, _)) if usage.escapes => {
                private.stack_used += words;
                Some((stack, private.stack_used - words))
            }
            _ => usage.indexed.then(|| (self.out.variable(name, WORD, Some(words as u32 + 1)), 0)),
        };
        if let Some((array, first)) = array {
            (first..)
                .zip(&initial)
                .for_each(|(at, word)| private.initialise(array.element(at), word.clone()));
        }
        private.by_key.insert(key.clone(), private.objects.len());
        private.objects.push(Object {
            key,
            name: name.to_owned(),
            usage,
            initial,
            variables: HashMap::new(),
            array,
        });
        Ok(Leaf::Private(private.objects.len() - 1, 0.into()))
    }

    /// A scalar as a number. A pointer into private memory then has to be an address.
    pub fn number(&mut self, leaf: Leaf) -> Expr {
        match leaf {
            Leaf::Scalar(value) => value,
            Leaf::Private(object, offset) => {
                self.private.note(object, |usage| (usage.escapes, usage.written) = (true, true));
                let first = self.private.objects[object].array.map_or(0, |(_, first)| first);
                simplify(offset + (STACK_START + first * 8))
            }
        }
    }

    /// One word of an object, or of `stack`. `Err` holds a word that never changes.
    fn word(&mut self, object: Option<usize>, index: Expr) -> Result<Place, Expr> {
        let (index, private) = (simplify(index), &mut self.private);
        let Some(number) = object else {
            let (stack, _) = private.stack.ok_or_else(|| Expr::from(0))?;
            return Ok(stack.element(self.out.bind("index", index)));
        };
        let inside = index
            .as_int()
            .map(|at| at as u64)
            .filter(|&at| at < private.objects[number].usage.words);
        private.note(number, |usage| usage.indexed |= inside.is_none());
        let object = &mut private.objects[number];
        let initial =
            inside.and_then(|at| object.initial.get(at as usize)).cloned().unwrap_or(0.into());
        match (object.array, inside) {
            (_, Some(_)) if !object.usage.written => Err(initial),
            (Some((array, first)), Some(at)) => Ok(array.element(first + at)),
            (Some((array, first)), None) => {
                Ok(array.element(self.out.bind("index", index + first)))
            }
            (None, None) => Err(initial),
            (None, Some(at)) => match object.variables.get(&at) {
                Some(&var) => Ok(var.into()),
                None => {
                    let var = self.out.variable(&object.name, WORD, None);
                    object.variables.insert(at, var);
                    private.initialise(var.into(), initial);
                    Ok(var.into())
                }
            },
        }
    }

    /// The words that an access may touch, and the bit of the first at which it starts. Without an
    /// `object`, `offset` is an address in `stack`.
    fn words(
        &mut self,
        object: Option<usize>,
        offset: &Expr,
        bytes: u64,
    ) -> (Vec<Result<Place, Expr>>, Expr) {
        let offset = self.atom("offset", offset - if object.is_some() { 0 } else { STACK_START });
        let first = self.atom("word", offset.clone().binary(BinaryOp::Shr, 3));
        let shift = self.atom("shift", offset.binary(BinaryOp::And, 7) * 8);
        let fits_one = bytes == 1 || shift.as_int().is_some_and(|bit| bit as u64 + bytes * 8 <= 64);
        ((0..2 - i64::from(fits_one)).map(|step| self.word(object, &first + step)).collect(), shift)
    }

    /// At least the `bytes` at an offset, in the low bits of a number.
    pub(super) fn read_private(
        &mut self,
        object: Option<usize>,
        offset: &Expr,
        bytes: u64,
    ) -> Expr {
        let (words, shift) = self.words(object, offset, bytes);
        let parts = words.into_iter().enumerate().map(|(at, word)| {
            let word = word.map_or_else(|fixed| fixed, |place| Expr::read(DType::I64, place));
            match (at, shift.as_int()) {
                (0, Some(0)) => word,
                (0, _) => logical_right(word, shift.clone()),
                _ => word.binary(BinaryOp::Shl, Expr::from(64) - &shift),
            }
        });
        parts.fold(0.into(), |bits: Expr, part| bits.binary(BinaryOp::Or, part))
    }

    /// `bits` is zero above its low `bytes`.
    pub(super) fn write_private(
        &mut self,
        object: Option<usize>,
        offset: &Expr,
        bytes: u64,
        bits: Expr,
    ) {
        object
            .into_iter()
            .for_each(|object| self.private.note(object, |usage| usage.written = true));
        let (words, shift) = self.words(object, offset, bytes);
        let (bits, ones) =
            (self.atom("bits", bits), Expr::from(u64::MAX >> (64 - bytes.clamp(1, 8) * 8)));
        for (at, place) in words.into_iter().enumerate() {
            let Ok(place) = place else { continue };
            let placed = |value: &Expr| match at {
                0 => value.clone().binary(BinaryOp::Shl, &shift),
                _ => logical_right(value.clone(), Expr::from(64) - &shift),
            };
            let kept = simplify(placed(&ones).unary(tiletime_isa::UnaryOp::Not));
            let old = Expr::read(DType::I64, place.clone());
            let old = if kept.as_int() == Some(0) { kept } else { old.binary(BinaryOp::And, kept) };
            self.out.assign(place, simplify(old.binary(BinaryOp::Or, placed(&bits))));
        }
    }
}

fn logical_right(value: Expr, count: Expr) -> Expr {
    value.cast(DType::U64).binary(BinaryOp::Shr, count.cast(DType::U64)).cast(DType::I64)
}
