"""The spectra of lines and patches, fitted together with the points beside them."""

from dataclasses import replace

import numpy as np

from sonosift.acoustics.levels import third_octave_numbers
from sonosift.field.mapping.beamforming import off_diagonal
from sonosift.field.mapping.matching import (
    TINY,
    correlations,
    covariance,
    frobenius,
    gram,
    nonnegative,
)
from sonosift.field.mapping.pooling import Pools
from sonosift.field.model import SoundField

SLACK = 4.0  # standard deviations by which a bin may fall below 0, or noise would add to the sum
AUDIBLE = 2.5  # standard deviations, below which a third-octave holds only the microphones' noise
POOLS_AT_ONCE = 32

Shape = tuple[np.ndarray, np.ndarray]  # positions `(n, 3)`, and their shares `(n,)`


def spread_spectra(
    points: SoundField, pools: Pools, shapes: list[Shape]
) -> tuple[np.ndarray, SoundField]:
    """Those of `shapes`, `(bins, shapes)`, and `points` less the sound that was the shapes'."""
    blocks = np.array_split(np.arange(len(pools)), -(-len(pools) // POOLS_AT_ONCE))
    fits = zip(*(_fit(points, pools[block], shapes) for block in blocks), strict=True)
    spectra, variances, kept, diffuse = map(np.concatenate, fits)
    spectra, variances = np.hstack([spectra, kept]), np.pad(variances, ((0, 0), (0, kept.shape[1])))
    numbers = third_octave_numbers(points.frequencies)
    for number in np.unique(numbers):
        band = numbers == number
        total, positive = spectra[band].sum(axis=0), spectra[band].clip(0)
        total *= total > AUDIBLE * np.sqrt(variances[band].sum(axis=0))
        spectra[band] = positive * total / positive.sum(axis=0).clip(TINY)
    own = zip(points.sources, spectra.T[len(shapes) :], strict=True)
    sources = tuple(replace(source, spectrum=spectrum) for source, spectrum in own)
    ambient = replace(points.ambient, diffuse=np.minimum(points.ambient.diffuse, diffuse))
    return spectra[:, : len(shapes)], replace(points, sources=sources, ambient=ambient)


def _fit(points: SoundField, pools: Pools, shapes: list[Shape]) -> tuple[np.ndarray, ...]:
    """For each bin: the shapes' powers and their variances, the points', and the diffuse one."""
    steering, count, scale = points.steering, len(points.sources), pools.power
    matrices = [
        covariance(steering.vectors(positions, pools.frequencies, np.complex64), shares)
        for positions, shares in shapes
    ]
    matrices.append(off_diagonal(steering.diffuse_coherence(pools.frequencies)))
    vectors = points.emitter_vectors(pools.frequencies)
    products, spread = gram(vectors, matrices), slice(vectors.shape[2], -1)
    rest = off_diagonal(pools.without_sources(points).csm) / scale[:, None, None]
    norms = np.einsum("fii->fi", products)[:, spread].clip(TINY)
    noise = pools.mean(points.ambient.noise.clip(0).mean(axis=1)) / scale
    variances = (noise**2 / pools.snapshots)[:, None] / norms

    least = np.zeros(products.shape[:2])  # `rest` lacks the points, so their powers are changes
    least[:, :count] = -pools.mean(points.spectra) / scale[:, None]
    least[:, spread] = -SLACK * np.sqrt(variances)
    target = correlations(rest, vectors, matrices) - np.einsum("fij,fj->fi", products, least)
    raised = np.array(list(map(nonnegative, products, target)))
    # The search gave each point all that its beam holds, so a point can only lose.
    kept = np.minimum(raised[:, :count] / (-least[:, :count]).clip(1e-30), 1)
    powers = (least + raised) * scale[:, None]

    spectra = []
    for index, bins in enumerate(pools.bins):  # the fine structure within each pool
        vectors = points.transfer(points.frequencies[bins])
        csm = points.field_csm(bins) - covariance(vectors, points.spectra[bins, None])
        beams = np.column_stack([frobenius(m[[index]], csm) for m in matrices[:-1]]) / norms[index]
        own = powers[index, spread]
        spectra.append(own + (beams - beams.mean(axis=0)) * _shares(own))
    variances *= (scale**2 * pools.sizes)[:, None]
    variances, kept, diffuse = (
        np.repeat(values, pools.sizes, axis=0) for values in (variances, kept, powers[:, -1])
    )
    bins = np.concatenate(pools.bins)
    return np.concatenate(spectra), variances, kept * points.spectra[bins], diffuse


def _shares(powers: np.ndarray) -> np.ndarray:
    return np.abs(powers) / np.abs(powers).sum().clip(TINY)
