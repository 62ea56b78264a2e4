"""All rows are loaded before any is used. They do not fit SBUF, so some go back to HBM and return."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def total(x):
    rows = [nl.exp(nl.load(row)) for row in x]  # warning: spill
    result = rows.pop()
    for row in rows:
        nisa.tensor_tensor(result, result, row, nl.add)
    nl.store(x[0], result)


total(np.zeros((16, 128, 4096), np.float32))
