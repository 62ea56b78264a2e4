// Launches in the style of the vendor's CPU mode, whose global memory the host reads and writes itself.
#pragma once
#include "acl/acl.h"
#include "kernel_operator.h"

namespace tiletime {
// Host memory with a twin on the device. The two are made equal around each launch.
struct Mirrored {
    char *host, *device;
    size_t bytes;
    Mirrored* next;
};
inline Mirrored* mirrored;

template <class T>
T on_device(T argument) {
    if constexpr (std::is_pointer_v<T>) {
        for (Mirrored* it = mirrored; it; it = it->next) {
            if (size_t((char*)argument - it->host) < it->bytes) return T(it->device + ((char*)argument - it->host));
        }
    }
    return argument;
}

template <class Kernel, class... Arguments>
void run_mirrored(Kernel kernel, uint64_t blocks, Arguments... arguments) {
    for (Mirrored* it = mirrored; it; it = it->next) {
        aclrtMemcpy(it->device, it->bytes, it->host, it->bytes, ACL_MEMCPY_HOST_TO_DEVICE);
    }
    kernel(on_device(arguments)...);
    launch(blocks);
    aclrtSynchronizeDevice();
    for (Mirrored* it = mirrored; it; it = it->next) {
        aclrtMemcpy(it->host, it->bytes, it->device, it->bytes, ACL_MEMCPY_DEVICE_TO_HOST);
    }
}
}  // namespace tiletime

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE, MIX_AIC_1_1 };

namespace AscendC {
inline void* GmAlloc(size_t bytes, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    void* device;
    bytes = tiletime::most(bytes, 1);
    if (aclrtMalloc(&device, bytes, ACL_MEM_MALLOC_HUGE_FIRST, file, line) != ACL_SUCCESS) return nullptr;
    tiletime::mirrored = new tiletime::Mirrored{(char*)calloc(1, bytes), (char*)device, bytes, tiletime::mirrored};
    return tiletime::mirrored->host;
}
inline void GmFree(void* host) {
    tiletime::Mirrored** link = &tiletime::mirrored;
    while (*link && (*link)->host != host) link = &(*link)->next;
    if (tiletime::Mirrored* found = *link) {
        *link = found->next;
        aclrtFree(found->device);
        free(host);
        delete found;
    }
}
// A kernel's own work decides which cores it gets.
inline void SetKernelMode(KernelMode) {}
}  // namespace AscendC

#define ICPU_SET_TILING_KEY(key) (::tiletime::tiling_key = (key))
#define ICPU_RUN_KF(kernel, blocks, ...) \
    ::tiletime::run_mirrored([&](auto... arguments) { kernel(arguments...); }, blocks, ##__VA_ARGS__)
