"""Turns the marks of buffers, moves and flags into the ops that they stand for."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

from .._results import NamedBuffer
from .generic import SPACES, Op
from .marks import words
from .target import Target


@dataclass(frozen=True)
class _View:
    """A memref value."""

    value: str
    root: int
    """The position of its buffer in `Unmarker.buffers`."""
    shape: list[int]
    element: str
    space: str | None
    strides: list[int] | None = None
    """Those of a subview."""

    @property
    def type(self) -> str:
        parts = ["x".join([*map(str, self.shape), self.element])]
        if self.strides:
            parts.append(f"strided<{self.strides}, offset: ?>")
        if self.space:
            parts.append(f"#hivm.address_space<{SPACES[self.space]}>")
        return f"memref<{', '.join(parts)}>"

    @property
    def bare(self) -> str:
        return replace(self, space=None).type

    def __str__(self) -> str:
        return f"{self.value} : {self.type}"


def _numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


class Unmarker:
    """Rewrites one module. A mark `name ...` is the business of the method `_name`; those of scopes stay."""

    def __init__(self, module: Op, target: Target) -> None:
        self.buffers: list[NamedBuffer] = []
        """One for each `alloc` and `to_buffer`. One that is never used lives to the kernel's end."""
        self._target = target
        self._views: dict[str, _View] = {}
        self._scalars: list[str] = []
        self._serials = itertools.count()
        self._definitions = {op.result: op for op in module.walk() if op.result}
        self._positions = {op: at for at, op in enumerate(module.walk())}
        self._around: list[Op] = []
        self._used: set[int] = set()
        self._rewrite(module)
        # The newer back end fails on a buffer of the cube core that nothing uses.
        unused = {view.value for view in self._views.values() if view.root not in self._used}
        for op in module.walk():
            op.body = [inner for inner in op.body if inner.body or unused.isdisjoint([inner.result, *inner.operands])]

    def _rewrite(self, parent: Op) -> None:
        self._around.append(parent)
        body = []
        for op in parent.body:
            self._rewrite(op)
            kind, *rest = words(op) or ["end"]
            if kind in ("begin", "end"):
                body.append(op)
            else:
                lines = getattr(self, f"_{kind}")(op, *rest)
                body += [Op(line if " loc(" in line else line + op.location) for line in lines]
        parent.body = body
        self._around.pop()

    def _fresh(self) -> str:
        return f"%unmarked{next(self._serials)}"

    def _declare(self, mark: Op, key: str, name: str, shape: str, element: str, size: str, space: str) -> _View:
        view = _View(self._fresh(), len(self.buffers), _numbers(shape), element, space if space in SPACES else None)
        life = self._positions[mark], len(self._positions)
        site = next(iter(mark.sites()), None)
        self.buffers.append(NamedBuffer(name, view.space or "UB", math.prod(view.shape) * int(size), site, life))
        self._views[key] = view
        return view

    def _use(self, mark: Op, key: str) -> _View:
        """A use in a loop keeps a buffer from outside it alive until the loop ends."""
        view = self._views[key]
        buffer = self.buffers[view.root]
        first, last = buffer.life
        outermost = next((op for op in self._around if self._positions[op] > first), mark)
        end = max(self._positions.get(op, 0) for op in outermost.walk())
        self.buffers[view.root] = replace(buffer, life=(first, max(end, last) if view.root in self._used else end))
        self._used.add(view.root)
        return view

    def _scalar(self, mark: Op) -> Iterator[str]:
        """A run-time number for the next mark. Annotations take only tensors, so it came as a tensor of one."""
        (tensor,) = mark.operands
        fill = self._definitions.get(tensor)
        if fill and fill.name == "linalg.fill":
            self._scalars.append(fill.operands[0])
            return
        zero, value = self._fresh(), self._fresh()
        self._scalars.append(value)
        yield f"{zero} = arith.constant 0 : index"
        yield f"{value} = tensor.extract {tensor}[{zero}] : tensor<1xi64>"

    def _alloc(self, mark: Op, key: str, unique: str, name: str, *description: str) -> Iterator[str]:
        view = self._declare(mark, key, name, *description)
        # The older back end crashes when a tensor is read from a buffer with a space, and infers UB by itself.
        if view.space == "UB" and not self._target.has_registers:
            view = self._views[key] = replace(view, space=None)
        place = "".join(mark.places[:1]) or "unknown"
        yield f'{view.value} = memref.alloc() : {view.type} loc("{name}"({place}))'
        if int(unique):
            yield f"annotation.mark {view.value} {{mem_unique}} : {view.type}"
        yield f'annotation.mark {view.value} {{effects = ["write", "read"]}} : {view.type}'

    def _to_buffer(self, mark: Op, key: str, name: str, *description: str) -> Iterator[str]:
        view, raw = self._declare(mark, key, name, *description), self._fresh()
        yield f"{raw} = bufferization.to_memref {mark.operands[0]} : {view.bare}"
        yield f"{view.value} = memref.memory_space_cast {raw} : {view.bare} to {view.type}"

    def _bind(self, mark: Op, key: str) -> Iterator[str]:
        view, (tensor,), (kind, _) = self._use(mark, key), mark.operands, mark.types
        if self._target.has_registers:
            yield f'annotation.mark {tensor} keys = ["bind_buffer"] values = [{view}] : {kind}'
            return
        # The older back end has no pass that binds, so the tensor is copied.
        bare = self._fresh()
        yield f"{bare} = memref.memory_space_cast {view} to {view.bare}"
        yield f"bufferization.materialize_in_destination {tensor} in writable {bare} : ({kind}, {view.bare}) -> ()"

    def _offset(self, number: int) -> Generator[str, None, str]:
        """The newer back end cannot pass a view at a constant offset to a vector function, so the constant is hidden
        from it: the least of zero and the kernel's last argument, a program id, is added."""
        constant, wide, zero, nothing, total = (self._fresh() for _ in range(5))
        yield f"{constant} = arith.constant {number} : i64"
        if number == 0 or not self._target.has_registers:
            return constant
        program_id = re.findall(r"%\w+(?=: i32)", self._around[1].body[0].head)[-1]
        yield f"{wide} = arith.extsi {program_id} : i32 to i64"
        yield f"{zero} = arith.constant 0 : i64"
        yield f"{nothing} = arith.minsi {wide}, {zero} : i64"
        yield f"{total} = arith.addi {constant}, {nothing} : i64"
        return total

    def _subview(self, mark: Op, key: str, parent: str, offsets: str, sizes: str) -> Iterator[str]:
        whole, starts = self._use(mark, parent), offsets.split(",")
        strides = whole.strides or [math.prod(whole.shape[axis + 1 :]) for axis in range(len(whole.shape))]
        for axis, start in enumerate(starts):
            if start == "?":
                start = self._scalars.pop(0)
            else:
                start = yield from self._offset(int(start))
            starts[axis] = self._fresh()
            yield f"{starts[axis]} = arith.index_cast {start} : i64 to index"
        part = replace(whole, value=self._fresh(), shape=_numbers(sizes), strides=strides)
        self._views[key] = part
        window = f"[{', '.join(starts)}] {part.shape} {[1] * len(starts)}"
        yield f"{part.value} = memref.subview {whole.value}{window} : {whole.type} to {part.type}"

    def _to_tensor(self, mark: Op, key: str, writable: str, shape: str) -> Iterator[str]:
        """The mark is the allocation that a `bufferization.to_tensor` reads."""
        view = self._use(mark, key)
        if _numbers(shape) != view.shape:
            source, view = view, _View(self._fresh(), view.root, _numbers(shape), view.element, view.space)
            layouts = "{srcLayout = #hivm.data_layout<ND>, dstLayout = #hivm.data_layout<ND>}"
            operands = f"{source.value} output_shape {view.shape} {layouts}"
            yield f"{view.value} = hivm.hir.convert_layout {operands} : ({source.type}) -> {view.type}"
        yield f"{mark.result} = memref.memory_space_cast {view} to {view.bare}"
        for reader in self._around[-1].walk():
            if reader.name == "bufferization.to_tensor" and reader.operands == [mark.result]:
                head = re.sub(r" : \(memref<\w+>\)", f" : ({view.bare})", reader.head)
                reader.head = head if int(writable) else head.replace("restrict, writable", "restrict")

    def _fixpipe(self, mark: Op, key: str, layout: str, split: str) -> Iterator[str]:
        operands = f"ins({mark.operands[0]} : {mark.types[0]}) outs({self._use(mark, key)})"
        dual = "" if split == "NO_DUAL" else f" dual_dst_mode = <{split}>"
        yield f"hivm.hir.fixpipe {{dma_mode = #hivm.dma_mode<{layout}>}} {operands}{dual}"

    def _copy(self, mark: Op, source: str, destination: str) -> Iterator[str]:
        yield f"hivm.hir.copy ins({self._use(mark, source)}) outs({self._use(mark, destination)})"

    def _flag(self, _: Op, action: str, core: str, first_pipe: str, second_pipe: str, event: str) -> Iterator[str]:
        flag = self._scalars.pop() if event == "?" else event
        yield f"hivm.hir.sync_block_{action}[<{core.upper()}>, <{first_pipe}>, <{second_pipe}>] flag = {flag}"

    def _all(self, _: Op, mode: str, event: str) -> Iterator[str]:
        cube = " tcube_pipe = <PIPE_ALL>" if mode in ("all", "all_cube") else ""
        vector = "" if mode == "all_cube" else " tvector_pipe = <PIPE_ALL>"
        yield f"hivm.hir.sync_block[<{mode.upper()}>, {event} : index]{cube}{vector}"

    def _barrier(self, _: Op, mode: str) -> Iterator[str]:
        zero = self._fresh()
        yield f"{zero} = arith.constant 0 : i64"
        yield f'annotation.mark {zero} {{SYNC_IN_VF = "{mode}"}} : i64'
