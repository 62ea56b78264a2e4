//! The intrinsics that the headers are built on. `tiletime/intrinsics.h` declares and explains each.

use tiletime_isa::instr::{Argument, Issue, Opcode, OperandKind};
use tiletime_isa::num::MathFunction;
use tiletime_isa::{
    Action, Builtin, Caching, Code, CompareOp, DType, Expr, Named, Region, Report, Reserve,
    Severity, Space, Tensor, TensorRole,
};

use super::arithmetic::{from_bits, simplify, to_bits};
use super::lowerer::{Frame, Lowered, Lowerer};
use crate::llvm::{Operand, Operation, Type, Typed};
use crate::math_steps::math_steps;

impl<'a> Lowerer<'a, '_> {
    pub(super) fn intrinsic(
        &mut self,
        frame: &mut Frame<'a>,
        name: &str,
        arguments: &[Typed],
    ) -> Lowered<Option<Expr>> {
        let (mut texts, mut numbers) = (Vec::new(), Vec::new());
        for argument in arguments {
            match argument.ty {
                Type::Pointer(0) => texts.push(self.text(frame, argument)?),
                Type::Pointer(space) => {
                    let pointer = self.scalar(frame, argument)?;
                    numbers.push(self.tagged(pointer, self.memory(space)?));
                }
                _ => numbers.push(self.scalar(frame, argument)?.cast(DType::I64)),
            }
        }
        let (launch, texts) =
            (self.setting.launch, Vec::from_iter(texts.iter().map(String::as_str)));
        let value = match (name, &texts[..], &numbers[..]) {
            ("builtin", [], [which]) => match self.choice(which, "a value of the launch")? {
                Builtin::Blocks => launch.blocks().into(),
                Builtin::Block if launch.blocks() == 1 => 0.into(),
                Builtin::SubBlock if self.setting.cores.vectors < 2 => 0.into(),
                builtin => builtin.into(),
            },
            ("cubes", [], []) => self.setting.cores.cubes.into(),
            ("vectors", [], []) => self.setting.cores.vectors.into(),
            ("tiling_key", [], []) => launch.tiling_key.into(),
            ("memory", [], [space]) => self.memory_pointer(space),
            ("registers", [], []) => {
                self.out.unreserve(Reserve::Registers);
                Region::Memory(Space::Ub).at(super::reserve::whole_ub(self.setting.chip))
            }
            ("pointer", [], [pointer]) => pointer.clone(),
            (_, [], [pointer]) if name.starts_with("locate_") => pointer.clone(),
            ("zeroed", [name], [bytes]) => {
                let bytes = self.known(bytes, "the size of a workspace")?;
                self.provided(name, bytes, TensorRole::Zeroed).into()
            }
            ("place", [], [space, address, bytes, copies, may_alias]) => {
                self.place([space, address, bytes, copies, may_alias])
            }
            ("cast", [], [from, to, bits]) => {
                let (from, to) = (self.scalar_type(from)?, self.scalar_type(to)?);
                to_bits(from_bits(bits.clone(), from).cast(to))
            }
            ("load", [], [dtype, pointer, caching]) => {
                let (dtype, caching) =
                    (self.scalar_type(dtype)?, self.choice::<Caching>(caching, "caching")?);
                to_bits(self.read_memory("loaded", dtype, pointer.clone(), caching))
            }
            ("math_steps", [], [function]) => {
                let function: MathFunction = self.choice(function, "a function")?;
                math_steps(function.name()).unwrap_or(1).into()
            }
            ("register", [], []) => self.registers.make().into(),
            _ if name.starts_with("simt_") => return self.thread_intrinsic(name, &numbers),
            _ => return self.effect(name, &texts, &numbers).map(|()| None),
        };
        Ok(Some(value))
    }

    fn effect(&mut self, name: &str, texts: &[&str], numbers: &[Expr]) -> Lowered<()> {
        match (name, texts, numbers) {
            ("kernel" | "cores" | "simd_function", [], _) => {}
            ("work", [], [operations]) => {
                self.work += operations.as_int().unwrap_or(1).clamp(0, 1 << 16) as u64
            }
            ("typed", [], [pointer, dtype]) => self.note_type(pointer, dtype),
            ("store", [], [dtype, pointer, bits, caching]) => {
                let value = simplify(from_bits(bits.clone(), self.scalar_type(dtype)?));
                let caching = self.choice(caching, "caching")?;
                self.out.push(Action::Store { pointer: pointer.clone(), value, caching });
            }
            ("touch", [], [pipe, operands @ ..]) => self.touch_on(pipe, operands)?,
            ("hold", [], [alias, state]) => {
                self.hold(alias, self.known(state, "a tensor's state")?)
            }
            // A vector function cannot report, so its fault is an assertion.
            ("fault", [_, message, help], [_]) if self.registers.is_open() => {
                self.out.push(Action::Assert(false.into(), format!("{message}; {help}")));
            }
            ("fault" | "warn", [code, message, help], [pointer]) => {
                let code =
                    Code::from_name(code).ok_or_else(|| self.malformed("a code is unknown"))?;
                let (message, help, pointer) = ((*message).into(), (*help).into(), pointer.clone());
                self.out.push(Action::Report(Report {
                    severity: if name == "warn" { Severity::Warning } else { Severity::Error },
                    code,
                    message,
                    help,
                    pointer,
                }));
            }
            ("refuse", [what], []) if self.registers.is_open() => {
                return Err(self.unsupported(*what));
            }
            ("refuse", [what], []) => self.out.push(Action::Refuse((*what).into())),
            ("fail", [message], []) => {
                self.out.push(Action::Assert(false.into(), (*message).into()))
            }
            ("assume", [message], []) => self.out.assume(message),
            ("simd", [op], [dtype, merge, mask, operands @ ..]) => {
                let op = op.parse().map_err(|error| self.malformed(format!("{error}")))?;
                self.simd(op, [dtype, merge, mask], operands)?;
            }
            (
                "simd_convert",
                [],
                [to, rounding, saturate, part, dtype, merge, mask, operands @ ..],
            ) => {
                let op = self.conversion([to, rounding, saturate, part])?;
                self.simd(op, [dtype, merge, mask], operands)?;
            }
            _ => {
                let mnemonic = name.strip_prefix("issue_");
                let opcode = Opcode::ALL.iter().find(|it| Some(it.schema().mnemonic) == mnemonic);
                match opcode.filter(|opcode| opcode.schema().fields.len() == numbers.len()) {
                    Some(&opcode) => self.issue(opcode, numbers)?,
                    None => {
                        return Err(self.malformed(format!(
                            "`__tt_{name}` is no intrinsic, or has other arguments"
                        )));
                    }
                }
            }
        }
        Ok(())
    }

    fn issue(&mut self, opcode: Opcode, operands: &[Expr]) -> Lowered<()> {
        if self.registers.is_open() {
            return Err(self
                .unsupported(format!("`{}` inside a vector function", opcode.schema().mnemonic)));
        }
        self.settle();
        use Opcode::{VectorMath, VectorMerge, VectorMergeLists, VectorSort};
        let stays = matches!(opcode, VectorSort | VectorMerge | VectorMergeLists | VectorMath);
        if self.setting.chip.simd.is_some()
            && opcode.schema().mnemonic.starts_with("vec_")
            && !stays
        {
            return self.expand(opcode, operands);
        }
        let mut arguments = Vec::new();
        for (field, operand) in opcode.schema().fields.iter().zip(operands) {
            // A constant that the operand cannot take is the kernel's fault only if it is reached.
            let suits = |raw: i64| match field.kind {
                OperandKind::Number(limit) => raw as u64 <= limit,
                OperandKind::Choice(names) => (raw as usize) < names.len(),
                OperandKind::Pointer => false,
                _ => true,
            };
            arguments.push(match operand.as_int() {
                raw @ Some(_) if raw == field.default => None,
                Some(raw) if !suits(raw) => Some(self.out.bind(field.name, operand).into()),
                _ => Some(Argument::from(operand)),
            });
        }
        let issue = Issue::new(opcode, arguments);
        self.note_barrier(&issue);
        self.out.issue(issue);
        Ok(())
    }

    /// Charges the scalar work that has gathered. That of a vector function is the engine's to time.
    pub fn settle(&mut self) {
        let work = std::mem::take(&mut self.work);
        if work > 0 && !self.registers.is_open() {
            self.out.push(Action::Spend(work.min(u32::MAX.into()) as u32));
        }
    }

    /// The pointer to address 0 of a memory.
    pub fn memory_pointer(&mut self, space: &Expr) -> Expr {
        let spaces = self.setting.chip.memories.keys();
        let choose = |other, &it: &Space| {
            space.clone().compare(CompareOp::Eq, it.index()).select(Region::Memory(it), other)
        };
        self.atom("memory", spaces.fold(0.into(), choose))
    }

    /// A tensor that the launch provides, made on first use.
    pub fn provided(&mut self, name: &str, bytes: i64, role: TensorRole) -> Region {
        let is_it = |it: &Tensor| it.role == role && it.name == name;
        match self.out.program().tensors.iter().position(is_it) {
            Some(index) => Region::Tensor(index as u16),
            None => self.out.add_tensor(Tensor {
                name: name.into(),
                dtype: DType::U8,
                shape: Some(vec![bytes.into()]),
                role,
            }),
        }
    }

    /// A number that must be known before the kernel runs.
    pub fn known(&self, value: &Expr, what: &str) -> Lowered<i64> {
        value
            .as_int()
            .ok_or_else(|| self.unsupported(format!("{what} that is computed at run time")))
    }

    pub fn choice<T: Named>(&self, value: &Expr, what: &str) -> Lowered<T> {
        let chosen = T::ALL.get(self.known(value, what)? as usize).copied();
        chosen.ok_or_else(|| self.unsupported(format!("{what} of this kind")))
    }

    pub fn scalar_type(&self, dtype: &Expr) -> Lowered<DType> {
        let dtype: DType = self.choice(dtype, "a type")?;
        if dtype.bits() < 8 {
            Err(self.unsupported(format!("a scalar of type {dtype}")))
        } else {
            Ok(dtype)
        }
    }

    /// The string literal that an argument points to.
    pub fn text(&self, frame: &Frame<'a>, argument: &Typed) -> Lowered<String> {
        let (operand, start) = match &argument.operand {
            Operand::Expression(operation) => match &**operation {
                Operation::Offset(pointer, bytes, _) => (&pointer.operand, *bytes as usize),
                _ => (&argument.operand, 0),
            },
            operand => (operand, 0),
        };
        let global = if let Operand::Global(symbol) = operand {
            frame.module.globals.get(symbol)
        } else {
            None
        };
        match global.and_then(|global| global.initial.as_ref()) {
            Some(Operand::Zero) => Ok(String::new()),
            Some(Operand::Bytes(bytes)) => {
                let text = bytes.get(start..).unwrap_or_default().split(|&byte| byte == 0).next();
                Ok(String::from_utf8_lossy(text.unwrap_or_default()).into_owned())
            }
            _ => Err(self.unsupported("a text that is no literal")),
        }
    }
}
