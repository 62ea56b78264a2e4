"""Adds the pages that a table lists. How many there are, and which, is known only on the chip."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def paged_sum(pages, table, count):
    total = nl.zeros(pages.shape[1:], nl.float32)
    entries = nl.load(table.reshape((1, -1)))

    def add_page(at):
        page = nl.load(pages.select(0, nisa.scalar_load(entries[:, at])))
        nisa.tensor_tensor(total, total, page, nl.add)

    nl.fori_loop(0, nisa.scalar_load(count), add_page)
    out = nl.ndarray(total.shape, nl.float32, nl.shared_hbm)
    nl.store(out, total)
    return out


if __name__ == "__main__":
    pages = np.random.default_rng(0).integers(0, 100, (16, 128, 256)).astype(np.float32)
    table = np.array([9, 2, 15, 2, 7, 0, 0, 0], np.int32)
    np.testing.assert_array_equal(paged_sum(pages, table, np.array([5], np.int32)), pages[table[:5]].sum(axis=0))
