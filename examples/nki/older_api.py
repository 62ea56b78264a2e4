"""RMSNorm and a projection in `neuronxcc.nki`: index tensors, masks, returned tiles and `+=`."""

import neuronxcc.nki as nki
import neuronxcc.nki.language as nl
import numpy as np


@nki.jit
def norm_and_project(x, gain, weight):
    (rows, width), columns = x.shape, weight.shape[1]
    out = nl.ndarray((rows, columns), dtype=x.dtype, buffer=nl.shared_hbm)
    p, f, c = nl.arange(128)[:, None], nl.arange(width)[None, :], nl.arange(columns)[None, :]
    gains = nl.load(gain.reshape((1, width))).broadcast_to((128, width))
    weights = nl.ndarray((width // 128, nl.par_dim(128), columns), dtype=weight.dtype)
    for k in nl.affine_range(width // 128):
        weights[k] = nl.load(weight[k * 128 + p, c])
    for i in nl.affine_range(-(-rows // 128)):
        inside = i * 128 + p < rows
        tile = nl.zeros((128, width), dtype=x.dtype)
        tile[p, f] = nl.load(x[i * 128 + p, f], mask=inside)
        normed = tile * nl.rsqrt(nl.mean(nl.square(tile), axis=1) + 1e-6) * gains
        total = nl.zeros((128, columns), dtype=nl.float32, buffer=nl.psum)
        for k in nl.affine_range(width // 128):
            total += nl.matmul(normed[:, nl.ds(k * 128, 128)], weights[k])
        nl.store(out[i * 128 + p, c], value=total, mask=inside)
    return out


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x, gain, weight = (rng.standard_normal(shape, np.float32) for shape in [(300, 256), 256, (256, 192)])
    expected = (x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-6) * gain) @ weight
    np.testing.assert_allclose(norm_and_project(x, gain, weight), expected, atol=1e-3)
