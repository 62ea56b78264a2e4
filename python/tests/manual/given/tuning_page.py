import numpy as np

import tiletime

kernel = tiletime.open_kernel("examples/tile/vector_add.tile")
a, b, out = np.ones((3, 256), np.float32)


def build_kernel(tile, stages):
    return kernel
