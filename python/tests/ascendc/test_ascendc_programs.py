"""The route from source files to a running `main()`, and what can go wrong on it."""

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
    if (aclrtFreeHost(back) == ACL_SUCCESS) return 9;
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
        ('if (n) asm volatile("nop");', 3, "inline assembly is not modelled"),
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
