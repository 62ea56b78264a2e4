"""Scripts that launch through torch-xla."""

import subprocess
import sys

import pytest

SCRIPT = """
import nki
import nki.language as nl
import torch
import torch_neuronx
import torch_xla
import torch_xla.core.xla_model as xm


@nki.jit
def double(x):
    nl.store(x, nl.multiply(nl.load(x), 2.0))
    return x


@torch_neuronx.nki_op("test::doubled", mutates_args={})
def doubled(x: torch.Tensor) -> torch.Tensor:
    return double(x.clone())


host = torch.arange(6.0).reshape(2, 3)
for device in xm.xla_device(), torch_xla.device(), "xla", "neuron":
    result = double(host.to(device))
    assert result.device.type == ("neuron" if device == "neuron" else "xla"), device
    xm.mark_step()
    assert result.cpu().tolist() == [[0, 2, 4], [6, 8, 10]], device
assert torch_neuronx.trace(doubled, host)(host).equal(2 * host)
xm.set_rng_state(7)
xm.master_print("seed", xm.get_rng_state(), "of", torch_xla.runtime.world_size())
"""


def test_a_move_to_the_xla_device_makes_a_copy_that_kernels_take(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "-m", "tiletime", "run", "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "seed 7 of 1" in done.stdout
