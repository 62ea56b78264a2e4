"""Each piece of advice is given for a kernel with its flaw, and following it makes that kernel faster."""

import numpy as np
import pytest

import tiletime

COPY = """tile 1
const ROWS = {rows}; const ROW = {row}; const BLOCKS = {blocks}; const STAGES = 2
const TILES = 8MiB / (ROWS * ROW * BLOCKS); const ACROSS = 4KiB / ROW
tensor x: u8[2048, 4096]
tensor y: u8[8MiB]
buffer staged: u8[ROWS * ROW] in UB copies STAGES
blocks BLOCKS
vector {{
    for s in 0..STAGES {{ set_flag MTE3, MTE2, s }}
    for turn in 0..TILES {{
        let t = block * TILES + turn; let s = turn % STAGES
        wait_flag MTE3, MTE2, s
        copy staged[s], x[t / ACROSS * ROWS, t % ACROSS * ROW], ROW, rows=ROWS, src_stride=4096, dst_stride=ROW
        set_flag MTE2, MTE3, s; wait_flag MTE2, MTE3, s
        copy y[t * ROWS * ROW], staged[s], ROWS * ROW
        set_flag MTE3, MTE2, s
    }}
    for s in 0..STAGES {{ wait_flag MTE3, MTE2, s }}
}}
"""
GOOD = {"rows": 32, "row": 1024, "blocks": 32}


def copy(**changes):
    with tiletime.device("ascend910b1", values=False, checks=False, warm=True):
        x = np.zeros((2048, 4096), np.uint8)
        return tiletime.parse_kernel(COPY.format(**GOOD | changes))(x, np.zeros(x.size, np.uint8))


def advice(run):
    return "\n".join(piece["message"] for piece in run.analysis["advice"])


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        ({"rows": 256, "row": 128}, "has rows of 128 B, where one request can fetch 512 B"),
        ({"rows": 1}, "moves only 1 KiB at a time, with UB 1% full"),
        ({"blocks": 4}, "uses 4 of 48 vector cores"),
        ({"rows": 8, "blocks": 1024}, "1,024 blocks take turns on 48 cores"),
    ],
)
def test_a_flaw_is_named_and_its_cure_is_faster(flaw, words):
    flawed, cured = copy(**flaw), copy()
    assert words in advice(flawed) and words not in advice(cured)
    assert flawed.cycles > 1.2 * cured.cycles


def test_a_sound_kernel_is_told_only_of_its_launch():
    run = copy()
    assert [line.split(",")[0] for line in advice(run).splitlines()] == [
        f"the launch itself takes {run.launch_us:.2f} us"
    ]


def test_vector_cores_that_idle_beside_the_cube_are_no_uneven_load():
    work = "cube { for t in 0..(block < 4 ? LONG : 200) { mmad L0C, L0A, L0B, 128, 128, 128, f16, f16, a_order=zz } }"
    with tiletime.device("ascend910b1", values=False, checks=False):
        kernel = tiletime.parse_kernel(f"tile 1\nparam LONG\nblocks 24\n{work}\nvector x2 {{ barrier V }}")
        assert advice(kernel(200)) == ""
        assert "some cores have more work than others" in advice(kernel(800))


def test_equal_blocks_that_queue_for_one_line_are_no_uneven_load():
    with tiletime.device(values=False, checks=False, warm=True):
        kernel = tiletime.parse_kernel("tile 1; tensor y: u8[64]; blocks 64; vector { copy y[block], UB, 1 }")
        run = kernel(np.zeros(64, np.uint8))
    assert run.analysis["balance"] < 0.7 and "before the last" not in advice(run)


def test_trainium_is_told_of_repeated_loads_and_narrow_matmuls():
    def products(a, b, width):
        import nki.isa as nisa
        import nki.language as nl

        out = nl.ndarray((128, 512), nl.float32, nl.shared_hbm)
        left, right, total = nl.load(a), nl.load(b), nl.ndarray((128, 512), nl.float32, nl.psum)
        for turn in range(32):
            for at in range(0, 512, width):
                nisa.nc_matmul(total[:, at : at + width], left, right[:, at : at + width], accumulate=turn > 0)
        nl.store(out, total)
        return out

    with tiletime.device("trn2", values=False, checks=False) as npu:
        import nki

        for width in 16, 512:
            nki.jit(products)(np.ones((128, 128), np.float16), np.ones((128, 512), np.float16), width)
        reloading = "tile 1\ntensor w: f32[128, 2048]\nbuffer t: f32[128, 2048] in SBUF\n"
        reloading += "neuron { for turn in 1..9 { dma_copy t, w; sem_wait sync, 0, 16 * turn } }"
        tiletime.parse_kernel(reloading)(np.ones((128, 2048), np.float32))
    narrow, wide, reloaded = npu.runs
    assert "of the Tensor engine's rate" in advice(narrow) and "Tensor engine" not in advice(wide)
    assert narrow.cycles > 2 * wide.cycles
    assert "`w` is loaded 8 times over" in advice(reloaded)


def test_trainium_is_told_when_descriptors_hold_it_up():
    text = "tile 1\nparam DGE\ntensor x: f32[64, 128, 64]\nbuffer t: f32[128, 64] in SBUF\n"
    text += "neuron { for at in 0..64 { dma_copy t, x[at], engine=gpsimd, dge=DGE > 0 ? swdge : none } }"
    with tiletime.device("trn2", values=False, checks=False):
        built, fixed = (tiletime.parse_kernel(text)(np.ones((64, 128, 64), np.float32), dge) for dge in (1, 0))
    assert "starting transfers takes" in advice(built) and built.cycles > 1.2 * fixed.cycles
