"""The rows of the table, in groups that can be run apart."""

from collections.abc import Callable, Iterator

from . import cases
from .measuring import Bench, Row, against, faster, peak_bytes, per_instruction, per_launch, show, simulated, with_numpy

MIB = 1 << 20


def gemm(bench: Bench) -> Iterator[Row]:
    for name, case in (
        ("2048³ fp16 GEMM, `.tile`", cases.gemm(2048, 2048, 2048)),
        ("2048³ fp16 GEMM, TileLang", cases.gemm(2048, 2048, 2048, "tilelang")),
        ("2048³ MX fp8 GEMM, `.tile`", cases.mx_gemm(2048)),
    ):
        timers = simulated(case), with_numpy(case.reference), simulated(case, 2), with_numpy(case.reference, 2)
        ours, numpy, ours_on_two, numpy_on_two = bench.least(*timers)
        yield against(name, ours, "NumPy", numpy)
        gain, numpys = ours / ours_on_two, numpy / numpy_on_two
        both = f"{show(ours_on_two)}, {gain:.2f}x as fast", f"NumPy, {numpys:.2f}x as fast"
        yield Row("The same on two threads", *both, f"{gain / numpys:.0%}")


def triton(bench: Bench) -> Iterator[Row]:
    for name, peer, case in (
        ("Triton add, 1M", "add", cases.triton_add(1 << 20)),
        ("Triton softmax, 1024²", "softmax", cases.triton_softmax()),
        ("Triton matmul, 512³", "matmul", cases.triton_matmul()),
    ):
        yield faster(name, *bench.least(simulated(case)), "Triton's interpreter", bench.peer(peer))


def attention(bench: Bench) -> Iterator[Row]:
    for name, case in (
        ("Flash attention, 4096 x 128, TileLang on a 950", cases.attention("tilelang")),
        ("Flash attention, 4096 x 128, Triton on a 910B", cases.attention("triton")),
        ("Causal attention, 8 x 1024 x 128, Triton on a 910B", cases.triton_causal_attention()),
    ):
        ours, on_two, numpy = bench.least(simulated(case), simulated(case, 2), with_numpy(case.reference))
        yield against(name, ours, "NumPy", numpy)
        yield against("The same on two threads", on_two, "NumPy on one", numpy)


def elementwise(bench: Bench) -> Iterator[Row]:
    for name, make in (
        ("SwiGLU, 16M, TileLang in SIMD registers", lambda: cases.swiglu("simd")),
        ("SwiGLU, 16M, TileLang in SIMT threads", lambda: cases.swiglu("simt")),
        ("RMS norm, 8192 x 4096, Triton on a 910B", cases.triton_rms_norm),
        ("Softmax, 65,536 x 256, NKI with recording", cases.nki_softmax),
        ("Running sums, 1024², in a 910B's scalar loops", cases.triton_running_sum),
        ("A gather of 1M, in a 910B's scalar loops", cases.triton_gather),
    ):
        case = make()
        ours, numpy = bench.least(simulated(case), with_numpy(case.reference))
        yield against(name, ours, "NumPy", numpy)


def nki(bench: Bench) -> Iterator[Row]:
    for kernel in "tiled", "fully_blocked":
        case = cases.nki_matmul(kernel, 2048, 2048, 2048)
        ours, numpy = bench.least(simulated(case), with_numpy(case.reference))
        yield against(f"NKI matmul `{kernel}`, 2048³, with recording", ours, "NumPy", numpy)


def overheads(bench: Bench) -> Iterator[Row]:
    few = cases.normal(64)
    one_add = with_numpy(lambda: [few + few for _ in range(10_000)])
    for name, timer in (
        ("One small instruction, `.tile`", per_instruction(cases.small_instructions())),
        ("One small instruction, NKI with recording", per_instruction(cases.nki_small_instructions())),
        ("One small launch, `.tile`", per_launch(cases.small_instructions(64))),
        ("One small launch, TileLang", per_launch(cases.swiglu("simd", 8192, cores=1))),
        ("One small launch, Triton", per_launch(cases.triton_add(1024))),
        ("One small launch, NKI", per_launch(cases.nki_softmax(128))),
    ):
        ours, adds = bench.least(timer, one_add)
        yield against(name, ours, "NumPy's add of 64 floats", adds / 10_000)


def timing_only(bench: Bench) -> Iterator[Row]:
    [ours] = bench.least(simulated(cases.gemm(512, 512, 512), values=False))
    yield faster("512³ GEMM, `--timing-only`", ours, "SCALE-Sim", bench.peer("scale-sim"))
    case = cases.gemm(8192, 8192, 8192, "tilelang")
    ours, on_two = bench.least(*(simulated(case, threads, values=False, checks=False) for threads in (1, 2)))
    numpy = with_numpy(case.reference)()
    yield against("8192³ GEMM, `--timing-only --no-checks`", ours, "NumPy", numpy)
    yield against("The same on two threads", on_two, "NumPy on one", numpy)


def checks(bench: Bench) -> Iterator[Row]:
    for name, case in (
        ("2048³ GEMM", cases.gemm(2048, 2048, 2048)),
        ("Triton add", cases.triton_add(1 << 20)),
        ("Triton softmax", cases.triton_softmax()),
        ("TileLang flash attention", cases.attention("tilelang")),
        ("add in place on interleaved tiles", cases.strided_add()),
        ("SIMT softmax", cases.simt_softmax()),
        ("NKI matmul", cases.nki_matmul("tiled", 1024, 1024, 1024)),
    ):
        checked, unchecked = bench.least(simulated(case), simulated(case, checks=False))
        yield against(f"Checks on: {name}", checked, "Checks off", unchecked)


def length(bench: Bench) -> Iterator[Row]:
    makers: dict[str, Callable[[int], cases.Case]] = {
        "`.tile` GEMM": lambda times: cases.gemm(1024, 1024, 512 * times),
        "TileLang GEMM": lambda times: cases.gemm(1024, 1024, 512 * times, "tilelang"),
        "Triton add": lambda times: cases.triton_add(times << 20),
        "Triton transpose": lambda times: cases.triton_transpose(3200 * times),
        "NKI matmul": lambda times: cases.nki_matmul("tiled", 512 * times, 1024, 1024),
    }
    for name, make in makers.items():
        long, short = bench.least(simulated(make(10)), simulated(make(1)))
        yield against(f"Ten times the instructions: {name}", long, "A tenth of them", short)


def memory(_: Bench) -> Iterator[Row]:
    def row(name: str, size: int, *options: str) -> Row:
        sizes = [f"--arg={axis}={size}" for axis in "MNK"]
        peak = peak_bytes("run", str(cases.ROOT / "examples/tile/gemm.tile"), *sizes, *options)
        tensors = 8 * size * size
        figures = f"{peak / MIB:,.0f} MiB", f"The tensors, {tensors / MIB:,.0f} MiB", f"{peak / tensors:.2f}x"
        return Row(f"Peak memory: {size}³ GEMM{name}", *figures)

    yield row("", 4096)
    yield row(", `--timing-only`", 4096, "--timing-only")
    yield row(", `--timing-only`", 16384, "--timing-only")


GROUPS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    group.__name__.replace("_", "-"): group
    for group in (gemm, triton, attention, elementwise, nki, overheads, timing_only, checks, length, memory)
}
