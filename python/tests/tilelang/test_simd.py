"""Each `T.simd` operation, through the real compiler, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
import tilelang
import tilelang.ascend.language as T

import tiletime

pytestmark = pytest.mark.usefixtures("npu")
S = T.simd
F32, I32 = "float32", "int32"
BF16, E4M3 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
LANE = np.arange(64)


def noise(dtype, registers=3):
    rng = np.random.default_rng(5)
    if np.issubdtype(dtype, np.integer):
        return rng.integers(0, 256, 256 * registers, dtype=np.uint8).view(dtype).reshape(registers, -1)
    return rng.standard_normal((registers, 256 // np.dtype(dtype).itemsize)).astype(dtype)


def run(body, x, like, **options):
    """What `body(x, y)` leaves in y, with both in UB. Before it, y is `like`."""
    x_shape, x_type, y_shape, y_type = x.shape, x.dtype.name, like.shape, like.dtype.name

    @T.prim_func
    def kernel(x: T.Tensor(x_shape, x_type), y: T.Tensor(y_shape, y_type)):
        with T.Kernel(1):
            x_ub, y_ub = T.alloc_shared(x_shape, x_type), T.alloc_shared(y_shape, y_type)
            T.copy(x, x_ub)
            T.copy(y, y_ub)
            with T.SimdVF():
                body(x_ub, y_ub)
            T.copy(y_ub, y)

    y = like.copy()
    tilelang.compile(kernel, **options)(x, y)
    return y


def check(x, registers, expected, rtol=0, **options):
    """Compare the registers that `registers(x)` lists with arrays. A mask is 256 booleans."""

    def body(x, y):
        for row, value in enumerate(registers(x)):
            if str(value.dtype).startswith("bool"):
                T.evaluate(S.pst(y[row, 0], value))
            else:
                T.evaluate(S.vsts(y[row, 0], T.reinterpret("uint8x256", value)))

    rows = run(body, x, np.zeros((len(expected), 256), np.uint8), **options)
    for at, (row, want) in enumerate(zip(rows, expected, strict=True)):
        got = np.unpackbits(row[:32], bitorder="little") if want.dtype == bool else row.view(want.dtype)
        want = np.pad(want.astype(float), (0, len(got) - len(want)))
        np.testing.assert_allclose(got.astype(float), want, rtol=rtol, err_msg=f"result {at}")


def loaded(x):
    return [S.vld(x[row, 0]) for row in range(3)]


def slots(values, count=4, part=0):
    """Each value in one of `count` slots. For booleans, that is the mask of 32-bit lanes."""
    spread = np.zeros((len(values), count), values.dtype)
    spread[:, part] = values
    return spread.ravel()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_float_arithmetic(dtype):
    def registers(x):
        a, b, _ = loaded(x)
        pairs = [op(a, b) for op in (S.vadd, S.vsub, S.vmul, S.vdiv, S.vmax, S.vmin, S.vabsdif, S.vprelu)]
        scalars = [op(a, 0.25) for op in (S.vadds, S.vmuls, S.vmaxs, S.vmins, S.vlrelu)]
        return [*pairs, *scalars, S.vabs(a), S.vneg(a), S.vrelu(a), S.vsqrt(S.vmaxs(b, 0.25))]

    a, b, _ = x = noise(dtype)
    pairs = [a + b, a - b, a * b, a / b, np.maximum(a, b), np.minimum(a, b), abs(a - b), np.where(a > 0, a, a * b)]
    scalars = [a + 0.25, a / 4, np.maximum(a, 0.25), np.minimum(a, 0.25), np.where(a > 0, a, a / 4)]
    check(x, registers, [*pairs, *scalars, abs(a), -a, np.maximum(a, 0), np.sqrt(np.maximum(b, 0.25))])


def test_special_functions():
    def registers(x):
        a, b, _ = loaded(x)
        return [S.vexp(a), S.vln(S.vabs(a)), S.vexpdif(a, b)]

    a, b, _ = x = noise(np.float32)
    check(x, registers, [np.exp(a), np.log(abs(a)), np.exp(a - b)], rtol=4e-7)


def test_only_the_precise_forms_keep_subnormals():
    def registers(x):
        tiny, low, _ = loaded(x)
        forms = ((S.vsqrt, tiny), (S.vln, tiny), (S.vexp, low))
        return [op(argument, precision=precision) for precision in ("ftz_false", None) for op, argument in forms]

    tiny, low, _ = x = np.float32([(LANE + 1) * 1e-40, -88 - LANE / 64, LANE])
    exact = [f(argument.astype(float)) for f, argument in ((np.sqrt, tiny), (np.log, tiny), (np.exp, low))]
    flushed = np.full((3, 64), [[0], [-np.inf], [0]])
    check(x, registers, np.float32([*exact, *flushed]), rtol=2e-6)


def test_division_is_the_long_routine_unless_fast_math_is_on(npu):
    x = np.tile(noise(np.float32), (16, 1))
    x[0, :4], x[1, :4] = [1, 0, -0.0, np.inf], [0, 0, 1, 2]

    def cycles(precision, fast):
        @T.macro
        def body(x, y):
            for row in range(47):
                S.vsts(y[row, 0], S.vdiv(S.vld(x[row, 0]), S.vld(x[row + 1, 0]), precision=precision))

        with np.errstate(all="ignore"):
            got = run(body, x, x[1:], pass_configs={"tl.enable_fast_math": fast})
            np.testing.assert_array_equal(got, x[:-1] / x[1:])
        return npu.runs[-1].pipes["vector.V"].busy_cycles

    precise, fast = cycles(None, False), cycles(None, True)
    assert (cycles("exact", True), cycles("ftz_true", False)) == (precise, fast)
    # 21 operations on two ports, where the divider alone takes 3.5 cycles.
    assert precise - fast >= 47 * (10.5 - 3.5)


def test_integers():
    def registers(x):
        a, b, _ = loaded(x)
        count = S.vand(b, S.vdup(31, I32))
        logic = [S.vor(a, b), S.vxor(a, b), S.vnot(a), S.vshl(a, count), S.vshr(a, count), S.vshls(a, 3), S.vshrs(a, 3)]
        (carry, total), (no_borrow, difference) = S.vaddc(a, b), S.vsubc(a, b)
        carried = [S.vaddcs(a, b, carry)[1], S.vsubcs(a, b, no_borrow)[1]]
        return [*logic, carry, total, no_borrow, difference, *carried, *S.vmull(a, b)]

    a, b, _ = x = noise(np.int32)
    carry, no_borrow = (a + b).view(np.uint32) < a.view(np.uint32), a.view(np.uint32) >= b.view(np.uint32)
    logic = [a | b, a ^ b, ~a, a << (b & 31), a >> (b & 31), a << 3, a >> 3]
    product = (a.astype(np.int64) * b).view(np.int32)
    carries = [slots(carry), a + b, slots(no_borrow), a - b, a + b + carry, a - b - ~no_borrow]
    check(x, registers, [*logic, *carries, product[::2], product[1::2]])


def test_masks():
    @T.macro
    def pattern(make, bits, name):
        mask = make(bits, name)  # the compiler takes these only as the value of a variable
        return mask

    def registers(x):
        a, b, _ = loaded(x)
        p, q, half = S.vcmp(a, b, op="ge"), S.vcmps(a, 0.0, op="lt"), pattern(S.pge, 32, "PAT_H")
        logic = [S.pand(p, q, half), S.por(p, q, half), S.pxor(p, q, half), S.pnot(p, half), S.psel(p, q, half)]
        logic += [S.vand(p, q, half), S.vnot(p, half)]
        made = [pattern(S.pset, *fixed) for fixed in ((32, "PAT_M3"), (16, "PAT_VL8"), (8, "PAT_ALLF"))]
        made.append(S.update_mask(10))
        moved = [S.ppack(p), S.punpack(p, 1), *S.pintlv(p, q), *S.pdintlv(p, q), S.pld(x[2, 0])]
        return [*logic, *made, *moved, S.vsel(a, b, q), S.vsqz(a, q), S.vusqz(q)]

    a, b, c = x = noise(np.float32)
    p, q, half = a >= b, a < 0, LANE < 32
    logic = [p & q & half, (p | q) & half, (p ^ q) & half, ~p & half, np.where(half, p, q)]
    logic += [p & q & half, ~p & half]
    made = [slots(LANE % 3 == 0), slots(LANE < 8, 2), LANE < 0, slots(LANE < 10)]
    woven, joined = np.stack([p, q], 1).reshape(2, 64), np.concatenate([p, q])
    moved = [slots(p, 2), slots(p[32:], 8), *map(slots, [*woven, joined[::2], joined[1::2]])]
    stored = np.unpackbits(c.view(np.uint8)[:32], bitorder="little").astype(bool)
    counts = (np.cumsum(q) - q).astype(np.int32)
    check(x, registers, [*map(slots, logic), *made, *moved, stored, np.where(q, a, b), a[q], counts])


def test_reductions_and_lane_moves():
    def registers(x):
        a, b, _ = loaded(x)
        folds = [op(a) for op in (S.vcadd, S.vcgadd, S.vcpadd, S.vcgmax, S.vcgmin, S.vcmax, S.vcmin)]
        falling = S.vci(0, I32, "DEC_ORDER")
        made = [S.vdupv(a), S.vdupv(a, pos="POS_HIGHEST"), S.vci(5, I32), S.vselr(a, falling)]
        return [*folds, *made, *S.vintlv(a, b), *S.vdintlv(a, b), S.vpack(a, 1), S.vunpack(S.vpack(a), 0)]

    a, b, _ = x = noise(np.int32) >> 12
    blocks, joined = a.reshape(8, 8), x[:2].ravel()
    folds = [[a.sum()], blocks.sum(1), a[::2] + a[1::2], blocks.max(1), blocks.min(1)]
    folds += [[a.max(), a.argmax()], [a.min(), a.argmin()]]
    made = [np.full(64, a[0]), np.full(64, a[-1]), 5 + LANE, a[::-1]]
    moved = [*np.stack([a, b], 1).reshape(2, 64), joined[::2], joined[1::2]]
    packed = np.concatenate([0 * a, a]).astype(np.int16)
    check(x, registers, [*map(np.int32, [*folds, *made, *moved]), packed, packed[64:].astype(np.int32)])


def test_conversions():
    def registers(x):
        a, _, _ = loaded(x)
        large, half, byte = S.vmuls(a, 400.0), S.vcvt(a, "bfloat16", part=1), S.vcvt(a, "float8_e4m3fn", part=3)
        fp4 = S.vcvt(half, "float4_e2m1fn", part=2)
        rounded = [S.vcvt(large, I32, round=f"ROUND_{mode}") for mode in "RFCZ"]
        back = [S.vcvt(half, F32, part=1), S.vcvt(byte, F32, part=3), S.vcvt(fp4, "bfloat16", part=2)]
        return [half, byte, S.vcvt(large, "float8_e4m3fn"), *rounded, S.vcvt(rounded[0], "uint8", part=1), *back]

    a, _, _ = x = noise(np.float32)
    large, half, byte = a * 400, a.astype(BF16), a.astype(E4M3)
    rounded = [mode(large).astype(np.int32) for mode in (np.rint, np.floor, np.ceil, np.trunc)]
    narrow = [slots(half, 2, 1), slots(byte, 4, 3), slots(large.clip(-448, 448).astype(E4M3))]
    fp4 = half.astype(np.float32).astype(ml_dtypes.float4_e2m1fn).astype(np.float32).astype(BF16)
    back = [half.astype(np.float32), byte.astype(np.float32), slots(fp4, 2, 1)]
    check(x, registers, [*narrow, *rounded, slots(np.uint8(rounded[0].clip(0, 255)), 4, 1), *back])


def test_loads():
    def registers(x):
        dists = ("BRC_B16", "US_B16", "DS_B16", "UNPK_B16", "BLK", "E2B_B16")
        elements = T.reinterpret("uint16x128", S.vmuls(S.vci(0, "int16"), 3))
        blocks = T.reinterpret("uint32x64", S.vmuls(S.vci(0, I32), 64))
        gathered = [S.vgather2(x[0, 0], elements), S.vgatherb(x[0, 0], blocks)]
        return [*(S.vld(x[0, 16], dist) for dist in dists), *S.vld2(x[1, 0]), *gathered]

    x = noise(np.uint16)
    flat, rest = x.ravel(), x.ravel()[16:]
    spread = [rest[:1].repeat(128), rest[:64].repeat(2), rest[:256:2], slots(rest[:64], 2)]
    spread += [np.tile(rest[:16], 8), rest[:8].repeat(16)]
    check(x, registers, [*spread, flat[128::2], flat[129::2], flat[::3], flat.reshape(-1, 16)[:16:2].ravel()])


def test_stores():
    @T.macro
    def body(x, y):
        a, b = S.vld(x[0, 0]), S.vld(x[1, 0])
        S.vsts(y[0, 0], a, S.update_mask(10))
        S.vsts(y[0, 33], a, dist="ONEPT_B32")
        S.vsts(y[1, 0], a, dist="PK_B32")
        S.vsts(y[1, 32], a, dist="PK4_B32")
        S.vst2(y[2, 0], a, b)
        S.vscatter(a, y[4, 0], T.reinterpret("uint32x64", S.vci(0, I32, "DEC_ORDER")))
        S.vsstb(b, y[5, 0], (2 << 16) | 1)

    a, b, _ = x = noise(np.int32)
    y = np.full((7, 64), -1, np.int32)
    got = run(body, x, y)
    y[0, :10], y[0, 33] = a[:10], a[0]
    y[1, :32], y[1, 32:48] = a.astype(np.int16).view(np.int32), a.astype(np.int8).view(np.int32)
    y[2:4], y[4] = np.stack([a, b], 1).reshape(2, 64), a[::-1]
    y[5:].reshape(16, 8)[1::2] = b.reshape(8, 8)
    np.testing.assert_array_equal(got, y)


def test_pointers_advance_after_their_access():
    @T.macro
    def body(x, y):
        source = S.make_ubuf_ptr(T.access_ptr(x[0, 0], "r", extent=192), F32)
        target = S.make_ubuf_ptr(T.access_ptr(y[0, 0, 0], "w", extent=192), F32)
        for _ in range(3):
            row, source = S.vld(source, post_inc=64)
            target = S.vsstb(row, target, (3 << 16) | 1, update=True)

    x = noise(np.float32)
    np.testing.assert_array_equal(run(body, x, np.zeros((8, 3, 8), np.float32)), x.reshape(3, 8, 8).swapaxes(0, 1))


def test_mutable_registers_accumulate_and_merge():
    @T.macro
    def body(x, y):
        a, b, low = S.vld(x[0, 0]), S.vld(x[1, 0]), S.pset(32, "PAT_VL16")
        rows, chosen = S.alloc_local(6, F32), S.alloc_var("bool")
        for at in range(6):
            rows[at] = S.vld(x[2, 0])
        before = S.vadds(rows[0], 0.0)
        chosen = S.vcmps(a, 0.0)
        S.vmula(rows[0], a, b)
        S.vmadd(rows[1], a, b, low)
        S.vaxpy(rows[2], a, 2.0, low, mode="MODE_MERGING")
        rows[3] = S.vdiv(a, b, chosen, mode="MODE_MERGING")
        rows[4] = S.vdup(7.0, F32, low, mode="MODE_MERGING")
        rows[5] = S.vcadd(a, low, mode="MODE_MERGING")
        for at in range(6):
            S.vsts(y[at, 0], rows[at])
        S.mem_bar("VST_VLD")
        S.vsts(y[6, 0], S.vsub(S.vld(y[0, 0]), before))

    a, b, c = x = np.rint(noise(np.float32) * 8) + 0.5
    low = LANE < 16
    merged = [np.where(low, c + 2 * a, c), np.where(a < 0, a / b, c), np.where(low, 7, c)]
    expected = [c + a * b, (c * a + b) * low, *merged, [a[:16].sum(), *c[1:]], a * b]
    np.testing.assert_array_equal(run(body, x, np.zeros((7, 64), np.float32)), expected)


def test_histograms():
    @T.macro
    def body(x, y):
        bins = S.alloc_local(2, "uint16")
        bins[0], bins[1] = S.vdup(0, "uint16"), S.vdup(0, "uint16")
        for row in range(3):
            S.dhistv2(bins[0], S.vld(x[row, 0]), bin=0)
            S.chistv2(bins[1], S.vld(x[row, 0]), bin=1)
        S.vsts(y[0, 0], bins[0])
        S.vsts(y[1, 0], bins[1])

    x = noise(np.uint8)
    counts = np.bincount(x.ravel(), minlength=256)
    np.testing.assert_array_equal(run(body, x, np.zeros((2, 128), np.uint16)), [counts[:128], counts.cumsum()[128:]])


def test_what_is_not_modelled_is_refused_with_its_line():
    @T.macro
    def body(x, y):
        S.vsts(y[0, 0], S.vcvt(S.vld(x[0, 0]), "float16", round="ROUND_H"))

    with pytest.raises(tiletime.UnsupportedError, match="ROUND_H") as refusal:
        run(body, noise(np.float32), np.zeros((1, 128), np.float16))
    assert refusal.value.site[0].endswith("test_simd.py")
