//! Sends each op to the module for its family.

use tiletime_isa::instr::{CleanCache, Reduce};
use tiletime_isa::limits::HIVM_OPERATIONS;
use tiletime_isa::{Builtin, Space};

use super::Result;
use super::library::{self, Operand, Refusal, TileOp};
use super::lowerer::Lowerer;
use super::value::Value;
use crate::LowerError;
use crate::mlir::{Attribute, Op, Type};

impl<'m> Lowerer<'m> {
    pub fn lower_op(&mut self, op: &'m Op) -> Result<()> {
        self.move_to(op);
        self.lowered += 1;
        if self.lowered > HIVM_OPERATIONS {
            return Err(
                self.unsupported(format!("a kernel of more than {HIVM_OPERATIONS} operations"))
            );
        }
        if op.name.starts_with("hivm.") || op.name.starts_with("ave.") || op.name == "memref.store"
        {
            self.note_operands();
        }
        match op.name.split_once('.').unwrap_or_default() {
            ("arith", name) => self.arith(name),
            ("math", name) => self.math(name),
            ("affine", name) => self.affine(name),
            ("memref", name) => {
                self.uses.views.extend(op.results.first().map(|&view| (view, op)));
                self.memref(name)
            }
            ("scf", "for") => self.counted_loop(),
            ("scf", "while") => self.while_loop(),
            ("scf", "if") => self.conditional(),
            ("scf", "index_switch") => self.switch(),
            ("scf", "execute_region") | ("scope", "scope") => self.scope(),
            ("func", "call") => self.call(),
            ("llvm", "bitcast") if matches!(self.ty(self.result()?), Type::Scalar(_)) => {
                self.bitcast()
            }
            ("builtin", "unrealized_conversion_cast")
            | ("vector", "bitcast" | "shape_cast")
            | ("llvm", "bitcast") => {
                let [source] = self.operands()?;
                let widths = [self.dtype_of(source)?.bits(), self.dtype_of(self.result()?)?.bits()];
                if widths[0] != widths[1] && widths.contains(&64) {
                    return Err(self.unsupported("a cast of 64-bit lanes to another width"));
                }
                self.give(self.value(source)?.clone())
            }
            ("annotation", "mark") | ("llvm", "intr.assume") => Ok(()),
            ("ave", name) => self.ave(name.strip_prefix("hir.").unwrap_or(name)),
            ("hivm", name) => self.hivm(name.strip_prefix("hir.").unwrap_or(name)),
            _ => Err(self.unknown()),
        }
    }

    /// Refuses the current op.
    pub fn unknown(&self) -> LowerError {
        self.unsupported(format!("the operation {}", self.subject()))
    }

    fn hivm(&mut self, name: &str) -> Result<()> {
        match name {
            "get_block_idx" => return self.give_scalar(Builtin::Block),
            "get_block_num" => return self.give_scalar(Builtin::Blocks),
            "get_sub_block_idx" => return self.give_scalar(Builtin::SubBlock),
            "get_sub_block_num" => return self.give_scalar(self.core.count),
            "pointer_cast" => return self.pointer_cast(),
            "bitcast" => return self.bitcast(),
            // Instructions carry their own mask mode, and flags need no address.
            "set_mask_norm" | "set_ffts_base_addr" | "anchor" => return Ok(()),
            "init_debug" | "finish_debug" => return Ok(()),
            _ if self.function.is_some() => {
                return Err(self.unsupported(format!("{} in a vector function", self.subject())));
            }
            _ => {}
        }
        match name {
            "set_flag" | "wait_flag" => self.flag(name == "set_flag"),
            "pipe_barrier" => self.pipe_barrier(),
            "sync_block_set" => self.set_cross(),
            "sync_block_wait" => self.wait_cross(),
            "sync_block_lock" | "sync_block_unlock" | "free_lock_var" => self.lock(name),
            "set_ctrl" => self.set_control(),
            "set_atomic" => self.atomic_kind("kind").map(|kind| self.core.atomic = kind),
            "dcci" => self.clean_cache(),
            "load" => self.load(),
            "store" => self.store(),
            "copy" if self.dma_spaces()? != [Space::Ub; 2] => self.copy(),
            "nd2nz" => self.nd2nz(),
            "mmadL1" => self.mmad(),
            "mmadmxL1" => self.scaled_mmad(),
            "load_scale" => self.load_scale(),
            "Conv1dL1" | "Conv2dL1" => self.convolution(name == "Conv1dL1"),
            "nchw2nc1hwc0" | "nchw2c1hwnc0" => self.load_planes(name == "nchw2nc1hwc0"),
            "fixpipe" => self.fixpipe(),
            "custom" => match self.required("name", Op::text)? {
                name if name.starts_with("__builtin_") || name.contains("_simt_") => {
                    self.simt(name)
                }
                name => self.libdevice(name),
            },
            "indirect_load" | "indirect_store" | "stride_load" | "stride_store" | "gatherT"
            | "scatterT" | "index_put" => self.simt(name),
            "debug" => self.debug(),
            _ if let Some(action) = name.strip_prefix("experimental.tcb_pool_") => {
                self.pool(action)
            }
            _ if name == "copy" || name.starts_with('v') => self.tile_op(name),
            _ => Err(self.unknown()),
        }
    }

    fn dma_spaces(&self) -> Result<[Space; 2]> {
        let ([src, dst], _) = self.leading()?;
        Ok([self.tile(src)?.space, self.tile(dst)?.space])
    }

    /// The atomic mode that an attribute names, or else the core's.
    pub fn atomic_kind(&self, name: &str) -> Result<Reduce> {
        use Reduce::*;
        let kinds = [("none", None), ("add", Add), ("max", Max), ("min", Min)];
        self.choice(name, &kinds, Some(self.core.atomic))
    }

    fn clean_cache(&mut self) -> Result<()> {
        let mut clean = CleanCache::issue().all(true);
        if let (Some("single_cache_line"), &[line]) = (self.op.case("mode"), &self.op.operands[..])
        {
            clean = CleanCache::issue().line(self.tile(line)?.pointer);
        }
        self.issue(clean);
        Ok(())
    }

    /// Hands a whole-tile op to the vector library.
    fn tile_op(&mut self, name: &str) -> Result<()> {
        let operand = |&id| match self.value(id)? {
            Value::Scalar(value) => Ok(Operand::Scalar(value.clone())),
            _ => self.tile(id).map(Operand::Tile),
        };
        let operands = self.op.operands.iter().map(operand).collect::<Result<_>>()?;
        let attribute = |(name, value): &(String, Attribute)| {
            let value = match value {
                Attribute::Unit => library::Attribute::Int(1),
                Attribute::Int(value) => library::Attribute::Int(*value),
                Attribute::Dialect(_, case) => library::Attribute::Case(case.to_string()),
                other => library::Attribute::Ints(other.ints()?),
            };
            Some((name.clone(), value))
        };
        let attributes = self.op.attributes.iter().filter_map(attribute).collect();
        self.mark_scratch()?;
        let op = TileOp { name: name.to_owned(), operands, attributes };
        library::expand(&op, self.chip, &mut self.out).map_err(|refusal| match refusal {
            Refusal::Malformed(cause) => self.rejected(cause),
            Refusal::Unsupported(what) => self.unsupported(what),
        })
    }
}
