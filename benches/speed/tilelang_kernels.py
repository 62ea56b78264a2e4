"""TileLang kernels at sizes and tilings that the examples do not reach."""

import tilelang
import tilelang.ascend.language as T

F32, F16, BF16 = "float32", "float16", "bfloat16"
LANES = 64


@tilelang.jit(target="ascend")
def gemm(m, n, k, tile=256, step=64, cores=32):
    across = n // tile
    tiles = m // tile * across
    cores = min(cores, tiles)

    @T.prim_func
    def gemm(a: T.Tensor((m, k), F16), b: T.Tensor((n, k), F16), c: T.Tensor((m, n), F32)):
        with T.Kernel(cores) as core:
            a_near = T.alloc_l1((tile, step), F16)
            b_near = T.alloc_l1((tile, step), F16)
            total = T.alloc_l0c((tile, tile), F32)
            for turn in T.serial(tiles // cores):
                row = (turn * cores + core) // across * tile
                col = (turn * cores + core) % across * tile
                for s in T.Pipelined(k // step, num_stages=2):
                    T.copy(a[row, s * step], a_near)
                    T.copy(b[col, s * step], b_near)
                    T.gemm(a_near, b_near, total, transpose_B=True, clear_accum=s == 0)
                T.copy(total, c[row, col])

    return gemm


@tilelang.jit(target="ascend")
def attention(length, tile=128):
    """Online softmax over one head of 128, so that a row of scores or of results is two registers."""
    d, half = 2 * LANES, tile // 2
    shape = length, d

    @T.prim_func
    def attention(
        q: T.Tensor(shape, BF16), k: T.Tensor(shape, BF16), v: T.Tensor(shape, BF16), o: T.Tensor(shape, F32)
    ):
        with T.Kernel(length // tile) as core:
            q_near = T.alloc_l1((tile, d), BF16)
            k_near = T.alloc_l1((d, d), BF16)
            vt_near = T.alloc_l1((d, d), BF16)
            p_near = T.alloc_l1((tile, d), BF16)
            score_acc = T.alloc_l0c((tile, d), F32)
            mix_acc = T.alloc_l0c((tile, d), F32)
            score = T.alloc_shared((half, d), F32)
            weight = T.alloc_shared((half, d), F32)
            mix = T.alloc_shared((half, d), F32)
            result = T.alloc_shared((half, d), F32)
            peak = T.alloc_shared((half, LANES), F32)
            mass = T.alloc_shared((half, LANES), F32)
            decay = T.alloc_shared((half, LANES), F32)
            T.copy(q[core * tile, 0], q_near)
            with T.SimdVF():
                for r in range(half):
                    T.simd.vsts(peak[r, 0], T.simd.vdup(-1e30, F32))
                    T.simd.vsts(mass[r, 0], T.simd.vdup(0.0, F32))
                    T.simd.vsts(result[r, 0], T.simd.vdup(0.0, F32))
                    T.simd.vsts(result[r, LANES], T.simd.vdup(0.0, F32))
            for j in T.Pipelined(length // d, num_stages=1):
                T.copy(k[j * d, 0], k_near)
                T.copy(v[j * d : (j + 1) * d, :], vt_near, transpose=True)
                T.gemm(q_near, k_near, score_acc, transpose_B=True, clear_accum=True)
                T.dual_copy(score_acc, score)
                with T.SimdVF():
                    for r in range(half):
                        low = T.simd.vmuls(T.simd.vld(score[r, 0]), d**-0.5)
                        high = T.simd.vmuls(T.simd.vld(score[r, LANES]), d**-0.5)
                        before = T.simd.vld(peak[r, 0])
                        after = T.simd.vmax(before, T.simd.vdupv(T.simd.vcmax(T.simd.vmax(low, high))))
                        shrink = T.simd.vexpdif(before, after)
                        w_low = T.simd.vexpdif(low, after)
                        w_high = T.simd.vexpdif(high, after)
                        added = T.simd.vdupv(T.simd.vcadd(T.simd.vadd(w_low, w_high)))
                        T.simd.vsts(mass[r, 0], T.simd.vadd(T.simd.vmul(T.simd.vld(mass[r, 0]), shrink), added))
                        T.simd.vsts(peak[r, 0], after)
                        T.simd.vsts(decay[r, 0], shrink)
                        T.simd.vsts(weight[r, 0], w_low)
                        T.simd.vsts(weight[r, LANES], w_high)
                T.dual_copy(weight, p_near)
                T.gemm(p_near, vt_near, mix_acc, transpose_B=True, clear_accum=True)
                T.dual_copy(mix_acc, mix)
                with T.SimdVF():
                    for r in range(half):
                        for c in range(2):
                            old = T.simd.vmul(T.simd.vld(result[r, c * LANES]), T.simd.vld(decay[r, 0]))
                            T.simd.vsts(result[r, c * LANES], T.simd.vadd(old, T.simd.vld(mix[r, c * LANES])))
            with T.SimdVF():
                for r in range(half):
                    for c in range(2):
                        scaled = T.simd.vdiv(T.simd.vld(result[r, c * LANES]), T.simd.vld(mass[r, 0]))
                        T.simd.vsts(result[r, c * LANES], scaled)
            T.dual_copy(result, o[core * tile : (core + 1) * tile, :])

    return attention


@tilelang.jit(target="ascend")
def simt_softmax(height, width=256, rows=16):
    @T.prim_func
    def softmax(x: T.Tensor((height, width), F32), y: T.Tensor((height, width), F32)):
        with T.Kernel(height // rows) as core:
            tile = T.alloc_shared((rows, width), F32)
            T.copy(x[core * rows, 0], tile)
            with T.SimtVF(threads=256):
                values = T.alloc_fragment((rows, width), F32)
                peak = T.alloc_fragment((rows,), F32)
                total = T.alloc_fragment((rows,), F32)
                T.copy(tile, values)
                T.reduce_max(values, peak, dim=1)
                for r, c in T.Parallel(rows, width):
                    values[r, c] = T.exp(values[r, c] - peak[r])
                T.reduce_sum(values, total, dim=1)
                for r, c in T.Parallel(rows, width):
                    tile[r, c] = values[r, c] / total[r]
            T.copy(tile, y[core * rows, 0])

    return softmax


@tilelang.jit(target="ascend")
def strided_add(height, width, rows=128, cols=64):
    """Each block takes a narrow column, so the rows of all blocks interleave in memory."""

    @T.prim_func
    def add(x: T.Tensor((height, width), F32), y: T.Tensor((height, width), F32)):
        with T.Kernel(width // cols) as core:
            xs = T.alloc_shared((rows, cols), F32)
            ys = T.alloc_shared((rows, cols), F32)
            for turn in T.Pipelined(height // rows, num_stages=2):
                T.copy(x[turn * rows, core * cols], xs)
                T.copy(y[turn * rows, core * cols], ys)
                with T.SimdVF():
                    for r, c in T.Parallel(rows, cols):
                        ys[r, c] = xs[r, c] + ys[r, c]
                T.copy(ys, y[turn * rows, core * cols])

    return add


@tilelang.jit(target="ascend")
def swiglu(count, in_threads, tile=8192, cores=64):
    @T.prim_func
    def swiglu(gate: T.Tensor((count,), F32), up: T.Tensor((count,), F32), out: T.Tensor((count,), F32)):
        with T.Kernel(cores) as core:
            gates = T.alloc_shared((tile,), F32)
            ups = T.alloc_shared((tile,), F32)
            results = T.alloc_shared((tile,), F32)
            for turn in T.Pipelined(count // tile // cores, num_stages=2):
                T.copy(gate[(turn * cores + core) * tile], gates)
                T.copy(up[(turn * cores + core) * tile], ups)
                if in_threads:
                    with T.SimtVF(threads=256):
                        for i in T.Parallel(tile):
                            results[i] = gates[i] / (1.0 + T.exp(-gates[i])) * ups[i]
                else:
                    with T.SimdVF():
                        for i in range(tile // LANES):
                            x = T.simd.vld(gates[i * LANES])
                            silu = T.simd.vdiv(x, T.simd.vadds(T.simd.vexp(T.simd.vmuls(x, -1.0)), 1.0))
                            T.simd.vsts(results[i * LANES], T.simd.vmul(silu, T.simd.vld(ups[i * LANES])))
                T.copy(results, out[(turn * cores + core) * tile])

    return swiglu
