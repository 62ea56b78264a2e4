//! Our headers, which travel inside the library and are written to the cache for clang to read.
//!
//! To add a call, write it on `tiletime/vector.h`, `moves.h` or `reg/core.h`, and list a new file here.
//! Refuse a form at compile time with `TILETIME_LACKS`, and a value at run time with `__tt_refuse`.

use std::path::{Path, PathBuf};

use tiletime_frontends::ascendc::instructions_header;

use super::cache::{Cache, digest};
use crate::Error;

macro_rules! embedded {
    ($($name:literal,)+) => { &[$(($name, include_str!(concat!("include/", $name)))),+] };
}

const HEADERS: &[(&str, &str)] = embedded![
    "acl/acl.h",
    "ascendc/host_api/tiling/template_argument.h",
    "assert.h",
    "c_api/asc_simd.h",
    "kernel_operator.h",
    "lib/matmul_intf.h",
    "opdev/fp16_t.h",
    "securec.h",
    "tensor_api/tensor.h",
    "tikicpulib.h",
    "tiletime/advanced/activation.h",
    "tiletime/advanced/gradients.h",
    "tiletime/advanced/host.h",
    "tiletime/advanced/math.h",
    "tiletime/advanced/norms.h",
    "tiletime/advanced/quantise.h",
    "tiletime/advanced/random.h",
    "tiletime/advanced/rows.h",
    "tiletime/advanced/scratch.h",
    "tiletime/advanced/select.h",
    "tiletime/advanced/shapes.h",
    "tiletime/advanced/softmax.h",
    "tiletime/advanced/sort.h",
    "tiletime/advanced/tiling.h",
    "tiletime/advanced/welford.h",
    "tiletime/basic/cast.h",
    "tiletime/basic/common.h",
    "tiletime/basic/compare.h",
    "tiletime/basic/copy.h",
    "tiletime/basic/cores.h",
    "tiletime/basic/cube.h",
    "tiletime/basic/debug.h",
    "tiletime/basic/fixpipe.h",
    "tiletime/basic/gather.h",
    "tiletime/basic/img2col.h",
    "tiletime/basic/lanes.h",
    "tiletime/basic/nddma.h",
    "tiletime/basic/operators.h",
    "tiletime/basic/pipe.h",
    "tiletime/basic/queues.h",
    "tiletime/basic/reduce.h",
    "tiletime/basic/scalar.h",
    "tiletime/basic/slices.h",
    "tiletime/basic/slots.h",
    "tiletime/basic/sort.h",
    "tiletime/basic/sync.h",
    "tiletime/basic/tensor.h",
    "tiletime/basic/traits.h",
    "tiletime/basic/vector.h",
    "tiletime/c_api/common.h",
    "tiletime/c_api/moves.h",
    "tiletime/c_api/registers.h",
    "tiletime/c_api/vector.h",
    "tiletime/cce/convert.h",
    "tiletime/cce/cube.h",
    "tiletime/cce/moves.h",
    "tiletime/cce/rearrange.h",
    "tiletime/cce/register_compute.h",
    "tiletime/cce/register_memory.h",
    "tiletime/cce/register_types.h",
    "tiletime/cce/scalar.h",
    "tiletime/cce/sync.h",
    "tiletime/cce/vector.h",
    "tiletime/core.h",
    "tiletime/cube.h",
    "tiletime/hidden.h",
    "tiletime/host.h",
    "tiletime/intrinsics.h",
    "tiletime/matmul/config.h",
    "tiletime/matmul/engine.h",
    "tiletime/matmul/job.h",
    "tiletime/matmul/mailbox.h",
    "tiletime/matmul/matmul.h",
    "tiletime/matmul/operand.h",
    "tiletime/matmul/server.h",
    "tiletime/modes.h",
    "tiletime/moves.h",
    "tiletime/patches.h",
    "tiletime/position.h",
    "tiletime/prelude.h",
    "tiletime/rearrange.h",
    "tiletime/reg/arrange.h",
    "tiletime/reg/compute.h",
    "tiletime/reg/core.h",
    "tiletime/reg/memory.h",
    "tiletime/registers.h",
    "tiletime/simt/math.h",
    "tiletime/simt/older.h",
    "tiletime/simt/threads.h",
    "tiletime/standard.h",
    "tiletime/tensors/layouts.h",
    "tiletime/tiling/codes.h",
    "tiletime/tiling/data.h",
    "tiletime/tiling/matmul.h",
    "tiletime/tiling/platform.h",
    "tiletime/vector.h",
    "tiling/tiling_api.h",
];

/// For some of our headers, the paths of the vendor's that they also stand for.
const ALIASES: &[(&str, &str)] = &[
    ("acl/acl.h", "acl/acl_base.h acl/acl_rt.h runtime/rt.h runtime/rt_ffts.h"),
    (
        "kernel_operator.h",
        "kernel_operator_intf.h kernel_basic_intf.h kernel_vec_intf.h kernel_cube_intf.h kernel_tensor.h \
         kernel_tpipe.h kernel_type.h kernel_common.h kernel_utils.h kernel_log.h \
         utils/debug/asc_printf.h utils/debug/asc_assert.h \
         utils/debug/asc_dump.h utils/debug/asc_time.h kernel_operator_list_tensor_intf.h \
         kernel_macros.h kernel_event.h",
    ),
    (
        "tiletime/advanced/tiling.h",
        "register/tilingdata_base.h kernel_tiling/kernel_tiling.h adv_api/kernel_tiling.h",
    ),
    (
        "tiletime/tiling/platform.h",
        "platform/platform_ascendc.h tiling/platform/platform_ascendc.h \
         utils/tiling/platform/platform_ascendc.h",
    ),
    ("tiletime/simt/math.h", "simt_api/asc_simt.h"),
    (
        "lib/matmul_intf.h",
        "lib/matmul/matmul.h lib/matrix/matmul/matmul.h adv_api/matmul_intf.h \
         lib/matrix/matmul/tiling.h lib/matmul/tiling.h adv_api/kernel_api.h",
    ),
    ("tiling/tiling_api.h", "adv_api/tiling_api.h lib/matmul/matmul_tiling.h"),
    ("tensor_api/tensor.h", "include/tensor_api/tensor.h"),
    ("opdev/fp16_t.h", "opdev/bfloat16.h"),
    ("securec.h", "toolchain/slog.h"),
];

/// The folders in which the vendor has the parts of an API, with our header that has the whole of it.
const PARTS: [(&str, &str); 6] = [
    ("adv_api/matmul/", "lib/matmul_intf.h"),
    ("adv_api/", "kernel_operator.h"),
    ("basic_api/", "kernel_operator.h"),
    ("impl/dav_", "kernel_operator.h"),
    ("simt_api/", "tiletime/simt/math.h"),
    ("c_api/", "c_api/asc_simd.h"),
];
/// Where the stand-ins for those parts go, which is searched last.
pub(super) const STAND_INS: &str = "parts";

/// Writes a stand-in for a part of an API that a program includes, and says whether `name` was one that had none.
pub(super) fn stand_in(cache: &Cache, folder: &Path, name: &str) -> Result<bool, Error> {
    let path = folder.join(STAND_INS).join(name);
    let whole = PARTS.iter().find(|(start, _)| name.starts_with(start));
    match whole.filter(|_| !name.contains("..") && !name.contains("hccl") && !path.exists()) {
        Some((_, ours)) => {
            cache.write(&path.to_string_lossy(), &format!("#include <{ours}>\n")).map(|_| true)
        }
        None => Ok(false),
    }
}

/// Writes the headers unless they are there, and returns their folder. That includes the launch stub
/// of each kernel whose header one of the `sources` names.
pub(super) fn install(cache: &Cache, sources: &[Vec<u8>]) -> Result<PathBuf, Error> {
    let instructions = instructions_header();
    let folder = format!("include-{}", digest((HEADERS, ALIASES, &instructions)));
    let write = |name: &str, text: &str| cache.write(&format!("{folder}/{name}"), text).map(drop);
    write("tiletime/isa.h", &instructions)?;
    HEADERS.iter().try_for_each(|(name, text)| write(name, text))?;
    for (ours, theirs) in ALIASES {
        theirs
            .split_whitespace()
            .try_for_each(|name| write(name, &format!("#include <{ours}>\n")))?;
    }
    for source in sources {
        for rest in String::from_utf8_lossy(source).split("aclrtlaunch_").skip(1) {
            let kernel = rest.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').next();
            if let Some(kernel) = kernel.filter(|kernel| rest[kernel.len()..].starts_with(".h")) {
                let stub = format!(
                    "inline constexpr auto aclrtlaunch_{kernel} = ACLRT_LAUNCH_KERNEL({kernel});"
                );
                write(
                    &format!("aclrtlaunch_{kernel}.h"),
                    &format!("#pragma once\n#include <acl/acl.h>\n{stub}\n"),
                )?;
            }
        }
    }
    Ok(cache.folder.join(folder))
}
