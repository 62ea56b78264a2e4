// The runtime. Every call finishes before it returns, so streams and events hold next to nothing.
#pragma once

#include <stdlib.h>
#include <string.h>

#include <set>

#include "securec.h"

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclrtEvent = void*;
using aclFloat16 = uint16_t;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000,
                   ACL_ERROR_REPEAT_INITIALIZE = 100002, ACL_ERROR_BAD_ALLOC = 200000, ACL_ERROR_FAILURE = 500000;
constexpr uint32_t ACL_EVENT_SYNC = 1, ACL_EVENT_TIME_LINE = 8, ACL_STREAM_FAST_LAUNCH = 1, ACL_STREAM_FAST_SYNC = 2;

enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE,
    ACL_MEMCPY_DEFAULT,
};
enum aclrtRunMode { ACL_DEVICE, ACL_HOST };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
enum aclrtDevAttr {
    ACL_DEV_ATTR_AICORE_CORE_NUM = 101,
    ACL_DEV_ATTR_CUBE_CORE_NUM,
    ACL_DEV_ATTR_VECTOR_CORE_NUM = 201
};
enum aclDataType {
    ACL_DT_UNDEFINED = -1,
    ACL_FLOAT,
    ACL_FLOAT16,
    ACL_INT8,
    ACL_INT32,
    ACL_UINT8,
    ACL_INT16 = 6,
    ACL_UINT16,
    ACL_UINT32,
    ACL_INT64,
    ACL_UINT64,
    ACL_DOUBLE,
    ACL_BOOL,
    ACL_BF16 = 27,
};

namespace tiletime {
inline bool is_on_device(const void* address) { return uint64_t(address) >> 60 != 0; }
template <class T, class Value>
aclError give(T* to, Value value) {
    return to ? (*to = T(value), ACL_SUCCESS) : ACL_ERROR_INVALID_PARAM;
}
inline char handle;
}  // namespace tiletime

// Calls that have nothing to do here.
#define TILETIME_SUCCEEDS(name, ...) \
    inline aclError name(__VA_ARGS__) { return ACL_SUCCESS; }
TILETIME_SUCCEEDS(aclInit, const char* = nullptr)
TILETIME_SUCCEEDS(aclFinalize)
TILETIME_SUCCEEDS(aclrtResetDevice, int32_t)
TILETIME_SUCCEEDS(aclrtResetDeviceForce, int32_t)
TILETIME_SUCCEEDS(aclrtDestroyContext, aclrtContext)
TILETIME_SUCCEEDS(aclrtSetCurrentContext, aclrtContext)
TILETIME_SUCCEEDS(aclrtDestroyStreamForce, aclrtStream)
TILETIME_SUCCEEDS(aclrtResetEvent, aclrtEvent, aclrtStream)
TILETIME_SUCCEEDS(aclrtStreamWaitEvent, aclrtStream, aclrtEvent)
TILETIME_SUCCEEDS(aclrtGetLastError, aclrtLastErrLevel)
TILETIME_SUCCEEDS(aclrtPeekAtLastError, aclrtLastErrLevel)
#undef TILETIME_SUCCEEDS

// Calls that wait for the launches so far. All streams count as one.
#define TILETIME_WAITS(name, ...) \
    inline aclError name(__VA_ARGS__) { return tiletime::request(tiletime::Request::Synchronize, ""); }
TILETIME_WAITS(aclrtDestroyStream, aclrtStream)
TILETIME_WAITS(aclrtSynchronizeStream, aclrtStream)
TILETIME_WAITS(aclrtSynchronizeStreamWithTimeout, aclrtStream, int32_t)
TILETIME_WAITS(aclrtSynchronizeDevice)
TILETIME_WAITS(aclrtSynchronizeEvent, aclrtEvent)
#undef TILETIME_WAITS

inline aclError aclrtSetDevice(int32_t device) {
    return device == 0 ? ACL_SUCCESS : tiletime::request(tiletime::Request::Refuse, "a device other than 0");
}
inline aclError aclrtGetDevice(int32_t* device) { return tiletime::give(device, 0); }
inline aclError aclrtGetDeviceCount(uint32_t* count) { return tiletime::give(count, 1); }
inline aclError aclrtGetRunMode(aclrtRunMode* mode) { return tiletime::give(mode, ACL_HOST); }
inline aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr which, int64_t* value) {
    return tiletime::give(value, tiletime::ask(which == ACL_DEV_ATTR_VECTOR_CORE_NUM ? "vector" : "cube"));
}
using rtError_t = int;
constexpr rtError_t RT_ERROR_NONE = 0;
inline rtError_t rtGetAiCoreCount(uint32_t* count) { return tiletime::give(count, tiletime::ask("cube")); }
inline const char* aclrtGetSocName() { return tiletime::is_950 ? "Ascend950PR_9589" : "Ascend910B1"; }
inline const char* aclGetRecentErrMsg() { return nullptr; }
inline aclError aclrtCreateContext(aclrtContext* context, int32_t) {
    return tiletime::give(context, &tiletime::handle);
}
inline aclError aclrtGetCurrentContext(aclrtContext* context) { return aclrtCreateContext(context, 0); }
inline aclError aclrtCreateStream(aclrtStream* stream) { return tiletime::give(stream, &tiletime::handle); }
inline aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) {
    return aclrtCreateStream(stream);
}
inline aclError aclrtGetHardwareSyncAddr(void** address) { return tiletime::give(address, tiletime::FLAGS_ADDRESS); }
inline int rtGetC2cCtrlAddr(uint64_t* address, uint32_t* length) {
    return tiletime::give(address, tiletime::FLAGS_ADDRESS) | tiletime::give(length, 0);
}

// An event holds the simulated time at which it was recorded.
inline aclError aclrtCreateEvent(aclrtEvent* event) { return tiletime::give(event, calloc(1, sizeof(uint64_t))); }
inline aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
inline aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
inline aclError aclrtDestroyEvent(aclrtEvent event) { return free(event), ACL_SUCCESS; }
inline aclError aclrtRecordEvent(aclrtEvent event, aclrtStream) {
    return tiletime::give((uint64_t*)event, tiletime::ask("nanoseconds"));
}
inline aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
    return tiletime::give(milliseconds, (*(uint64_t*)end - *(uint64_t*)start) * 1e-6);
}

inline aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy, const char* file = __builtin_FILE(),
                            int line = __builtin_LINE()) {
    if (!address || bytes == 0) return ACL_ERROR_INVALID_PARAM;
    char origin[256];
    const char* folder = strrchr(file, '/');
    snprintf(origin, sizeof origin, "%s:%d", folder ? folder + 1 : file, line);
    *address = (void*)tiletime::request(tiletime::Request::Allocate, origin, {bytes});
    return *address ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC;
}
#define aclrtMallocAlign32 aclrtMalloc
#define aclrtMallocCached aclrtMalloc
inline aclError aclrtFree(void* address) {
    using namespace tiletime;
    if (is_on_device(address)) return request(Request::Free, {uint64_t(address)});
    if (address) fputs("warning: aclrtFree fails for memory of the host, which aclrtFreeHost frees\n", stderr);
    return ACL_ERROR_INVALID_PARAM;
}
namespace tiletime {
// What aclrtMallocHost has given. Programs also free other addresses, which must not end them.
inline std::set<void*>& host_blocks() {
    static auto& blocks = *new std::set<void*>;
    return blocks;
}
}  // namespace tiletime
inline aclError aclrtMallocHost(void** address, size_t bytes) {
    if (!address || bytes == 0) return ACL_ERROR_INVALID_PARAM;
    *address = calloc(1, tiletime::round_up(bytes, 4096));
    return *address && tiletime::host_blocks().insert(*address).second ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC;
}
inline aclError aclrtFreeHost(void* address) {
    if (address && !tiletime::host_blocks().erase(address)) return ACL_ERROR_INVALID_PARAM;
    return free(address), ACL_SUCCESS;
}

// The addresses say which way a copy goes.
inline aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t bytes, aclrtMemcpyKind,
                            bool is_queued = false) {
    using namespace tiletime;
    if (bytes == 0) return ACL_SUCCESS;
    if (!to || !from || bytes > room) return ACL_ERROR_INVALID_PARAM;
    if (is_on_device(to) && is_on_device(from)) return request(Request::Copy, {uint64_t(to), uint64_t(from), bytes});
    if (is_on_device(to)) return request(Request::Write, {uint64_t(to)}, from, bytes);
    if (is_on_device(from)) return request(Request::Read, {uint64_t(from), bytes, is_queued}, nullptr, 0, to, bytes);
    return memmove(to, from, bytes), ACL_SUCCESS;
}
inline aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t bytes, aclrtMemcpyKind kind,
                                 aclrtStream) {
    return aclrtMemcpy(to, room, from, bytes, kind, true);
}
inline aclError aclrtMemcpy2d(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width, size_t height,
                              aclrtMemcpyKind kind) {
    aclError result = ACL_SUCCESS;
    for (size_t row = 0; row < height && result == ACL_SUCCESS; ++row)
        result = aclrtMemcpy((char*)to + row * toPitch, toPitch, (const char*)from + row * fromPitch, width, kind);
    return result;
}
inline aclError aclrtMemset(void* to, size_t room, int32_t value, size_t bytes) {
    void* filled = bytes <= room ? malloc(bytes + 1) : nullptr;
    if (!filled) return ACL_ERROR_INVALID_PARAM;
    const aclError result = aclrtMemcpy(to, room, memset(filled, value, bytes), bytes, ACL_MEMCPY_DEFAULT);
    return free(filled), result;
}
inline aclError aclrtMemsetAsync(void* to, size_t room, int32_t value, size_t bytes, aclrtStream) {
    return aclrtMemset(to, room, value, bytes);
}

inline float aclFloat16ToFloat(aclFloat16 value) { return __builtin_bit_cast(half, value); }
inline aclFloat16 aclFloatToFloat16(float value) { return __builtin_bit_cast(aclFloat16, half(value)); }
inline size_t aclDataTypeSize(aclDataType type) {
    constexpr uint8_t sizes[] = {4, 2, 1, 4, 1, 0, 2, 2, 4, 8, 8, 8, 1};
    return type == ACL_BF16 ? 2 : size_t(type) < sizeof sizes ? sizes[type] : 0;
}
