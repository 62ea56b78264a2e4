//! Kernels and the functions that they call, which are all inlined.

use std::collections::HashMap;

use tiletime_isa::{Action, Class, CompareOp, DType, Expr, Region, VectorFunction, VectorKind};

use super::arithmetic::simplify;
use super::lowerer::{Frame, Leaf, Lowered, Lowerer, Value};
use super::names::unmangled;
use crate::llvm::{ASSEMBLY, Function, Module, Operand, Type, Typed};

/// Calls that only inform the optimiser.
const HINTS: [&str; 6] = [
    "llvm.lifetime.",
    "llvm.assume",
    "llvm.experimental.noalias.",
    "llvm.invariant.",
    "llvm.sideeffect",
    "llvm.prefetch",
];

/// The marks of the functions that only a launch or `asc_vf_call` starts.
const ENTRIES: [&str; 3] = [super::KERNEL_MARK, "__tt_simd_function", "__tt_simt_function"];

impl<'a> Lowerer<'a, '_> {
    pub fn modules(&self) -> &'a [Module] {
        self.setting.code.modules.get(&self.core).map_or(&[], Vec::as_slice)
    }

    /// A function and its module. The caller's own module comes first, as it may have a static one.
    fn find(&self, own: Option<&'a Module>, symbol: &str) -> Option<(&'a Module, &'a Function)> {
        own.into_iter().chain(self.modules()).find_map(|it| Some((it, it.functions.get(symbol)?)))
    }

    /// The functions that the optimiser has not inlined away, each with a number for its address.
    fn addressable(&self) -> impl Iterator<Item = (i64, &'a Module, &'a Function)> + use<'a> {
        let all = self
            .modules()
            .iter()
            .flat_map(|module| module.functions.values().map(move |it| (module, it)));
        (1..).zip(all).map(|(address, (module, function))| (address, module, function))
    }

    pub(super) fn function_address(&self, own: &'a Module, symbol: &str) -> Lowered<Leaf> {
        let found = self
            .find(Some(own), symbol)
            .and_then(|(_, function)| self.addressable().find(|it| std::ptr::eq(it.2, function)));
        let missing = || {
            self.unsupported(format!(
                "the address of `{}`, which no file defines,",
                unmangled(symbol)
            ))
        };
        found.map(|(address, ..)| Leaf::Scalar(address.into())).ok_or_else(missing)
    }

    /// Inlines each function that a pointer of this type may lead to, under the condition that it does.
    pub(super) fn call_through(
        &mut self,
        frame: &mut Frame<'a>,
        ty: &Type,
        pointer: &Typed,
        arguments: &[Typed],
    ) -> Lowered<Value> {
        let (pointer, mut results) = (self.scalar(frame, pointer)?, Vec::new());
        for (_, ty) in self.leaves(ty)? {
            let dtype = self.dtype(ty)?;
            results.push((self.out.variable("result", Class::Scalar(dtype), None), dtype));
        }
        let mut is_known = Expr::from(false);
        for (address, module, function) in self.addressable() {
            let is_it = simplify(pointer.clone().compare(CompareOp::Eq, address));
            let fits = function.returns() == *ty
                && function
                    .parameters
                    .iter()
                    .map(|it| &it.ty)
                    .eq(arguments.iter().map(|it| &it.ty));
            let is_open = frame.open.iter().any(|&it| std::ptr::eq(it, function));
            if !fits
                || is_open
                || is_it.as_int() == Some(0)
                || ENTRIES.iter().any(|it| function.calls(it).next().is_some())
            {
                continue;
            }
            let (body, ()) = self.nested(|lowerer| {
                for (&(var, _), leaf) in
                    results.iter().zip(lowerer.inline(frame, module, function, arguments)?)
                {
                    let value = lowerer.number(leaf);
                    lowerer.out.assign(var, value);
                }
                Ok(())
            })?;
            self.out.push(Action::If(is_it.clone(), body, Vec::new()));
            is_known = self.atom("known", is_it.select(true, is_known));
        }
        let message =
            "the kernel calls through a pointer that is null or of another type, or that recurses";
        self.out.push(Action::Assert(is_known, message.into()));
        Ok(results.into_iter().map(|(var, dtype)| Leaf::Scalar(Expr::read(dtype, var))).collect())
    }

    /// Emits the launch's kernel, with its arguments as constants.
    pub(super) fn kernel(&mut self) -> Lowered<()> {
        let launch = self.setting.launch;
        let Some((module, function)) = self.find(None, launch.symbol) else { return Ok(()) };
        if function.parameters.len() != launch.arguments.len() {
            return Err(
                self.malformed("the host and the device disagree about a kernel's parameters")
            );
        }
        let mut values = HashMap::new();
        for ((local, parameter), bytes) in (0..).zip(&function.parameters).zip(launch.arguments) {
            let word = |bytes: &[u8]| {
                let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
                let pointer = super::allocation(word, launch.tensors.len());
                pointer.map_or(word.into(), |(tensor, offset)| Region::Tensor(tensor).at(offset))
            };
            let (name, words): (_, Vec<Expr>) =
                (&parameter.name, bytes.chunks(8).map(word).collect());
            let value = match &parameter.by_value {
                Some(ty) => vec![self.object(format!("%{local}"), name, ty.bytes(), words)?],
                None => self.unpack(name, &parameter.ty, words.first().unwrap_or(&0.into()))?,
            };
            values.insert(local, value);
        }
        let (open, path) = (vec![function], String::new());
        let frame = &mut Frame { module, function, values, open, path, site: self.site };
        let first = function.blocks[0].instructions.iter().find_map(|it| it.location);
        self.locate(frame, first);
        self.out.push(Action::Spend(0));
        match launch.threads {
            Some(threads) => self.vector_function(VectorKind::Simt(threads), frame)?,
            None => _ = self.body(frame)?,
        }
        self.settle();
        Ok(())
    }

    pub(super) fn call(
        &mut self,
        frame: &mut Frame<'a>,
        ty: &Type,
        callee: &str,
        arguments: &[Typed],
    ) -> Lowered<Value> {
        if HINTS.iter().any(|hint| callee.starts_with(hint)) {
            return Ok(Vec::new());
        } else if let Some(intrinsic) = callee.strip_prefix("__tt_") {
            let result = self.intrinsic(frame, intrinsic, arguments)?;
            return Ok(Vec::from_iter(
                result.map(|value| Leaf::Scalar(self.atom(intrinsic, value.cast(DType::I64)))),
            ));
        } else if let Some(text) = callee.strip_prefix(ASSEMBLY) {
            return self.assembly(frame, ty, text, arguments);
        } else if let Some((module, function)) = self.find(Some(frame.module), callee) {
            return self.inline(frame, module, function, arguments);
        }
        match (callee.trim_start_matches("llvm.").split('.').next(), arguments) {
            (Some(name @ ("memcpy" | "memmove" | "memset")), [to, from, bytes, rest @ ..]) => {
                let from = match name {
                    "memset" => Err(self.scalar(frame, from)?.cast(DType::U8)),
                    _ => Ok(self.pointer(frame, from)?),
                };
                let (to, bytes) = (self.pointer(frame, to)?, self.scalar(frame, bytes)?);
                if name == "memmove"
                    && bytes.as_int().is_none_or(|it| it > super::pointers::UNROLLED_BYTES)
                {
                    return Err(self.unsupported("a `memmove` of a computed length"));
                }
                let aligned = rest.last().and_then(|it| it.operand.as_int()).unwrap_or(1);
                self.fill(&to, from, bytes, aligned as u64)?;
            }
            (Some("printf"), [format, values @ ..]) => {
                self.print(frame, format, values)?;
                return Ok(vec![Leaf::Scalar(Expr::constant(DType::U32, 0))]);
            }

            (Some("trap" | "abort"), _) => {
                self.out.push(Action::Assert(false.into(), "the kernel traps".into()))
            }
            _ => {
                let refusal =
                    self.unsupported(format!("a kernel's call of `{}`", unmangled(callee)));
                return self.mathematics(frame, ty, callee, arguments)?.ok_or(refusal);
            }
        }
        Ok(Vec::new())
    }

    /// The few lines of assembly that kernels use: a fence for the optimiser, a pause, and reads of counters.
    fn assembly(
        &mut self,
        frame: &mut Frame<'a>,
        ty: &Type,
        text: &str,
        arguments: &[Typed],
    ) -> Lowered<Value> {
        match (text.to_uppercase().as_str(), arguments) {
            ("", [kept]) if kept.ty == *ty => self.value(frame, ty, &kept.operand),
            ("" | "NOP", _) if *ty == Type::Void => {
                self.work += u64::from(!text.is_empty());
                Ok(Vec::new())
            }
            ("MOV $0, SYS_CNT" | "MOV $0, PC", _) => {
                self.out
                    .assume("the cycle and program counters read 0; the results have the cycles");
                self.value(frame, ty, &Operand::Zero)
            }
            _ => Err(self.unsupported(format!("the inline assembly `{text}`"))),
        }
    }

    fn inline(
        &mut self,
        caller: &mut Frame<'a>,
        module: &'a Module,
        function: &'a Function,
        arguments: &[Typed],
    ) -> Lowered<Value> {
        let call = arguments.as_ptr() as usize;
        let path = format!("{}{function:p}@{call:x}/", caller.path);
        let mut values = HashMap::new();
        for ((local, parameter), argument) in (0..).zip(&function.parameters).zip(arguments) {
            let value = match &parameter.by_value {
                Some(ty) => {
                    let copy = self.object(
                        format!("{path}%{local}"),
                        &parameter.name,
                        ty.bytes(),
                        Vec::new(),
                    )?;
                    let from = self.pointer(caller, argument)?;
                    if let Leaf::Private(object, at) = copy.clone() {
                        self.fill(
                            &super::pointers::Pointer::Private(object, at),
                            Ok(from),
                            ty.bytes().into(),
                            8,
                        )?;
                    }
                    vec![copy]
                }
                None => self.value(caller, &argument.ty, &argument.operand)?,
            };
            values.insert(local, value);
        }
        let open = [&caller.open[..], &[function]].concat();
        let frame = &mut Frame { module, function, values, open, path, site: self.site };
        let is_marked = |mark| function.calls(mark).next().is_some() && !self.registers.is_open();
        let kind = match self.threads {
            _ if is_marked("__tt_simd_function") => VectorKind::Simd,
            Some(threads) if is_marked("__tt_simt_function") => VectorKind::Simt(threads),
            _ => return self.body(frame),
        };
        self.vector_function(kind, frame).map(|()| Vec::new())
    }

    fn vector_function(&mut self, kind: VectorKind, frame: &mut Frame<'a>) -> Lowered<()> {
        // Both kinds of core compile every function, and a cube core skips vector work.
        if self.core != tiletime_isa::CoreKind::Vector {
            return Ok(());
        }
        self.settle();
        self.registers.open(self.out);
        let lowered = self.nested(|lowerer| lowerer.body(frame));
        self.registers.close();
        self.out.push(Action::Vector(VectorFunction { kind, auto_sync: false, body: lowered?.0 }));
        Ok(())
    }
}
