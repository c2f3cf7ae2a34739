"""The usual blind separators: from samples and a count to audio at the first microphone."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from sonosift.dsp.covariance import covariance, loaded
from sonosift.dsp.filters import apply_weights, covariance_mvdr
from sonosift.dsp.stft import Stft

STFT = Stft(2048, 512)


def wpe_fastmnmf(samples, count):
    """nara_wpe, then pyroomacoustics' FastMNMF2 with its 30 iterations."""
    import pyroomacoustics as pra
    from nara_wpe.wpe import wpe_v8

    spectra = wpe_v8(STFT.analyse(samples), taps=5, delay=3, iterations=3)
    np.random.seed(0)  # noqa: NPY002 - FastMNMF2 draws from the global generator
    parts = pra.bss.fastmnmf2(spectra.transpose(2, 0, 1), count)
    return STFT.inverse(parts.transpose(1, 2, 0), samples.shape[1])


def _first_weights(directions, count, length=16):
    """Pieces of `length` frames are clustered by their covariances. A random start does worse."""
    starts = range(0, directions.shape[2], length)
    pieces = [covariance(directions[..., n : n + length]).ravel().view(np.float32) for n in starts]
    labels = fcluster(linkage(pieces, "ward"), count + 1, "maxclust")
    chosen = np.repeat(labels, length)[: directions.shape[2]] == np.arange(1, count + 2)[:, None]
    return chosen + np.float32(0.02)


def cacgmm_mvdr(samples, count, rounds=20):
    """A plain cACGMM with a class for noise, then MVDR beams.

    Its weights follow time and are shared by all bins, which keeps the classes in one order.
    """
    spectra = STFT.analyse(samples.astype(np.float32))
    mics = len(samples)
    directions = spectra / np.linalg.norm(spectra, axis=1, keepdims=True)
    weights = _first_weights(directions[::8], count)
    masks = np.repeat(weights[:, None], len(spectra), axis=1)
    forms, densities = np.ones_like(masks), np.empty_like(masks)
    for _ in range(rounds):
        for k, mask in enumerate(masks):
            root = np.linalg.cholesky(loaded(covariance(directions, mask / forms[k]), 1e-4))
            forms[k] = np.sum(abs(np.linalg.inv(root) @ directions) ** 2, axis=1)
            determinant = 2 * np.log(np.diagonal(root, 0, 1, 2).real).sum(axis=1, keepdims=True)
            densities[k] = -mics * np.log(forms[k]) - determinant
        odds = np.exp((densities - densities.max(axis=0)).clip(-30))
        masks = masks.mean(axis=1, keepdims=True) * odds + 1e-10
        masks /= masks.sum(axis=0)
        forms /= forms.mean(axis=2, keepdims=True)
    beams = [covariance_mvdr(covariance(spectra, m), covariance(spectra, 1 - m), 0) for m in masks]
    return STFT.inverse(apply_weights(np.stack(beams, axis=2), spectra), samples.shape[1])
