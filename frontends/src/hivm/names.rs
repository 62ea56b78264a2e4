//! The names of buffers. The compiler leaves only their addresses, so names come from how they are used.

use std::collections::{BTreeMap, BTreeSet};

use tiletime_isa::{Program, Region, SiteId};

use super::lowerer::Lowerer;
use super::value::{Value, View};
use crate::mlir::{Module, Op, ValueId};

/// How each buffer is used.
#[derive(Default)]
pub(super) struct Uses<'m> {
    /// The tensor that each is first loaded from or stored to.
    tensors: BTreeMap<Region, Region>,
    /// The first op that works on each, which is the op that fills it.
    fillers: BTreeMap<Region, (&'m Op, SiteId)>,
    /// The op that declares each.
    pub allocations: BTreeMap<Region, (&'m Op, SiteId)>,
    /// The tensors that each of the user's loads into L1 reads.
    loads: BTreeMap<SiteId, Vec<Region>>,
    /// The op that makes each view of memory.
    pub views: BTreeMap<ValueId, &'m Op>,
    /// The temp buffers of library calls.
    pub scratch: BTreeSet<Region>,
}

impl<'m> Uses<'m> {
    pub fn note_move(&mut self, a: &View, b: &View) {
        for (buffers, tensors) in [(a, b), (b, a)] {
            if let [tensor @ Region::Tensor(_)] = tensors.regions[..] {
                for &buffer in &buffers.regions {
                    self.tensors.entry(buffer).or_insert(tensor);
                }
            }
        }
    }

    /// The variable that each buffer holds. All ops of an assignment carry its variable's name, but
    /// only the outermost expression that fills a buffer is the variable's value.
    fn variables(&self, module: &'m Module) -> BTreeMap<Region, &'m str> {
        let fillers = self.fillers.iter().filter(|(region, _)| {
            matches!(region, Region::Buffer(_)) && !self.scratch.contains(region)
        });
        let named = fillers.filter_map(|(&region, (op, _))| {
            let frame = op.location.in_source()?;
            let (line, depth) = module
                .expression(&op.location)
                .map_or((frame.site.line, 0), |it| (it.statement_line, it.depth));
            Some((region, frame.name.as_deref()?, (&frame.site.file, line), depth))
        });
        let mut least = BTreeMap::new();
        for (_, _, statement, depth) in named.clone() {
            let known = least.entry(statement).or_insert(depth);
            *known = depth.min(*known);
        }
        let outermost = named.filter(|(_, _, statement, depth)| least[statement] == *depth);
        outermost.map(|(region, variable, ..)| (region, variable)).collect()
    }

    pub fn name_buffers(&self, module: &'m Module, program: &mut Program) {
        let variables = self.variables(module);
        let assigned: BTreeSet<&str> =
            self.fillers.values().filter_map(|(op, _)| op.location.name()).collect();
        for (region, buffer) in (0..=u16::MAX).map(Region::Buffer).zip(&mut program.buffers) {
            buffer.hidden = self.scratch.contains(&region);
            // The compiler gives all tiles of one type the location of the first. So the name in a
            // buffer's own location counts only if no op has it, as with a buffer of `bl.alloc`.
            let is_declared = !buffer.name.is_empty() && !assigned.contains(&*buffer.name);
            if is_declared && !buffer.hidden {
                continue;
            }
            let filler = self.fillers.get(&region);
            buffer.site = filler.map_or(buffer.site, |&(_, site)| site);
            let expression = filler.and_then(|(op, _)| module.expression(&op.location));
            let line = program.sites.get(buffer.site.0 as usize).map_or(0, |site| site.line);
            let tensor = match self.tensors.get(&region) {
                Some(&Region::Tensor(tensor)) => Some(&program.tensors[usize::from(tensor)]),
                _ => None,
            };
            buffer.name = match (variables.get(&region), tensor) {
                _ if buffer.hidden => "scratch".into(),
                (Some(&variable), _) => variable.into(),
                (_, Some(tensor)) if tensor.role.is_callers() || expression.is_none() => {
                    format!("{}_tile", tensor.name.trim_start_matches("launch."))
                }
                _ => expression.map_or_else(|| format!("line{line}_tile"), |it| it.text.clone()),
            };
        }
    }
}

impl Lowerer<'_> {
    /// Attributes a move from `tensor` into `tile` to the user's load. The compiler may give the move
    /// the location of its pointers or of the product that reads it. Then the tile's own location is
    /// that of the load, unless the tile shares it with one of the same type from another tensor.
    pub fn move_to_load_of(&mut self, tensor: &View, tile: &View) {
        let Some(frame) = self.op.location.in_python() else { return };
        if let Some(load) =
            self.module.expression(&self.op.location).and_then(|it| it.access.clone())
        {
            let site = self.out.expression_id(frame.site.clone(), Some(load));
            self.uses.loads.entry(site).or_insert_with(|| tensor.regions.clone());
            return self.move_to_site(site);
        }
        for region in &tile.regions {
            if let Some(&(allocation, site)) = self.uses.allocations.get(region)
                && *self.uses.loads.entry(site).or_insert_with(|| tensor.regions.clone())
                    == tensor.regions
            {
                self.uses.fillers.insert(*region, (allocation, site));
                self.move_to_site(site);
            }
        }
    }

    /// Attributes a move into `view` to the user's store, if the view is of one of the kernel's
    /// arguments. The compiler gives a fixpipe the location of the product, or of the loop around it.
    pub fn move_to_store_of(&mut self, id: ValueId, view: &View) {
        let is_argument = |region: &Region| match *region {
            Region::Tensor(at) => self.out.program().tensors[usize::from(at)].role.is_callers(),
            _ => false,
        };
        if let Some(maker) =
            self.uses.views.get(&id).filter(|_| view.regions.iter().any(is_argument))
            && let Some(frame) = maker.location.in_python()
            && let Some(expression) = self.module.expression(&maker.location)
        {
            let text = expression.access.as_ref().unwrap_or(&expression.text).clone();
            let site = self.out.expression_id(frame.site.clone(), Some(text));
            self.move_to_site(site);
        }
    }

    /// Notes the current op as the filler of each buffer that it is the first to work on.
    pub fn note_operands(&mut self) {
        let filler = (self.op, self.site());
        for operand in &self.op.operands {
            let Some(Value::View(view)) = &self.values[operand.0] else { continue };
            for &region in &view.regions {
                self.uses.fillers.entry(region).or_insert(filler);
            }
        }
    }
}
