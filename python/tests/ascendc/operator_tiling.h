// A host's tiling header, whose macros have no semicolons.
#include "register/tilingdata_base.h"
#include "tiling/tiling_api.h"

namespace optiling {
const std::array<int, 2> LENGTHS = {48, 64};
BEGIN_TILING_DATA_DEF(Rows)
TILING_DATA_FIELD_DEF(uint64_t, length)
END_TILING_DATA_DEF
REGISTER_TILING_DATA_CLASS(RowsOp, Rows)
BEGIN_TILING_DATA_DEF(ShiftTiling)
TILING_DATA_FIELD_DEF_STRUCT(SoftMaxTiling, unused)
TILING_DATA_FIELD_DEF_STRUCT(Rows, rows)
END_TILING_DATA_DEF
REGISTER_TILING_DATA_CLASS(Shift, ShiftTiling)
}  // namespace optiling
