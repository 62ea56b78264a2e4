//! Each thread's Philox-4x32-10 stream, as TileLang's `philox_rng.h` draws from it.

use tiletime_isa::{BinaryOp, Builder, Class, CompareOp, DType, Expr, UnaryOp, VarId};

use super::Result;
use super::handoff::{self, Call, ExprKind, Type};
use super::kernel::Lowerer;

// From Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
const ROUNDS: u32 = 10;
const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// The words that one counter value yields.
const WORDS: u32 = 4;

/// The variables that hold one thread's generator.
#[derive(Clone, Copy, Debug)]
pub(super) struct Philox {
    key: VarId,
    /// The low and the high 64 bits.
    counter: [VarId; 2],
    words: VarId,
    used: VarId,
    /// The second value of the last Box-Muller pair, while `has_spare` holds.
    spare: VarId,
    has_spare: VarId,
}

fn word(value: u32) -> Expr {
    Expr::constant(DType::U32, value.into())
}

fn halves(var: VarId) -> [Expr; 2] {
    let whole = Expr::read(DType::U64, var);
    [whole.clone(), whole.binary(BinaryOp::Shr, 32)].map(|half| half.cast(DType::U32))
}

impl Philox {
    fn new(out: &mut Builder, [seed, sequence, offset]: [Expr; 3]) -> Philox {
        let words = out.variable("random_words", Class::Scalar(DType::U32), Some(WORDS));
        let mut state = |name, dtype, value: Expr| {
            let var = out.variable(name, Class::Scalar(dtype), None);
            out.assign(var, value);
            var
        };
        let skipped = (offset.cast(DType::U64) + (WORDS - 1)) / WORDS;
        Philox {
            key: state("random_key", DType::U64, seed),
            counter: [
                state("random_low", DType::U64, skipped),
                state("random_high", DType::U64, sequence),
            ],
            words,
            used: state("random_used", DType::U32, word(WORDS)),
            spare: state("random_spare", DType::F32, 0.0.into()),
            has_spare: state("random_has_spare", DType::Bool, false.into()),
        }
    }

    fn refill(self, out: &mut Builder) {
        let current = |at: u32| Expr::read(DType::U32, self.words.element(at));
        for (at, value) in (0..WORDS).zip(self.counter.into_iter().flat_map(halves)) {
            out.assign(self.words.element(at), value);
        }
        out.repeat("round", ROUNDS, |out, round| {
            let factors = [0, 2].map(|at| out.bind("factor", current(at)));
            for (half, key) in (0..2).zip(halves(self.key)) {
                let other = 1 - half as usize;
                let (factor, multiplier) = (factors[other].clone(), word(MULTIPLIERS[other]));
                let key = key + round.clone().cast(DType::U32) * word(KEY_STEPS[half as usize]);
                let high = factor.clone().binary(BinaryOp::MulHi, &multiplier);
                let mixed =
                    high.binary(BinaryOp::Xor, current(2 * half + 1)).binary(BinaryOp::Xor, key);
                out.assign(self.words.element(2 * half), mixed);
                out.assign(self.words.element(2 * half + 1), factor * multiplier);
            }
        });
        let [low, high] = self.counter.map(|half| Expr::read(DType::U64, half));
        out.assign(self.counter[0], &low + 1);
        out.assign(self.counter[1], high + low.compare(CompareOp::Eq, 0).cast(DType::U64));
        out.assign(self.used, 0);
    }

    fn bits(self, out: &mut Builder) -> Expr {
        let used = Expr::read(DType::U32, self.used);
        out.when(used.clone().compare(CompareOp::Ge, WORDS), |out| self.refill(out));
        let drawn = out.bind("drawn", Expr::read(DType::U32, self.words.element(&used)));
        out.assign(self.used, used + 1);
        drawn
    }

    fn uniform(self, out: &mut Builder) -> Expr {
        const STEP: f32 = 1.0 / (1u64 << 32) as f32;
        self.bits(out).cast(DType::F32) * STEP + STEP / 2.0
    }

    fn normal_pair(self, out: &mut Builder) -> [Expr; 2] {
        let size = self.uniform(out).binary(BinaryOp::Max, 1e-7f32);
        let turn = self.uniform(out);
        let radius = out.bind("radius", (size.unary(UnaryOp::Ln) * -2f32).unary(UnaryOp::Sqrt));
        let angle = out.bind("angle", turn * std::f32::consts::TAU);
        [UnaryOp::Sin, UnaryOp::Cos].map(|op| angle.clone().unary(op) * &radius)
    }

    fn normal(self, out: &mut Builder) -> Expr {
        let drawn = out.variable("drawn", Class::Scalar(DType::F32), None);
        out.assign(drawn, Expr::read(DType::F32, self.spare));
        let fresh = Expr::read(DType::Bool, self.has_spare).unary(UnaryOp::Not);
        out.when(fresh.clone(), |out| {
            let [first, second] = self.normal_pair(out);
            out.assign(drawn, first);
            out.assign(self.spare, second);
        });
        out.assign(self.has_spare, fresh);
        Expr::read(DType::F32, drawn)
    }
}

impl<'k> Lowerer<'k> {
    /// The generator's name, which follows the seed, sequence and offset, means nothing on Ascend.
    pub fn seed_random(&mut self, call: &'k Call) -> Result<()> {
        self.require_threads(&call.op)?;
        let start = self.wide(self.leading_args(call)?.0.each_ref())?;
        self.philox = Some(Philox::new(&mut self.out, start));
        Ok(())
    }

    fn generator(&self) -> Result<Philox> {
        self.philox.ok_or_else(|| self.malformed("a random draw before `T.rng_init`"))
    }

    pub fn random(&mut self, ty: Type, call: &'k Call) -> Result<Expr> {
        let generator = self.generator()?;
        let drawn = match call.args.first().map(|name| self.text(name)).transpose()? {
            None => generator.bits(&mut self.out),
            Some("uniform") => generator.uniform(&mut self.out),
            Some("normal") => generator.normal(&mut self.out),
            Some(other) => return Err(self.unsupported(format!("the distribution `{other}`"))),
        };
        Ok(drawn.cast(self.dtype(ty)?))
    }

    /// The lanes of a broadcast float draw, for which the code generator draws anew in each lane.
    pub fn random_vector(
        &mut self,
        value: &'k handoff::Expr,
        count: usize,
    ) -> Result<Option<Vec<Expr>>> {
        match &value.kind {
            ExprKind::Cast(inner) => {
                let (dtype, draws) = (self.dtype(value.ty)?, self.random_vector(inner, count)?);
                Ok(draws.map(|draws| draws.into_iter().map(|draw| draw.cast(dtype)).collect()))
            }
            ExprKind::Call(call) if call.op == "tl.rng_rand_float" && matches!(count, 2 | 4) => {
                let generator = self.generator()?;
                Ok(Some(match self.text(&self.args::<1>(call)?[0])? {
                    "normal" => {
                        (0..count / 2).flat_map(|_| generator.normal_pair(&mut self.out)).collect()
                    }
                    _ => (0..count).map(|_| generator.uniform(&mut self.out)).collect(),
                }))
            }
            _ => Ok(None),
        }
    }
}
