// Printing from a kernel.
#pragma once
#include "tiletime/basic/tensor.h"

namespace tiletime {
template <class T>
void dump(Located from, uint32_t number, uint32_t count) {
    if (from.space != Space::Gm && (from.space != Space::Ub || on_cube)) {
        if (on_cube == (from.space != Space::Ub))
            printf("DumpTensor %u: the scalar unit cannot read this memory", number);
        return;
    }
    drain(PIPE_ALL);
    for (uint32_t i = 0; i < count; ++i) {
        const T value = load<T>({from.pointer + i * sizeof(T)}, Caching::Bypass);
        std::is_integral_v<T> ? printf("DumpTensor %u: [%u] = %ld", number, i, long(value))
                              : printf("DumpTensor %u: [%u] = %f", number, i, float(value));
    }
}
}  // namespace tiletime

#define TILETIME_DUMP(name)                                        \
    template <class T, class Pointer>                              \
    void name(Pointer* from, uint32_t number, uint32_t count) {    \
        tiletime::dump<T>(tiletime::located(from), number, count); \
    }
TILETIME_DUMP(asc_dump)
TILETIME_DUMP(asc_dump_gm)
TILETIME_DUMP(asc_dump_ubuf)
TILETIME_DUMP(asc_dump_l1buf)
TILETIME_DUMP(asc_dump_cbuf)
#undef TILETIME_DUMP

namespace AscendC {
template <class... Values>
[[gnu::always_inline]] inline void PRINTF(const char* format, Values... values) {
    printf(format, values...);
}
template <class Tensor>
void DumpTensor(const Tensor& tensor, uint32_t number, uint32_t count, const ShapeInfo& = {}) {
    tt::dump<detail::Element<Tensor>>(tensor.located(), number, count);
}
template <class Tensor>
void DumpAccChkPoint(const Tensor& tensor, uint32_t number, uint32_t offset, uint32_t count) {
    DumpTensor(tensor[offset], number, count);
}
}  // namespace AscendC
