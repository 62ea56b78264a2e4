//! All that is fixed for the length of one launch: the compiled program, where its tensors and buffers
//! lie, what its data can control, and the hardware that it occupies.

mod cache;
mod dataflow;
mod regions;
mod threads;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use bevy_ecs::prelude::{Resource, World};
pub use cache::PlanCache;
pub(crate) use regions::{Extent, Regions};
use tiletime_isa::instr::Opcode;
use tiletime_isa::limits::BLOCKS;
use tiletime_isa::recording::{CoreId, Recording};
use tiletime_isa::{CoreKind, Named, Program, Region, Space};
use tiletime_models::Chip;

use self::dataflow::Dataflow;
use self::threads::Helpers;
use crate::code::{Code, Effect};
use crate::launch::{Inputs, LaunchError, Options, Undefined};
use crate::world::{Blueprint, Core, CoreSpec, Layout, MAX_PIPES, Memory, PipeSpec, Plugin};

/// The plan, as both of a launch's worlds hold it.
#[derive(Clone, Resource)]
pub(crate) struct SharedPlan(pub Arc<Plan>);

impl Deref for SharedPlan {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.0
    }
}

pub(crate) struct Plan {
    /// The declarations; the statements are in `codes`.
    pub program: Program,
    pub chip: Chip,
    pub options: Options,
    pub scalars: Vec<u64>,
    pub codes: Arc<[Code]>,
    /// What the cores follow in place of `codes`, in a replay.
    pub recording: Option<Arc<Recording>>,
    pub regions: Regions,
    pub flow: Dataflow,
    /// Whether the sink wants to know which bytes each instruction touches.
    pub notes_touches: bool,
    /// Whether the repetitions of a loop matter only for their time.
    pub folds_loops: bool,
    pub blocks: u32,
    /// For each storage, the bytes that start undefined.
    pub undefined: Vec<Option<Undefined>>,
    /// For each tensor, whether L2 holds most of it at the launch.
    in_l2: Vec<bool>,
    pub blueprint: Blueprint,
    /// The cores, pipes and on-chip memories of a slot, as its [`Layout`] has them.
    pub cores: Vec<CoreSpec>,
    pub pipes: Vec<PipeSpec>,
    pub memories: Vec<Memory>,
    pub has_semaphores: bool,
    /// By space, whether scalar units can load and store there.
    pub scalar_reaches: [bool; Space::ALL.len()],
    helpers: Helpers,
}

impl Plan {
    /// Plans a launch, and spawns the hardware for it in `world`.
    pub fn new<P: Plugin>(
        world: &mut World,
        (program, cache): (&Program, &PlanCache),
        chip: &Chip,
        inputs: &mut Inputs,
        options: &Options,
    ) -> Result<Plan, LaunchError> {
        let invalid = |message: String| Err(LaunchError::Invalid(message));
        if inputs.scalars.len() != program.scalars.len() {
            return invalid(format!("`{}` takes {} scalars", program.name, program.scalars.len()));
        }
        let own_count = || program.evaluate(&program.blocks, &|index| Some(inputs.scalars[index]));
        let blocks = match inputs.blocks.or_else(own_count) {
            Some(blocks) if blocks <= BLOCKS => blocks as u32,
            Some(blocks) => {
                return invalid(format!(
                    "{} blocks are asked for; the most is {BLOCKS}",
                    blocks as i64
                ));
            }
            None => return invalid("the number of blocks divides by zero".to_owned()),
        };
        let regions = Regions::new(program, inputs, options.values)?;
        let (mut cores, mut pipes, mut slots_per_group) = (Vec::new(), 0, u8::MAX);
        for (code, core) in program.cores.iter().enumerate() {
            let (count, kind, name) = (core.count, core.kind, &chip.name);
            let present = chip.cores.get(&kind).map_or(0, |cores| cores.per_group);
            if count > present {
                return invalid(format!(
                    "a block needs {count} {kind} cores, and {name} groups {present}"
                ));
            }
            slots_per_group = slots_per_group.min(present / count.max(1));
            cores.extend((0..count).map(|sub| Core { kind, sub, code }));
            pipes += usize::from(count) * chip.cores.get(&kind).map_or(0, |it| it.pipes.len());
        }
        if pipes > MAX_PIPES {
            return invalid(format!("a block on {} has more than {MAX_PIPES} pipes", chip.name));
        }
        let (codes, recording) = (cache.codes(program), inputs.recording.clone());
        let mut planned_bytes = BTreeMap::new();
        for buffer in &regions.buffers {
            let end: &mut u64 = planned_bytes.entry(buffer.space).or_default();
            *end = buffer.columns().end.max(*end);
        }
        let blueprint = Blueprint {
            slots: chip.groups.saturating_mul(slots_per_group.into()).min(blocks) as usize,
            cores,
            planned_bytes,
            unreserved: program.unreserved.clone(),
            has_threads: recording.as_ref().is_some_and(|it| it.head.has_threads)
                || codes.iter().any(Code::has_threads),
        };
        blueprint.spawn::<P>(chip, world);
        let Layout { cores, pipes, memories, has_semaphores } = Layout::of(world);
        let sinks = || options.sink.iter().flat_map(|sink| sink.lock());
        let mut plan = Plan {
            program: program.declarations(),
            chip: chip.clone(),
            options: Options { values: options.values && recording.is_none(), ..options.clone() },
            scalars: inputs.scalars.clone(),
            codes,
            flow: cache.flow(program, &regions, &inputs.storages).with(recording.as_deref()),
            recording,
            in_l2: regions.views.iter().map(|view| inputs.warmth.holds_most_of(view)).collect(),
            regions,
            notes_touches: sinks().any(|sink| sink.wants_touches()),
            folds_loops: false,
            blocks,
            undefined: inputs.storages.iter().map(|storage| storage.undefined.clone()).collect(),
            blueprint,
            cores,
            pipes,
            memories,
            has_semaphores,
            scalar_reaches: std::array::from_fn(|at| {
                let space = Space::ALL[at];
                space == Space::Gm || chip.memories.get(&space).is_some_and(|it| it.scalar_access)
            }),
            helpers: Helpers::default(),
        };
        let wants_only_time = !(options.values || options.checks || options.is_watched());
        plan.folds_loops = wants_only_time
            && plan.recording.is_none()
            && sinks().all(|sink| sink.takes_repeats())
            && !plan.order_of_blocks_matters();
        Ok(plan)
    }

    /// Whether a result can depend on how far each block gets in one turn.
    fn order_of_blocks_matters(&self) -> bool {
        let is_ordered = |effect: &Effect| {
            matches!(
                effect,
                Effect::Print(_) | Effect::Issue { opcode: Opcode::WaitWord | Opcode::SetWord, .. }
            )
        };
        self.flow.polls
            || self.rewrites_what_controls()
            || self.codes.iter().any(|code| code.has_effect(&is_ordered))
    }

    /// Whether the tensor that `pointer` is in counts as held by L2, for accesses that are not followed through it.
    pub fn starts_in_l2(&self, pointer: i64) -> bool {
        self.options.warm
            || matches!(Region::split(pointer), Some((Region::Tensor(tensor), _))
                if self.in_l2.get(usize::from(tensor)) == Some(&true))
    }

    /// How many blocks the chip holds at once.
    pub fn slots(&self) -> usize {
        self.blueprint.slots
    }

    /// One past the last byte that a buffer takes in `space`.
    pub fn planned_bytes(&self, space: Space) -> u64 {
        self.blueprint.planned_bytes.get(&space).copied().unwrap_or(0)
    }

    /// How a recording names one of a block's cores.
    pub fn core_id(&self, block: u32, core: usize) -> CoreId {
        CoreId { block, kind: self.cores[core].kind, sub: self.cores[core].sub }
    }

    /// Whether what is written to `region` has to be computed.
    #[inline]
    pub fn needs_values(&self, region: Region) -> bool {
        self.options.values || self.flow.controls(region)
    }

    /// Whether the kernel writes an allocation whose contents can decide an address or a branch.
    pub fn rewrites_what_controls(&self) -> bool {
        let mut tensors = (0..).map(Region::Tensor).zip(&self.regions.views);
        tensors.any(|(tensor, view)| self.flow.controls(tensor) && self.is_written(view.storage))
    }

    /// The tensors that are views of one storage.
    pub fn tensors_in(&self, storage: usize) -> impl Iterator<Item = Region> {
        let views = self.regions.views.iter().zip(0..);
        views.filter(move |(view, _)| view.storage == storage).map(|(_, at)| Region::Tensor(at))
    }

    /// Whether the kernel can write a storage.
    pub fn is_written(&self, storage: usize) -> bool {
        self.tensors_in(storage).any(|tensor| self.flow.is_written(tensor))
    }

    /// The block's cores of one kind, as indices into [`Self::cores`].
    pub fn cores_of(&self, kind: CoreKind) -> impl Iterator<Item = usize> {
        (0..self.cores.len()).filter(move |&core| self.cores[core].kind == kind)
    }
}
