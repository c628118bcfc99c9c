"""The output that a basis gives, sample by sample."""

import numpy as np

from lielearn.arrays import Array
from lielearn.compilation import kernel
from lielearn.subspace.missing import impute
from lielearn.tracking.algebra import combine, project
from lielearn.tracking.intake import centre

OUTPUTS = ("projections", "denoised", "residual")
_PROJECTIONS, _DENOISED, _RESIDUAL = range(3)


@kernel
def emit(
    basis: Array, mean: Array, gain: Array, minor: bool, kind: int, samples: Array, output: Array
) -> None:
    """Write the output OUTPUTS[kind] for (n, channels). A missing entry's residual is 0."""
    centred, coordinates = np.empty_like(mean), np.empty(len(basis), basis.dtype)
    for t in range(len(output)):
        sample, row = samples[t], output[t]
        if 0 < centre(sample, mean, gain, centred)[1] < len(sample):
            impute(basis, sample, centred, minor)
        if kind == _PROJECTIONS:
            project(basis, centred, row)
            continue
        project(basis, centred, coordinates)
        combine(basis, coordinates, row)
        for j in range(len(row)):
            row[j] = mean[j] + row[j] * (1 / gain[j] if gain[j] > 0 else 0.0)
        if kind == _RESIDUAL:
            for j in range(len(row)):
                row[j] = sample[j] - row[j] if sample[j] == sample[j] else 0
