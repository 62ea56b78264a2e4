"""The property behind `--why`: no input element that it leaves out can change the output element."""

import ctypes
import dataclasses
import json

import numpy as np

BYTES = {"bool": 1, "i8": 1, "u8": 1, "f16": 2, "bf16": 2, "i16": 2, "u16": 2, "i64": 8, "u64": 8, "f64": 8}


def width(dtype):
    """In bits."""
    return (
        4 if dtype in ("e2m1", "e1m2", "i4") else 8 * BYTES.get(dtype, 1 if dtype[0] in "eh" and dtype != "hf32" else 4)
    )


def named(why, tensor):
    """The indices of the elements of `tensor` that an explanation names."""
    loads = [step for step in why.steps if step.get("tensor") == tensor]
    return {step["index"] + n * step.get("stride", 0) for step in loads for n in range(step["count"])}


def check(run, element, rng):
    """Explains `element`, shuffles all the input elements that are not named, and demands the same value."""
    why, launch = run.why(element), run._inputs.launch
    if not why.steps:
        return why
    contents = [np.frombuffer(storage.contents, np.uint8).copy() for storage in launch.storages]
    kept = [np.zeros(len(it), bool) for it in contents]
    for view in launch.views:
        own = kept[view.storage][view.offset : view.offset + view.length]
        own |= any(note.startswith(f"{view.name} controls") for note in why.notes)
        for step in (step for step in why.steps if step.get("tensor") == view.name):
            bits = (step["index"] + np.arange(step["count"]) * step.get("stride", 0)) * width(step["dtype"])
            for byte in range(max(width(step["dtype"]) // 8, 1)):
                places = view.offset + bits // 8 + byte
                kept[view.storage][places[places < len(kept[view.storage])]] = True
    for view in launch.views:
        size = max(width(view.dtype) // 8, 1)
        part = slice(view.offset, view.offset + view.length // size * size)
        cells = contents[view.storage][part].reshape(-1, size)
        free = np.flatnonzero(~kept[view.storage][part].reshape(-1, size).any(axis=1))
        cells[free] = cells[rng.integers(len(cells), size=len(free))] ^ np.eye(1, size, dtype=np.uint8)
    storages = [
        dataclasses.replace(storage, address=changed.ctypes.data_as(ctypes.c_void_p).value)
        for storage, changed in zip(launch.storages, contents, strict=True)
    ]
    again, text = launch.kernel.why(launch.chip, storages, launch.views, launch.scalars, launch.blocks, element, {})
    assert json.loads(again)["why"][0]["value"] == why.steps[0]["value"], f"{why}\nbut with other inputs\n{text}"
    return why
