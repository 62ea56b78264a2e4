// The bounded forms of C's memory functions, which the toolkit brings.
#pragma once
#include <string.h>

#ifndef EOK
#define EOK 0
#endif
using errno_t = int;

// 34 is ERANGE.
inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t bytes) {
    return bytes > room ? 34 : (memcpy(to, from, bytes), EOK);
}
inline errno_t memset_s(void* to, size_t room, int value, size_t bytes) {
    return bytes > room ? 34 : (memset(to, value, bytes), EOK);
}
