//! The largest inputs that are accepted. `docs/reference/limits.md` says what happens past one.

/// Tensors in a program, and likewise buffers.
pub const REGIONS: usize = 1 << 16;
/// Dimensions of a shape.
pub const RANK: usize = 16;
/// Variables in a program, with each element of an array counted.
pub const VARIABLE_ELEMENTS: u64 = 1 << 20;
/// Elements of one array.
pub const ARRAY_LEN: u32 = 1 << 16;
/// Threads of a SIMT function.
pub const THREADS: u64 = 2048;
/// Statements in a program, and lines in its text.
pub const STATEMENTS: usize = 1 << 24;
/// Statement lists inside one another.
pub const STATEMENT_DEPTH: usize = 100;
/// Expressions inside one another.
pub const EXPRESSION_DEPTH: usize = 200;

/// Bytes of a kernel file, a file of results, or a profiler's table.
pub const FILE_BYTES: u64 = 1 << 30;
/// Bytes of a recording's text that are held at once: its declarations and one section.
pub const RECORDING_PIECE_BYTES: usize = 1 << 28;
/// Bytes of a model file.
pub const MODEL_FILE_BYTES: u64 = 1 << 20;
/// Model files that extend one another.
pub const MODEL_DEPTH: usize = 32;
/// Regions, attributes, types and expressions of MLIR inside one another, aliases included.
pub const MLIR_DEPTH: usize = 96;
/// HIVM regions and calls inside one another. It leaves room for the loops that ops expand into.
pub const HIVM_DEPTH: usize = 48;
/// Operations of an HIVM kernel once its calls are inlined.
pub const HIVM_OPERATIONS: usize = 1 << 20;
/// Types and constants of LLVM IR inside one another.
pub const LLVM_DEPTH: usize = 200;
/// Operations of an Ascend C kernel on one kind of core, once its calls are inlined.
pub const ASCEND_C_INSTRUCTIONS: usize = 1 << 19;
/// Scalars of one struct or array that an Ascend C kernel handles as a value.
pub const ASCEND_C_AGGREGATE: u64 = 4096;
/// Nodes of TileLang's hand-off inside one another.
pub const TIR_DEPTH: usize = 200;

/// Bytes of a tensor file, of a buffer, of all the tensors that are made up for a launch, and of all
/// its workspaces.
pub const TENSOR_BYTES: u64 = 1 << 34;
/// Bytes of one allocation that a recording declares.
pub const RECORDED_STORAGE_BYTES: u64 = 1 << 36;
/// Blocks in a launch.
pub const BLOCKS: u64 = 1 << 24;
/// Loop turns of one core in one block, or of one vector function with each thread counted.
pub const LOOP_TURNS: u64 = 1 << 28;
/// Rows that one instruction moves. With strides of zero, bounds alone set no limit.
pub const REPETITIONS: u64 = 1 << 24;

/// Operations that `--why` keeps, in the blocks that it follows, which is about 2 GiB.
pub const TRACED_OPERATIONS: u32 = 1 << 24;

/// Findings of a launch. Further ones are counted with the last of their code.
pub const FINDINGS: usize = 1000;
/// Lines that a launch prints.
pub const PRINTED_LINES: usize = 100_000;
/// Events in the timelines of one capture together, which is about 2 GiB.
pub const TIMELINE_EVENTS: usize = 1 << 24;
