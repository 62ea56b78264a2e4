//! One launch of a kernel: its arguments, its run and its outputs.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tiletime_frontends::hivm::GRID;
use tiletime_isa::DType;
use tiletime_isa::limits::TENSOR_BYTES;
use tiletime_isa::recording::Recording;
use tiletime_sim::{Inputs, TensorView};
use tiletime_traces::format_bytes;

use crate::array::Random;
use crate::binding::{declared_shape, reinterpret, resolve_scalars};
use crate::progress::LaunchBar;
use crate::why::{self, Named};
use crate::{
    Array, Bytes, Capture, Card, Chip, Error, Kernel, Number, Options, Question, Run, Span,
    Storage, Why,
};

/// A tensor that lies in a [`Storage`], which other tensors may share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    /// What [`Launch::add_storage`] returned.
    pub storage: usize,
    /// The offset of its first byte there.
    pub offset: u64,
    /// The distance from its first byte to one past its last.
    pub bytes: u64,
    /// The type of its elements.
    pub dtype: DType,
    /// Its shape.
    pub shape: Vec<u64>,
    /// The elements from one index to the next along each axis; empty if it is dense.
    pub strides: Vec<u64>,
}

/// The arguments of a launch, bound by name. Running it changes its tensors in place.
///
/// A scalar that is not given takes the dimension of a tensor that it names, or else its default.
pub struct Launch<'k> {
    kernel: &'k Kernel,
    inputs: Inputs,
    /// The shape of each tensor that is bound, in the elements that the kernel takes.
    shapes: Vec<Option<Vec<u64>>>,
    /// Each as its caller gave it.
    views: Vec<Option<View>>,
    scalars: Vec<Option<u64>>,
    /// What its last run used and left in L2, if it followed other launches.
    left_in_l2: Vec<TensorView>,
}

impl<'k> Launch<'k> {
    pub(crate) fn new(kernel: &'k Kernel) -> Launch<'k> {
        let program = kernel.program();
        Launch {
            kernel,
            inputs: Inputs { tensors: vec![None; program.tensors.len()], ..Inputs::default() },
            shapes: vec![None; program.tensors.len()],
            views: vec![None; program.tensors.len()],
            scalars: vec![None; program.scalars.len()],
            left_in_l2: Vec::new(),
        }
    }

    /// The launch that `recording` holds. `kernel` is the program of its head.
    pub(crate) fn of_recording(
        kernel: &'k Kernel,
        recording: Arc<Recording>,
    ) -> Result<Launch<'k>, Error> {
        let program = kernel.program();
        let shape = |tensor| Ok(Some(declared_shape(program, tensor, &[])?.unwrap_or_default()));
        let shapes = program.tensors.iter().map(shape).collect::<Result<_, Error>>()?;
        Ok(Launch { inputs: Inputs::of_recording(recording)?, shapes, ..Launch::new(kernel) })
    }

    /// Gives a tensor parameter an array of its own.
    pub fn tensor(&mut self, name: &str, array: Array) -> Result<(), Error> {
        let (dtype, shape) = (array.dtype(), array.shape().to_vec());
        let bytes = array.bytes().len() as u64;
        let storage = self.add_storage(Storage::new(array.into_bytes()));
        self.view(name, View { storage, offset: 0, bytes, dtype, shape, strides: Vec::new() })
    }

    /// Adds an allocation for [`View`]s to lie in, and returns its index.
    #[doc(hidden)]
    pub fn add_storage(&mut self, storage: Storage) -> usize {
        self.inputs.storages.push(storage);
        self.inputs.storages.len() - 1
    }

    /// Gives a tensor parameter a part of an allocation.
    #[doc(hidden)]
    pub fn view(&mut self, name: &str, view: View) -> Result<(), Error> {
        let at = self.kernel.tensor_index(name)?;
        let View { storage, offset, bytes, dtype, ref shape, .. } = view;
        let size = self.inputs.storages.get(storage).map(|of| of.bytes.size());
        if size.is_none_or(|size| offset.saturating_add(bytes) > size) {
            return Err(Error::Argument(format!("`{name}` lies outside its storage")));
        }
        self.shapes[at] = Some(reinterpret(&self.kernel.program().tensors[at], dtype, shape)?);
        self.inputs.tensors[at] = Some(TensorView { storage, offset, bytes });
        self.views[at] = Some(view);
        Ok(())
    }

    /// Gives a scalar parameter its value.
    pub fn scalar(&mut self, name: &str, value: impl Into<Number>) -> Result<(), Error> {
        let found = self.kernel.scalars().enumerate().find(|(_, scalar)| scalar.name == name);
        let (at, parameter) = found.ok_or_else(|| self.kernel.lacks("scalar", name))?;
        let value = value.into();
        if let Number::Integer(extent @ ..0) = value
            && GRID.contains(&name)
        {
            return Err(Error::Argument(format!("the grid has a negative extent, {extent}")));
        }
        self.scalars[at] = Some(value.bits(parameter)?);
        Ok(())
    }

    /// Launches this many blocks, in place of the number that the kernel states.
    pub fn blocks(&mut self, count: u64) {
        self.inputs.blocks = Some(count);
    }

    /// Launches a grid of X * Y * Z blocks. A Triton kernel also learns each extent.
    pub fn grid(&mut self, extents: [u64; 3]) -> Result<(), Error> {
        let blocks = extents.into_iter().try_fold(1, u64::checked_mul);
        let blocks =
            blocks.ok_or_else(|| Error::Argument("the grid has too many blocks".into()))?;
        if self.kernel.scalars().any(|scalar| scalar.name == GRID[0]) {
            return GRID
                .iter()
                .zip(extents)
                .try_for_each(|(name, extent)| self.scalar(name, extent));
        }
        self.blocks(blocks);
        Ok(())
    }

    /// Gives random data to each tensor of known shape that has none. A tensor's name is its seed.
    pub fn randomize_missing(&mut self) -> Result<(), Error> {
        let program = self.kernel.program();
        let scalars = resolve_scalars(program, &self.scalars, &self.shapes)?;
        let mut total = 0;
        for (at, tensor) in program.tensors.iter().enumerate() {
            if tensor.role.is_callers()
                && self.shapes[at].is_none()
                && let Some(shape) = declared_shape(program, tensor, &scalars)?
            {
                let (name, dtype) = (&tensor.name, tensor.dtype);
                let random = Random::new(dtype, &shape, name)?;
                total += random.size();
                if total > TENSOR_BYTES {
                    let need = format!("the tensors to be made up need {}", format_bytes(total));
                    let limit = format_bytes(TENSOR_BYTES);
                    return Err(Error::Argument(format!(
                        "with `{name}` {need}; the limit is {limit}"
                    )));
                }
                let (bytes, storage) = (random.size(), self.add_storage(Storage::new(random)));
                self.view(
                    name,
                    View { storage, offset: 0, bytes, dtype, shape, strides: Vec::new() },
                )?;
            }
        }
        Ok(())
    }

    /// Gives every scalar its value, and holds the tensors to their shapes.
    fn check_arguments(&mut self) -> Result<(), Error> {
        let program = self.kernel.program();
        self.inputs.scalars = resolve_scalars(program, &self.scalars, &self.shapes)?;
        for (tensor, given) in program.tensors.iter().zip(&self.shapes) {
            let name = &tensor.name;
            let cause = match (given, declared_shape(program, tensor, &self.inputs.scalars)?) {
                (None, _) if tensor.role.is_callers() => {
                    format!("the tensor `{name}` needs an array")
                }
                (Some(given), Some(wanted)) if *given != wanted => {
                    format!("`{name}` takes the shape {wanted:?}, but got {given:?}")
                }
                _ => continue,
            };
            return Err(Error::Argument(cause));
        }
        Ok(())
    }

    /// Where an element would get its value from if the launch ran now. It changes no tensor.
    pub fn why(
        &mut self,
        chip: &Chip,
        options: &Options,
        question: &Question,
    ) -> Result<Why, Error> {
        self.check_arguments()?;
        let program = self.kernel.program();
        let named = |(tensor, view)| {
            Named::new(program, &self.inputs.scalars, tensor, Option::as_ref(view))
        };
        let tensors =
            program.tensors.iter().zip(&self.views).map(named).collect::<Result<Vec<_>, _>>()?;
        let element = question.locate(self.kernel.name(), &tensors)?;
        let lineage = tiletime_sim::explain(program, chip, &mut self.inputs, options, element)?;
        let mut why = why::describe(&lineage, element, &tensors);
        why.notes.extend(self.merged_programs().map(|(programs, blocks)| {
            format!("the compiler runs {programs} programs on {blocks} blocks, so a block's number is no `program_id`")
        }));
        Ok(why)
    }

    /// The programs of a Triton kernel's grid and its blocks, if those are fewer.
    fn merged_programs(&self) -> Option<(u64, u64)> {
        let (program, values) = (self.kernel.program(), &self.inputs.scalars);
        let extents = self.kernel.scalars().zip(values).filter(|(it, _)| GRID.contains(&&*it.name));
        let programs = extents.map(|(_, &extent)| extent).reduce(u64::saturating_mul)?;
        let blocks = program.evaluate(&program.blocks, &|index| Some(values[index]))?;
        (blocks < programs).then_some((programs, blocks))
    }

    /// Checks the arguments and simulates the launch.
    pub fn run(&mut self, chip: &Chip, options: &Options) -> Result<Run, Error> {
        self.check_arguments()?;
        let mut engine = tiletime_sim::Options::clone(options);
        let selected = options.capture.as_deref().filter(|it| it.selects(self.kernel.name()));
        let mut question = options.why.as_deref();
        if options.capture.is_some() && selected.is_none() {
            (engine.record, engine.inspection, question) = (None, None, None);
        }
        let why = question.and_then(|asked| {
            self.why(chip, options, asked).inspect_err(|cause| asked.note_miss(cause)).ok()
        });
        let (started, program) = (Instant::now(), self.kernel.program());
        let analyzer = Arc::new(Mutex::new(selected.map(Capture::analyzer).unwrap_or_default()));
        engine.sink = Some(analyzer.clone());
        if options.shows_progress && engine.watcher.is_none() {
            engine.watcher = Some(Arc::new(LaunchBar::new(self.kernel.name())));
        }
        let cached = (program, &*self.kernel.cache);
        let outcome = tiletime_sim::simulate_again(cached, chip, &mut self.inputs, &engine)?;
        let mut run = Run::new(self.kernel.name(), chip, outcome, started.elapsed());
        run.why = why;
        run.note_warmth(&self.inputs.warmth, chip);
        self.kernel.annotate(&mut run);
        self.left_in_l2 = self.inputs.left_in_l2.take().unwrap_or_default();

        let retimes = run.errors().next().is_none() && options.retimes(run.instructions);
        let mut retime = |what_if| {
            retimes
                .then(|| tiletime_sim::retime(cached, chip, &mut self.inputs, options, what_if))?
        };
        let analyzer =
            std::mem::take(&mut *analyzer.lock().unwrap_or_else(PoisonError::into_inner));
        analyzer.add_range(&mut run, chip, program.vetted);
        let timeline = analyzer.finish(&mut run, chip, Some(self.kernel.language), &mut retime);
        if let Some((analysis, tuned)) = run.analysis.as_mut().zip(options.tuned.clone()) {
            analysis.advice.insert(0, tuned);
        }
        run.host_seconds = started.elapsed().as_secs_f64();
        selected
            .zip(timeline)
            .into_iter()
            .for_each(|(capture, timeline)| capture.keep(&run, timeline));
        Ok(run)
    }

    /// Runs the launch after those that `card` has seen, unless `options` say how warm it is. `origins`
    /// says where each storage lies among the host's allocations.
    #[doc(hidden)]
    pub fn run_on(
        &mut self,
        card: &Mutex<Card>,
        origins: &[Span],
        chip: &Chip,
        options: &Options,
    ) -> Result<Run, Error> {
        // A chip that has no L2 and no cost for cold code has nothing to keep.
        let keeps_nothing = chip.global.l2_capacity == 0 && chip.cold_us_per_group == 0.0;
        if options.warm || options.cold || keeps_nothing {
            return self.run(chip, options);
        }
        let card = || card.lock().unwrap_or_else(PoisonError::into_inner);
        self.inputs.warmth = card().begin_launch(chip, self.kernel.code_id(), origins);
        self.inputs.left_in_l2 = Some(Vec::new());
        let run = self.run(chip, options)?;
        card().end_launch(chip, origins, &self.left_in_l2);
        Ok(run)
    }

    /// A copy of what a contiguous tensor holds now.
    pub fn output(&self, name: &str) -> Result<Array, Error> {
        let at = self.kernel.tensor_index(name)?;
        let (Some(view), Some(shape)) = (self.inputs.tensors[at], &self.shapes[at]) else {
            return Err(Error::Argument(format!("the tensor `{name}` has no array")));
        };
        let storage = &self.inputs.storages[view.storage];
        if storage.unknown {
            return Err(Error::Argument(format!("`{name}` is unknown after a run without values")));
        }
        let bytes = &storage.bytes.as_bytes()[view.offset as usize..][..view.bytes as usize];
        Array::new(self.kernel.program().tensors[at].dtype, shape, bytes.to_vec())
    }

    /// The allocations, in the order in which they were added.
    #[doc(hidden)]
    pub fn storages(&self) -> &[Storage] {
        &self.inputs.storages
    }

    /// Gives one of the program's tensors, whatever its role, an allocation's first bytes as its one axis.
    pub(crate) fn lend(&mut self, tensor: usize, storage: Storage, bytes: u64) {
        let dtype = self.kernel.program().tensors[tensor].dtype;
        self.shapes[tensor] = Some(vec![bytes * 8 / u64::from(dtype.bits())]);
        let storage = self.add_storage(storage);
        self.inputs.tensors[tensor] = Some(TensorView { storage, offset: 0, bytes });
    }

    /// Gives back the allocations.
    pub(crate) fn into_storages(self) -> Vec<Storage> {
        self.inputs.storages
    }
}
