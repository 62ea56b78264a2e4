"""The command lines that Triton-Ascend's launch options stand for."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from typing import Any

from .target import Target

Options = Mapping[str, Any]
"""The fields of the back end's `NPUOptions`."""

_FLAGS = {
    "multibuffer": "enable-auto-multi-buffer",
    "enable_auto_bind_sub_block": "enable-auto-bind-sub-block",
    "enable_hivm_auto_cv_balance": "enable-hivm-auto-cv-balance",
    "sync_solver": "enable-hivm-graph-sync-solver",
    "unit_flag": "enable-hivm-unit-flag-sync",
    "inject_barrier_all": "enable-hivm-inject-barrier-all-sync",
    "inject_block_all": "enable-hivm-inject-block-all-sync",
    "limit_auto_multi_buffer_only_for_local_buffer": "limit-auto-multi-buffer-only-for-local-buffer",
    "limit_auto_multi_buffer_of_local_buffer": "limit-auto-multi-buffer-of-local-buffer",
    "set_workspace_multibuffer": "set-workspace-multibuffer",
    "tile_mix_vector_loop": "tile-mix-vector-loop",
    "tile_mix_cube_loop": "tile-mix-cube-loop",
    "disable_auto_inject_block_sync": "disable-auto-inject-block-sync",
}


def adapter_passes(options: Options, target: Target) -> list[str]:
    """What takes TTIR to linalg."""
    chip = f"compile-on-910-95={target.has_registers}"
    irregular = f"{chip} force-simt-template={options['force_simt_template']}"
    return [
        *["--triton-linearize"] * bool(options["enable_linearize"]),
        f"--discrete-mask-access-conversion={irregular}",
        "--triton-to-annotation",
        f"--triton-to-unstructure={irregular}",
        "--triton-to-hivm",
        "--triton-to-hfusion",
        "--triton-to-llvm",
        "--bubble-up-operation",
        f"--triton-to-linalg=global-kernel=false named-ops=True {chip} "
        f"enable-nd2nz-on-vector={options['enable_nd2nz_on_vector']} "
        f"enable-select-analysis={options['enable_select_analysis']}",
    ]


def environment_flags() -> list[str]:
    """Flags for the back end that the environment asks for."""
    folds_grid = os.environ.get("TRITON_ALL_BLOCKS_PARALLEL", "").lower() in ("1", "true")
    return ["--enable-auto-blockify-loop"] * folds_grid + shlex.split(os.environ.get("TILETIME_BISHENGIR_FLAGS", ""))


def back_end_flags(options: Options, target: Target) -> list[str]:
    """What takes linalg to HIVM. A flag from the environment replaces the option of the same meaning."""
    flags = [f"--target={target.arch}", "--enable-hfusion-compile=true", "--enable-triton-kernel-compile=true"]
    flags += [f"--{flag}={options[name]}" for name, flag in _FLAGS.items() if options.get(name) is not None]
    return list({flag.partition("=")[0].lstrip("-"): flag for flag in flags + environment_flags()}.values())
