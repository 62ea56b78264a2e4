// The host's side of the high-level calls. Ours need no tiling, and little scratch memory.
#pragma once
#include "tiletime/tiling/data.h"

namespace AscendC::tiling {
// It has the size of the vendor's, so that structures which hold one keep their layout.
BEGIN_TILING_DATA_DEF(SoftMaxTiling)
TILING_DATA_FIELD_DEF_ARR(uint32_t, 16, unused);
END_TILING_DATA_DEF;
}  // namespace AscendC::tiling

using AscendC::tiling::SoftMaxTiling;
namespace optiling {
using ::SoftMaxTiling;
}
