// An operator lists the arguments of its kernel template for the vendor's build. Here the name of the
// kernel gives them, so the lists are dropped.
#pragma once

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)

// clang-format off
enum {
    ASCENDC_TPL_AIV_ONLY, ASCENDC_TPL_AIC_ONLY, ASCENDC_TPL_MIX_AIV_1_0 = 4, ASCENDC_TPL_MIX_AIC_1_0,
    ASCENDC_TPL_MIX_AIC_1_1, ASCENDC_TPL_MIX_AIC_1_2,
};
// clang-format on
