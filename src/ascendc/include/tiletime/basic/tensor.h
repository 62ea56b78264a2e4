// Tensors. Each has an alias mask, by which the front end orders what the vendor's compiler would.
// Its low bits stand for buffers on chip, and its top eight for allocations in global memory.
#pragma once
#include "tiletime/basic/common.h"

namespace AscendC {
namespace detail {
constexpr long BUFFER_IDS = tt::vec::SCRATCH_ID + 1;
constexpr long alias_of(long id) { return 1l << id; }
// A tensor at an address of the author's own has a bit for each stretch of UB that it meets.
constexpr long alias_of(long address, long bytes) {
    constexpr long stretch = 4608;
    return tt::low_bits(tt::least(tt::ceil_div(address + bytes, stretch), BUFFER_IDS)) &
           ~tt::low_bits(address / stretch);
}
// The size of a cube's tensor often leaves out the padding of its fractals, so it bounds nothing.
inline long place_at(long space, long address, long bytes) {
    return space == tt::Space::Ub ? __tt_place(space, address, tt::round_up(bytes, tt::BLOCK), 1, true)
                                  : tt::bare(space, address).pointer;
}
// What a tensor on chip is, whatever its type.
struct Storage : tt::At {
    uint32_t bytes = 0;
    TPosition position = TPosition::VECCALC;
    uint8_t id = 0;
    TTagType tag = 0;
};
// A tensor's `address_`, through which older kernels name its memory after InitBuffer. It is empty,
// and so lies where the tensor's storage does.
struct Placement {
    struct Position {
        void operator=(uint8_t position) {
            Storage& storage = *reinterpret_cast<Storage*>(this);
            const long address = storage.pointer - tt::bare(space_of(storage.position), 0).pointer;
            storage.position = TPosition(position);
            storage.pointer = tt::bare(space_of(storage.position), address).pointer;
        }
    };
    [[no_unique_address]] Position logicPos;
};
// What an operator between two tensors gives, until it is assigned to a third.
template <class Work>
struct Deferred {
    Work work;
};
template <class Work>
Deferred(Work) -> Deferred<Work>;
}  // namespace detail

struct ShapeInfo {
    ShapeInfo() = default;
    ShapeInfo(uint8_t rank, const uint32_t* extents, DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, extents, rank, extents, format) {}
    ShapeInfo(uint8_t rank, const uint32_t* extents, uint8_t originalRank, const uint32_t* original, DataFormat format)
        : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format) {
#pragma unroll
        for (int i = 0; i < K_MAX_DIM; ++i) {
            shape[i] = i < rank ? extents[i] : 0;
            originalShape[i] = i < originalRank ? original[i] : 0;
        }
    }
    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[K_MAX_DIM], originalShape[K_MAX_DIM];
    DataFormat dataFormat = DataFormat::ND;
};

// An address on chip, as older kernels make tensors from.
struct TBuffAddr {
    uint32_t dataLen = 0, bufferAddr = 0;
    void* bufferHandle = nullptr;
    uint8_t logicPos = uint8_t(TPosition::VECCALC);
};

template <class T>
class LocalTensor {
  public:
    using PrimType = T;
    [[no_unique_address]] detail::Placement address_;
    detail::Storage storage;

    LocalTensor() = default;
    explicit LocalTensor(const detail::Storage& storage) : storage(storage) {
        __tt_typed(storage.pointer, tt::dtype_of<T>);
    }
    LocalTensor(TPosition position, uint32_t address, uint32_t count)
        : LocalTensor(detail::Storage{{detail::place_at(detail::space_of(position), address, tt::bytes_of<T>(count)),
                                       detail::alias_of(address, tt::bytes_of<T>(count))},
                                      uint32_t(tt::bytes_of<T>(count)),
                                      position}) {}

    template <class Work>
    void operator=(const detail::Deferred<Work>& result) const {
        result.work(*this);
    }

    tt::At at() const { return storage; }
    tt::Located located() const { return {storage, detail::space_of(storage.position)}; }

    LocalTensor operator[](uint32_t offset) const {
        LocalTensor rest = *this;
        rest.storage.pointer += tt::bytes_of<T>(offset);
        rest.storage.bytes -= tt::bytes_of<T>(offset);
        return rest;
    }
    template <class U>
    LocalTensor<U> ReinterpretCast() const {
        LocalTensor<U> view;
        view.storage = storage;
        return view;
    }
    uint64_t GetPhyAddr(uint32_t offset = 0) const { return uint64_t(__tt_pointer((*this)[offset].storage.pointer)); }
    T GetValue(uint32_t index) const { return tt::load<T>((*this)[index].at()); }
    template <class S>
    void SetValue(uint32_t index, S value) const {
        tt::store((*this)[index].at(), T(value));
    }
    __ubuf__ T& operator()(uint32_t index) const {
        tt::touch(tt::Pipe::S, at());
        return *(__ubuf__ T*)__tt_pointer((*this)[index].storage.pointer);
    }
    int32_t GetPosition() const { return int32_t(storage.position); }
    uint32_t GetSize() const { return uint64_t(storage.bytes) * 8 / tt::bits_of<T>; }
    uint32_t GetLength() const { return storage.bytes; }
    void SetSize(uint32_t count) { storage.bytes = tt::bytes_of<T>(count); }
    void SetBufferLen(uint32_t bytes) { storage.bytes = bytes; }
    template <class U>
    void SetAddrWithOffset(const LocalTensor<U>& other, uint32_t offset) {
        storage = other[offset].storage;
    }
    void SetAddr(const detail::Placement& other) { storage = *reinterpret_cast<const detail::Storage*>(&other); }
    void SetAddr(const TBuffAddr& address) {
        const TPosition position = TPosition(address.logicPos);
        const long bytes = address.dataLen ?: TOTAL_UB_SIZE;
        storage = {{tt::bare(detail::space_of(position), address.bufferAddr).pointer,
                    detail::alias_of(address.bufferAddr, bytes)},
                   address.dataLen,
                   position};
    }
    void InitBuffer(uint32_t address, uint32_t count) { SetAddr({uint32_t(tt::bytes_of<T>(count)), address}); }
    void SetUserTag(TTagType tag) { storage.tag = tag; }
    TTagType GetUserTag() const { return storage.tag; }
    // Nothing here reads a tensor's shape, and GetShapeInfo is left out.
    void SetShapeInfo(const ShapeInfo&) {}
};

template <class T>
class GlobalTensor {
  public:
    using PrimType = T;
    union {
        long pointer = 0;
        T* address_;
    };
    uint64_t count = 0;
    bool bypasses_l2 = false;

    tt::At at() const { return {pointer, detail::alias_of(detail::BUFFER_IDS + ((pointer + (1l << 43)) >> 44 & 7))}; }
    tt::Located located() const { return {at(), tt::Space::Gm, bypasses_l2}; }

    void SetGlobalBuffer(const volatile T* buffer, uint64_t size = 0) {
        pointer = long(buffer), count = size;
        __tt_typed(pointer, tt::dtype_of<T>);
    }
    GlobalTensor operator[](uint64_t offset) const {
        GlobalTensor rest = *this;
        rest.pointer += tt::bytes_of<T>(offset);
        rest.count -= count ? offset : 0;
        return rest;
    }
    template <class U>
    GlobalTensor<U> ReinterpretCast() const {
        return {pointer, count * tt::bits_of<T> / tt::bits_of<U>, bypasses_l2};
    }
    T* GetPhyAddr(uint64_t offset = 0) const { return (T*)(*this)[offset].pointer; }
    T GetValue(uint64_t index) const { return tt::load<T>((*this)[index].at()); }
    void SetValue(uint64_t index, T value) const { tt::store((*this)[index].at(), value); }
    T& operator()(uint64_t index) const {
        tt::touch(tt::Pipe::S, at());
        return *GetPhyAddr(index);
    }
    uint64_t GetSize() const { return count; }
    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode) {
        bypasses_l2 = mode == CacheMode::CACHE_MODE_DISABLE;
    }
    void SetShapeInfo(const ShapeInfo&) {}
};

template <Hardware memory = Hardware::UB>
class LocalMemAllocator {
    static constexpr TPosition POSITIONS[] = {TPosition::GM, TPosition::VECCALC, TPosition::A1, TPosition::A2,
                                              TPosition::B2, TPosition::CO1,     TPosition::C2, TPosition::C2PIPE2GM};
    uint32_t next = 0, made = 0;

  public:
    uint32_t GetCurAddr() const { return next; }
    template <TPosition position, class T>
    LocalTensor<T> Alloc(uint32_t count) {
        const uint32_t bytes = tt::round_up(tt::bytes_of<T>(count), tt::BLOCK);
        const long pointer = __tt_place(detail::space_of(memory), next, bytes, 1, true);
        next += bytes;
        return LocalTensor<T>(detail::Storage{
            {pointer, detail::alias_of(made++ % detail::BUFFER_IDS)}, uint32_t(tt::bytes_of<T>(count)), position});
    }
    template <TPosition position, class T, uint32_t count>
    LocalTensor<T> Alloc() {
        return Alloc<position, T>(count);
    }
    template <class T>
    LocalTensor<T> Alloc(uint32_t count) {
        return Alloc<POSITIONS[int(memory)], T>(count);
    }
    template <class T, uint32_t count>
    LocalTensor<T> Alloc() {
        return Alloc<T>(count);
    }
};

namespace detail {
// Lets one signature take a tensor of either kind.
template <class Tensor>
using Element = typename Tensor::PrimType;
}  // namespace detail
}  // namespace AscendC
