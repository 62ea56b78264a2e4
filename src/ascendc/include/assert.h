// In a kernel, `assert` also takes a message. Like the C library's header, this one may be included again.
#include_next <assert.h>

#ifdef __NPU_ARCH__
#undef assert
#define assert(condition, ...) ((condition) ? void() : __tt_fail(#condition))
#endif
#define ascendc_assert(condition, ...) assert(condition)
