// The codes of types and formats, which an operator's kernel compares in `#if`.
#pragma once

#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_DOUBLE 11
#define DT_BOOL 12
#define DT_BF16 27
#define DT_UNDEFINED 28
#define DT_INT4 29
#define DT_HIFLOAT8 34
#define DT_FLOAT8_E5M2 35
#define DT_FLOAT8_E4M3FN 36
#define DT_FLOAT8_E8M0 37
#define DT_FLOAT4_E2M1 40
#define DT_FLOAT4_E1M2 41
#define FORMAT_NCHW 0
#define FORMAT_NHWC 1
#define FORMAT_ND 2
#define FORMAT_FRACTAL_NZ 29

// `ORIG_DTYPE_X` is defined as one of these, after the type that `DTYPE_X` names.
#define TILETIME_DT_float DT_FLOAT
#define TILETIME_DT_half DT_FLOAT16
#define TILETIME_DT_bfloat16_t DT_BF16
#define TILETIME_DT_bool DT_BOOL
#define TILETIME_DT_double DT_DOUBLE
#define TILETIME_DT_int4b_t DT_INT4
#define TILETIME_DT_hifloat8_t DT_HIFLOAT8
#define TILETIME_DT_fp8_e5m2_t DT_FLOAT8_E5M2
#define TILETIME_DT_fp8_e4m3fn_t DT_FLOAT8_E4M3FN
#define TILETIME_DT_fp8_e8m0_t DT_FLOAT8_E8M0
#define TILETIME_DT_fp4x2_e2m1_t DT_FLOAT4_E2M1
#define TILETIME_DT_fp4x2_e1m2_t DT_FLOAT4_E1M2
#define TILETIME_DT_int8_t DT_INT8
#define TILETIME_DT_int16_t DT_INT16
#define TILETIME_DT_int32_t DT_INT32
#define TILETIME_DT_int64_t DT_INT64
#define TILETIME_DT_uint8_t DT_UINT8
#define TILETIME_DT_uint16_t DT_UINT16
#define TILETIME_DT_uint32_t DT_UINT32
#define TILETIME_DT_uint64_t DT_UINT64
