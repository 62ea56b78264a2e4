"""The fused cells of `nn.LSTM` and `nn.GRU`, which torch asks of any accelerator and the CPU lacks."""

from __future__ import annotations

from typing import Any


def _biased(gates: Any, bias: Any) -> Any:
    return gates if bias is None else gates + bias


def _lstm_cell(inputs: Any, hidden: Any, cell: Any, input_bias: Any = None, hidden_bias: Any = None) -> Any:
    gates = _biased(inputs, input_bias) + _biased(hidden, hidden_bias)
    admit, forget, candidate, emit = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell, gates


def _gru_cell(inputs: Any, hidden: Any, state: Any, input_bias: Any = None, hidden_bias: Any = None) -> Any:
    ours, theirs = _biased(inputs, input_bias).chunk(3, 1), _biased(hidden, hidden_bias).chunk(3, 1)
    reset, update = (ours[0] + theirs[0]).sigmoid(), (ours[1] + theirs[1]).sigmoid()
    candidate = (ours[2] + reset * theirs[2]).tanh()
    return candidate + update * (state - candidate), candidate


def register(library: Any) -> None:
    """Above autograd too, which then follows the operators inside, and needs no workspace."""
    for key in "AutogradPrivateUse1", "PrivateUse1":
        library.impl("_thnn_fused_lstm_cell", key, _lstm_cell, False)
        library.impl("_thnn_fused_gru_cell", key, _gru_cell, False)
