"""The route from source files to a running `main()`, and what can go wrong on it."""

import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent
KERNEL = """\
#include "kernel_operator.h"
#include "value.h"
extern "C" __global__ __vector__ void fill(GM_ADDR out, uint32_t count, float step) {
    for (uint32_t i = 0; i < count; ++i) ((__gm__ float*)out)[i] = VALUE + FURTHER + i * step;
    AscendC::printf("filled %u\\n", count);
}
"""
MAIN = """\
#include "aclrtlaunch_fill.h"
int main(int, char** words) {
    void* out;
    float back[3];
    aclrtMalloc(&out, sizeof back, ACL_MEM_MALLOC_HUGE_FIRST);
    ACLRT_LAUNCH_KERNEL(fill)(1, nullptr, out, 3, 2);
    if (words[1][0] != 'e') aclrtSynchronizeStream(nullptr);
    aclrtMemcpy(back, sizeof back, out, sizeof back, ACL_MEMCPY_DEVICE_TO_HOST);
    if (aclrtFreeHost(back) == ACL_SUCCESS || aclrtFree(back) == ACL_SUCCESS) return 9;
    printf("%s: %g\\n", words[1], back[2]);
    if (words[1][0] == 'c') return *(float*)out;
    if (words[1][0] == 'o') return aclrtMemcpy(out, 16, words, 16, ACL_MEMCPY_HOST_TO_DEVICE);
    while (*(volatile char*)words[1] == 'h') {}
    return words[1][0] == 'f' ? 7 : 0;
}
"""


def test_scalar_code_gives_the_hosts_own_results(run):
    done = run(HERE / "scalar.asc")
    assert done.status == 0, done.text


def test_a_program_of_several_files_and_its_endings(run, tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    monkeypatch.setenv("TILETIME_CACHE_DIR", str(cache))
    (tmp_path / "fill é.cpp").write_text("\ufeff" + KERNEL.replace("\n", "\r\n"), newline="")
    (tmp_path / "main.cpp").write_text(MAIN)
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers" / "value.h").write_text("#define VALUE 10\n")

    def program(word, *options):
        return run("fill é.cpp", "main.cpp", "-I", "my headers", "-DFURTHER=100", *options, "--", word)

    done = program("plain words")
    assert (done.status, done.text.splitlines()[-1]) == (0, "plain words: 114"), done.text
    assert done.runs[0]["printed"] == ["filled 3"]
    assert "warning: aclrtFree fails for memory of the host" in done.text
    endings = {
        "early": "call aclrtSynchronizeStream first",
        "fail": "status 7",
        "crash": "segmentation fault",
        "overrun": "copies 16 bytes",
        "hang": "seems to hang",
    }
    for word, message in endings.items():
        done = program(word, "--host-timeout", "2" if word == "hang" else "0")
        assert (done.status, len(done.runs)) == (1, 1), done.text
        assert message in done.text

    # Neither a damaged cache, a changed header nor one that shadows it gives an old result.
    for module in cache.rglob("*.vector"):
        module.write_text(module.read_text()[:300])
    assert program("again").text.endswith("again: 114\n")
    (tmp_path / "value.h").write_text("#define VALUE 20\n")
    assert program("shadowed").text.endswith("shadowed: 124\n")


def test_launches_follow_one_another_and_are_totalled(run, tmp_path):
    (tmp_path / "loop.asc").write_text(
        """#include "acl/acl.h"
        #include "kernel_operator.h"
        __global__ __vector__ void mark(GM_ADDR out) { out[AscendC::GetBlockIdx() * 512] = 1; }
        int main() {
            uint8_t* out;
            aclrtMalloc((void**)&out, 4096, ACL_MEM_MALLOC_HUGE_FIRST);
            for (int i = 0; i < 7; ++i) mark<<<8, nullptr, nullptr>>>(out);
        }"""
    )
    done = run("loop.asc")
    assert done.status == 0 and "7 launches" in done.text, done.text
    first, *later = (it["time_us"] for it in done.runs)
    assert len(later) == 6 and max(later) < first


@pytest.mark.parametrize(
    ("statement", "status", "message"),
    [
        ("AscendC::Teleport(1);", 3, "`AscendC::Teleport` is not modelled"),
        ("AscendC::TPipe pipe; pipe.InitSpmBuffer(1);", 3, "`AscendC::TPipe::InitSpmBuffer`"),
        ('if (n) asm volatile("BAR.ALL");', 3, "inline assembly `BAR.ALL` is not modelled"),
        ("int x = misspelt;", 2, "bad.asc:3: use of undeclared identifier 'misspelt'"),
    ],
)
def test_what_is_missing_is_refused_by_name(run, tmp_path, statement, status, message):
    kernel = f"__global__ __vector__ void k(int n) {{\n{statement}\n}}"
    (tmp_path / "bad.asc").write_text(f'#include "kernel_operator.h"\n{kernel}\nint main() {{ k<<<1>>>(1); }}\n')
    done = run("bad.asc")
    assert done.status == status, done.text
    assert message in done.text
    assert "bad.asc:3" in done.text
    assert done.text.count("error") <= 1
    assert [launch["status"] for launch in done.runs] == ["unsupported"] * (status == 3)


def test_a_run_replays_and_takes_the_same_time_without_values(run, tmp_path):
    program = HERE.parents[2] / "examples" / "ascendc" / "add.asc"
    cycles = run(program, "--record", "add.tile").runs[0]["cycles"]
    assert run("add.tile").runs[0]["cycles"] == cycles
    assert run(program, "--timing-only").runs[0]["cycles"] == cycles


@pytest.mark.parametrize(("chip", "last_padded"), [("ascend910b1", 63), ("ascend950pr", 31)])
def test_an_allocation_is_padded_as_the_runtime_pads_it(run, chip, last_padded):
    for byte, severities in [(19, []), (last_padded, ["warning"]), (last_padded + 1, ["error"])]:
        done = run(HERE / "runtime.asc", "--chip", chip, "--", "read", str(byte))
        found = [it["severity"] for it in done.runs[0]["findings"] if it["code"] == "out-of-bounds"]
        assert found == severities, done.text


def test_the_tiler_divides_a_product_among_cores(run):
    def split(*numbers):
        done = run(HERE / "runtime.asc", "--", "split", *map(str, numbers))
        return tuple(map(int, re.search(r"split: (.*)", done.text)[1].split()))

    assert split(1024, 1024, 4, -1) == (4, 512, 512)
    # Nine fractals stay whole on nine cores, and given base blocks divide N first.
    assert split(48, 48, 9, -1) == (1, 48, 48)
    assert split(256, 256, 2, 128) == (2, 256, 128)


def test_a_build_may_choose_the_cores_of_its_kernels(run):
    for options, printed in [([], "vector"), (["--cores", "cube"], "cube")]:
        assert run(HERE / "runtime.asc", *options, "--", "where").runs[0]["printed"] == [printed]


def test_a_library_for_the_cores_alone_compiles_and_ptos_faults_are_at_its_callers_line(run, tmp_path):
    (tmp_path / "include" / "pto").mkdir(parents=True)
    (tmp_path / "include" / "pto" / "tiles.hpp").write_text(
        """#ifdef __CCE_AICORE__
        struct Tile { int width = 2; };
        template <int n> int width_of() { return n; }
        template <int n> int doubled() { return 2 * width_of<n>(); }
        template <unsigned n> int width_of() { return 0; }
        inline void put(__gm__ int* to, int index) { to[index] = doubled<3>(); }
        #endif"""
    )
    (tmp_path / "k.asc").write_text(
        """#include <pto/tiles.hpp>
        #include "acl/acl.h"
        [aicore] inline auto tile() { return Tile(); }
        __global__ __vector__ void k(__gm__ int* x) {
            put(x, 100 * tile().width);
        }
        int main() {
            int* x;
            aclrtMalloc((void**)&x, 4, ACL_MEM_MALLOC_HUGE_FIRST);
            k<<<1>>>(x);
        }"""
    )
    done = run("k.asc", "-I", "include")
    assert "error[out-of-bounds]" in done.text and "k.asc:5" in done.text, done.text


def test_a_pointer_of_the_hosts_is_named(run, tmp_path):
    (tmp_path / "k.asc").write_text(
        "__global__ __vector__ void k(__gm__ int* sum) { *sum = 1; }\nint main() { int sum; k<<<1>>>(&sum); }"
    )
    done = run("k.asc")
    assert done.status == 1 and "`sum` points into the host's memory" in done.text, done.text


def test_a_repeated_launch_sees_the_tiling_that_the_host_has_changed(run, tmp_path):
    (tmp_path / "k.asc").write_text(
        """#include "acl/acl.h"
        #include "kernel_operator.h"
        using namespace AscendC;
        __global__ __vector__ void k(__gm__ int* bytes) {
            TPipe pipe; TBuf<> row; pipe.InitBuffer(row, *bytes); Duplicate(row.Get<float>(), 1.f, 64);
        }
        int main() {
            int* tiling;
            aclrtMalloc((void**)&tiling, 4, ACL_MEM_MALLOC_HUGE_FIRST);
            for (int bytes : {256, 128}) {
                aclrtMemcpy(tiling, 4, &bytes, 4, ACL_MEMCPY_HOST_TO_DEVICE);
                k<<<1>>>(tiling), k<<<1>>>(tiling), aclrtSynchronizeDevice();
            }
        }"""
    )
    assert [[it["code"] for it in one["findings"]] for one in run("k.asc").runs] == [[], [], ["out-of-bounds"]]


def test_the_spellings_of_the_vendors_samples(run, tmp_path):
    (tmp_path / "k.asc").write_text(
        """#include "acl/acl.h"
        #include "kernel_operator.h"
        #include "platform/platform_ascendc.h"
        #include "include/tensor_api/tensor.h"
        using namespace AscendC;
        __simd_vf__ inline void accumulate(__ubuf__ float* out) {
            Reg::RegTensor<float> sum, three;
            Reg::MaskReg all = Reg::CreateMask<float>();
            Reg::Duplicate(sum, 2.f), Reg::Duplicate(three, 3.f);
            Reg::Mula(sum, three, three, all);
            Reg::StoreAlign(out, sum, all);
        }
        __global__ __vector__ void k() {
            TPipe pipe; TBuf<> row; pipe.InitBuffer(row, 256);
            accumulate((__ubuf__ float*)row.Get<float>().GetPhyAddr());
            PipeBarrier<PIPE_ALL>();
            printf("sum %d\\n", int(row.Get<float>().GetValue(63)));
        }
        int main() { k<<<1>>>(), aclrtSynchronizeDevice(); }"""
    )
    done = run("k.asc", "--chip", "ascend950pr")
    assert done.status == 0 and "sum 11" in done.text, done.text
