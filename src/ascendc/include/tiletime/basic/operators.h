// What the vendor's build gives an operator's kernel: its kind of task, tiling data and workspace.
#pragma once
#include "tiletime/basic/copy.h"
#include "tiletime/basic/pipe.h"
#include "tiletime/basic/vector.h"
#include "tiletime/tiling/data.h"
#ifdef TILETIME_OPERATOR
#include "tiletime/tiling/codes.h"
#endif

// Each is the numbers of cube and vector cores in a block.
#define KERNEL_TYPE_AIV_ONLY 0, 1
#define KERNEL_TYPE_AIC_ONLY 1, 0
#define KERNEL_TYPE_MIX_AIV_1_0 0, 1
#define KERNEL_TYPE_MIX_AIC_1_0 1, 0
#define KERNEL_TYPE_MIX_AIC_1_1 1, 1
#define KERNEL_TYPE_MIX_AIC_1_2 1, 2
#define KERNEL_TASK_TYPE_DEFAULT(...) __tt_cores(-1, __VA_ARGS__)
#define KERNEL_TASK_TYPE(key, ...) __tt_cores(key, __VA_ARGS__)
#define TILING_KEY_IS(key) (uint64_t(TILING_KEY_VAR) == uint64_t(key))
#define TILING_KEY_LIST(...) ::tiletime::has_key(__VA_ARGS__)
// The vendor's build defines this for each key in turn, and a kernel may test it with #if.
#ifndef TILING_KEY_VAR
#define TILING_KEY_VAR __tt_tiling_key()
#endif

#define PRELOAD(lines) ::icache_preload(lines)
struct OpSystemRunCfg {
    uint64_t l2Cacheoffset;
};

namespace tiletime {
template <class... Keys>
bool has_key(Keys... keys) {
    return (TILING_KEY_IS(keys) || ...);
}
template <class T>
T read_tiling(const void* from) {
    T tiling;
    __builtin_memcpy((void*)&tiling, __builtin_assume_aligned(from, 8), sizeof tiling);
    return tiling;
}
template <class Own, class Hosts>
auto read_registered(Own*, Hosts*, const void* from) {
    using T = std::conditional_t<std::is_void_v<Own>, Hosts, Own>;
    TILETIME_LACKS(
        std::is_void_v<T>,
        "`GET_TILING_DATA` with neither `REGISTER_TILING_DEFAULT` nor the operator's tiling header among the sources");
    if constexpr (!std::is_void_v<T>) return read_tiling<T>(from);
}
}  // namespace tiletime

// The tiling structure is the one that the kernel registers, or else that of the host's tiling header.
namespace optiling {
void registered_tiling(...);
}
constexpr void* tiletime_tiling = nullptr;
#define REGISTER_TILING_DEFAULT(...) __VA_ARGS__* const tiletime_tiling = nullptr
#define REGISTER_TILING_FOR_TILINGKEY(...)
#define REGISTER_NONE_TILING
#define GET_TILING_DATA_WITH_STRUCT(Type, name, from) Type name = ::tiletime::read_tiling<Type>(from)
#define GET_TILING_DATA(name, from)          \
    auto name = ::tiletime::read_registered( \
        tiletime_tiling, (decltype(optiling::registered_tiling(::tiletime::Rank<0>{}))*)nullptr, from)
#define GET_TILING_DATA_PTR_WITH_STRUCT(Type, name, from) const Type* name = (const Type*)(from)
#define GET_TILING_DATA_MEMBER(Type, member, name, from) auto name = ((const Type*)(from))->member

namespace AscendC {
// The first part of a workspace is the vendor's libraries'. Ours keep their state elsewhere.
constexpr uint64_t RESERVED_WORKSPACE = 16 << 20;
namespace detail {
static uint8_t* system_workspace;
}
inline void SetSysWorkspace(uint8_t* workspace) { detail::system_workspace = workspace; }
inline void SetSysWorkspaceForce(uint8_t* workspace) { SetSysWorkspace(workspace); }
inline void SetSysWorkSpacePtr(uint8_t* workspace) { SetSysWorkspace(workspace); }
inline uint8_t* GetUserWorkspace(uint8_t* workspace) { return workspace + RESERVED_WORKSPACE; }

template <class T>
struct TensorDesc {
    uint64_t* shape = nullptr;
    uint64_t rank = 0, index = 0;
    T* data = nullptr;

    void SetShapeAddr(uint64_t* extents) { shape = extents; }
    uint64_t GetDim() const { return rank; }
    uint64_t GetIndex() const { return index; }
    uint64_t GetShape(uint32_t axis) const { return shape[axis]; }
    T* GetDataPtr() const { return data; }
    GlobalTensor<T> GetDataObj() const {
        uint64_t count = 1;
        for (uint64_t axis = 0; axis < rank; ++axis) count *= shape[axis];
        return {long(data), count};
    }
};
// A list of tensors is words: the offset of their addresses; for each tensor its rank and its extents; and
// those addresses. The high half of the first rank is the count, or else that of the last is its index.
class ListTensorDesc {
    const uint64_t* list = nullptr;

    uint32_t rank() const { return list[1]; }

  public:
    ListTensorDesc(void* data = nullptr, uint32_t = ~0u, uint32_t = ~0u) { Init(data); }
    void Init(void* data, uint32_t = ~0u, uint32_t = ~0u) { list = static_cast<const uint64_t*>(data); }
    uint32_t GetSize() const { return list[1] >> 32 ?: (list[list[0] / 8 - tt::most(rank() + 1, 2)] >> 32) + 1; }
    template <class T>
    T* GetDataPtr(uint32_t index) const {
        return reinterpret_cast<T*>(list[list[0] / 8 + index]);
    }
    template <class T>
    void GetDesc(TensorDesc<T>& desc, uint32_t index) const {
        desc.rank = rank(), desc.index = index, desc.data = GetDataPtr<T>(index);
        for (uint32_t axis = 0; axis < rank(); ++axis) desc.shape[axis] = list[2 + index * (rank() + 1) + axis];
    }
};

template <class T>
void Fill(GlobalTensor<T>& dst, uint64_t count, tt::Same<T> value) {
    if constexpr (tt::on_cube) {
        if (__tt_vectors() == 0)
            __tt_warn("uninit", "a cube core skips this Fill of {}, and the kernel has no vector core to carry it out",
                      "fill it from the host with aclrtMemset, or give the kernel a vector core", dst.pointer);
        return;
    }
    LocalTensor<T> scratch;
    PopStackBuffer<T, TPosition::LCM>(scratch);
    const long chunk = tt::least(scratch.GetSize(), count);
    if (chunk == 0)
        return count == 0 ? void()
                          : __tt_fault("capacity", "no UB is left for filling {}",
                                       "fill it before InitBuffer takes all of UB", dst.pointer);
    tt::drain(PIPE_ALL);
    Duplicate(scratch, value, chunk);
    tt::order(tt::Pipe::V, tt::Pipe::Mte3);
    for (long done = 0; done < count; done += chunk) {
        tt::copy_rows({.bytes = tt::bytes_of<T>(tt::least(chunk, count - done))}, dst[done].located(),
                      scratch.located());
    }
    tt::drain(PIPE_ALL);
}
template <class T>
void InitGlobalMemory(GlobalTensor<T> dst, uint64_t count, tt::Same<T> value) {
    Fill(dst, count, value);
}
template <class T>
void InitOutput(GlobalTensor<T> dst, uint32_t count, tt::Same<T> value = 0) {
    Fill(dst, count, value);
}
}  // namespace AscendC

inline uint8_t* GetSysWorkSpacePtr() {
    return AscendC::detail::system_workspace ?: (uint8_t*)__tt_zeroed("system workspace", 32);
}
namespace AscendC {
using ::GetSysWorkSpacePtr;
}
