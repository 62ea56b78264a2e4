// The host code that the examples share.
#pragma once
#include <cmath>
#include <cstdio>
#include <vector>

#include "acl/acl.h"

// An array on the card. The host's copy goes there when it is made, and comes back on request.
template <class T>
class OnCard {
    size_t count;
    void* address = nullptr;

  public:
    explicit OnCard(size_t count) : count(count) {
        aclrtMalloc(&address, count * sizeof(T), ACL_MEM_MALLOC_HUGE_FIRST);
    }
    explicit OnCard(const std::vector<T>& values) : OnCard(values.size()) {
        aclrtMemcpy(address, count * sizeof(T), values.data(), count * sizeof(T), ACL_MEMCPY_HOST_TO_DEVICE);
    }
    OnCard(const OnCard&) = delete;
    ~OnCard() { aclrtFree(address); }

    operator T*() const { return static_cast<T*>(address); }
    std::vector<T> read() const {
        std::vector<T> values(count);
        aclrtSynchronizeDevice();
        aclrtMemcpy(values.data(), count * sizeof(T), address, count * sizeof(T), ACL_MEMCPY_DEVICE_TO_HOST);
        return values;
    }
};

// Small whole numbers in no simple order, whose sums and products are exact.
template <class T>
std::vector<T> sample(size_t count, size_t seed = 1) {
    std::vector<T> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = T(int((i * i + seed * 7919 * i + seed) % 8191 % 15) - 7);
    return values;
}

// The exit status of a program whose element `i` should be `wanted(i)`.
template <class T, class Wanted>
int check(const OnCard<T>& result, Wanted wanted, double tolerance = 0) {
    const std::vector<T> values = result.read();
    for (size_t i = 0; i < values.size(); ++i) {
        const double got = values[i], want = wanted(i);
        if (!(std::fabs(got - want) <= tolerance * (1 + std::fabs(want)))) {
            std::printf("element %zu is %g, and should be %g\n", i, got, want);
            return 1;
        }
    }
    std::puts("ok");
    return 0;
}
