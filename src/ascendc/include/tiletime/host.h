// The host's side of the channel to the simulator, which host.rs serves.
#pragma once

namespace tiletime {
enum class Request : uint64_t { Allocate, Free, Write, Read, Copy, Argument, Launch, Ask, Refuse, Synchronize };
enum class Passed : uint64_t { Bytes, Integer, Float };

// Declared under other names, so that a program sees only the headers that it includes.
namespace libc {
extern "C" long send(int, const void*, size_t, int) __asm__("send");
extern "C" long receive(int, void*, size_t) __asm__("read");
extern "C" char* variable(const char*) __asm__("getenv");
extern "C" int number(const char*) __asm__("atoi");
extern "C" int yield() __asm__("sched_yield");
extern "C" [[noreturn]] void leave(int) __asm__("_exit");
}  // namespace libc

struct Numbers {
    uint64_t of[5];
};

// Sends a request with `length` bytes, and returns its answer. `wanted` further bytes go to `into`.
inline uint64_t request(Request kind, Numbers numbers, const void* bytes = nullptr, size_t length = 0,
                        void* into = nullptr, size_t wanted = 0) {
    static const int channel = libc::number(libc::variable("TILETIME_CHANNEL") ?: "-1");
    static bool is_busy;
    const auto transfer = [](bool sends, const void* data, size_t size) {
        for (char* at = (char*)data; size > 0;) {
            const long done = sends ? libc::send(channel, at, size, 0) : libc::receive(channel, at, size);
            if (done <= 0) libc::leave(1);
            at += done, size -= done;
        }
    };
    while (__atomic_test_and_set(&is_busy, __ATOMIC_ACQUIRE)) libc::yield();
    // The simulator prints too, and may end the program.
    fflush(stdout);
    const struct {
        Request kind;
        Numbers numbers;
        uint64_t length;
    } head{kind, numbers, length};
    uint64_t answer;
    transfer(true, &head, sizeof head);
    transfer(true, bytes, length);
    transfer(false, &answer, sizeof answer);
    transfer(false, into, wanted);
    __atomic_clear(&is_busy, __ATOMIC_RELEASE);
    return answer;
}
inline uint64_t request(Request kind, const char* text, Numbers numbers = {}) {
    return request(kind, numbers, text, __builtin_strlen(text));
}
// A number about the chip: the cores of a kind, the bytes of a memory, or the "nanoseconds" so far.
inline uint64_t ask(const char* name) { return request(Request::Ask, name); }

inline thread_local const char* next_kernel;
inline uint64_t tiling_key;

constexpr uint64_t ONE_AXIS = 1ul << 32 | 1;
constexpr uint64_t packed(dim3 extents) { return extents.x | uint64_t(extents.y) << 16 | uint64_t(extents.z) << 32; }

// What `<<<...>>>` becomes, after the kernel's stub has passed on its arguments.
template <class Unused = void*, class Stream = void*>
void launch(uint64_t blocks, Unused = {}, Stream = {}) {
    request(Request::Launch, next_kernel, {blocks, 0, tiling_key, false, ONE_AXIS});
}
template <class Stream>
void launch(dim3 grid, dim3 threads, size_t, Stream) {
    request(Request::Launch, next_kernel,
            {grid.x, packed(threads), tiling_key, false, uint64_t(grid.y) << 32 | grid.z});
}

// Launches a kernel whose declaration the caller does not have, as the vendor's generated stubs do.
struct Stub {
    const char* name;

    template <class T>
    static void pass(T value) {
        using Target = std::remove_pointer_t<T>;
        if constexpr (std::is_class_v<Target>) {
            const void* bytes = &value;
            if constexpr (std::is_pointer_v<T>) bytes = value;
            // A pointer to a struct on the host stands for the struct; a device address has a high bit.
            if (uint64_t(bytes) >> 60 == 0) return void(request(Request::Argument, {}, bytes, sizeof(Target)));
        }
        if constexpr (std::is_floating_point_v<T>) {
            request(Request::Argument, {uint64_t(Passed::Float), __builtin_bit_cast(uint64_t, double(value))});
        } else if constexpr (!std::is_class_v<T>) {
            request(Request::Argument, {uint64_t(Passed::Integer), (uint64_t)value});
        }
    }
    template <class... Arguments>
    uint32_t operator()(uint32_t blocks, void*, Arguments... arguments) const {
        (pass(arguments), ...);
        return request(Request::Launch, name, {blocks, 0, tiling_key, true, ONE_AXIS});
    }
};
}  // namespace tiletime

#define ACLRT_LAUNCH_KERNEL(kernel) (::tiletime::Stub{#kernel})

#ifndef __NPU_ARCH__
extern "C" {
// The stubs that edit.rs writes call these two.
[[gnu::used]] inline void tiletime_argument(const void* bytes, size_t length) {
    tiletime::request(tiletime::Request::Argument, {}, bytes, length);
}
[[gnu::used]] inline void tiletime_kernel(const char* symbol) { tiletime::next_kernel = symbol; }

// GCC's support library has this only from release 13 on.
[[gnu::used]] inline __bf16 __truncsfbf2(float value) {
    const uint32_t bits = __builtin_bit_cast(uint32_t, value);
    const uint16_t rounded = value != value ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return __builtin_bit_cast(__bf16, rounded);
}
[[gnu::used]] inline __bf16 __truncdfbf2(double value) { return __truncsfbf2(float(value)); }
}
#endif
