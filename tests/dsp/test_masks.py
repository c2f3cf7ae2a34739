"""The kernels behind time-frequency masks against plain versions, and intervals of activity."""

import numpy as np
import pytest
from scipy.ndimage import correlate1d

import sonosift as ss
from sonosift.dsp import hermitian, local_gaussian
from sonosift.dsp.activity import bridged, covered, overlap, runs, sounding_frames
from sonosift.dsp.covariance import adjoint, loaded, unit_trace
from sonosift.dsp.stft import Stft
from sonosift.dsp.streaming import spectra_in_blocks

BINS, CLASSES, FRAMES = 5, 3, 70  # the frames do not fill their last lanes


def gaussian(seed, *shape):
    return np.random.default_rng(seed).standard_normal((*shape, 2)) @ [1, 1j]


def shapes(mics):
    roots = gaussian(0, BINS, CLASSES, mics, mics + 1)
    return unit_trace(roots @ adjoint(roots))


@pytest.mark.parametrize("mics", [1, 2, 7])
def test_packed_matrices(mics):
    matrices, spectra = shapes(mics), gaussian(1, BINS, mics, FRAMES).astype(np.complex64)
    inverse, roots = hermitian.inverses(hermitian.packed(matrices))
    np.testing.assert_allclose(hermitian.unpacked(inverse), np.linalg.inv(matrices), atol=1e-9)
    np.testing.assert_allclose(roots**mics, np.linalg.det(matrices).real)
    weights = abs(gaussian(2, BINS, CLASSES, FRAMES))
    np.testing.assert_allclose(
        hermitian.unpacked(hermitian.weighted_sums(spectra, weights)),
        np.einsum("fkt,fit,fjt->fkij", weights, spectra, spectra.conj()),
        atol=1e-3,
    )


@pytest.mark.parametrize(("mics", "rounds"), [(2, 0), (2, 2), (8, 1)])
def test_wiener_images_are_the_plain_ones_and_add_up(mics, rounds):
    spectra, output = gaussian(1, BINS, mics, FRAMES), gaussian(2, BINS, mics)
    powers = abs(gaussian(3, BINS, CLASSES, FRAMES))
    found = local_gaussian.wiener_images(
        spectra.astype(np.complex64), hermitian.packed(shapes(mics)), powers, output, rounds
    )
    matrices = loaded(shapes(mics), local_gaussian.LOADING)
    for _ in range(rounds + 1):
        inverse = np.linalg.inv(np.einsum("fkt,fkij->ftij", powers, matrices))
        solved = np.einsum("ftij,fjt->fit", inverse, spectra)
        images = np.einsum("fkt,fi,fkij,fjt->fkt", powers, output, matrices, solved)
        heard = np.einsum("fkt,fit,fkij,fjt->fkt", powers**2, solved.conj(), matrices, solved)
        expected = np.einsum("fkt,ftij,fkji->fkt", powers, inverse, matrices)
        above, below = (correlate1d(x.real, [1, 2, 1], axis=0) for x in (heard, expected))
        powers = above / below
    np.testing.assert_allclose(found, images, atol=1e-3)
    np.testing.assert_allclose(found.sum(1), np.einsum("fi,fit->ft", output, spectra), atol=1e-3)


@pytest.mark.parametrize("length", [1000, 1024, 70])
def test_blocks_of_spectra_join_to_the_whole(length, monkeypatch):
    monkeypatch.setattr("sonosift.dsp.streaming.CACHED_VALUES", 250)
    samples, stft = np.random.default_rng(0).standard_normal((3, length)) + 5, Stft(64, 32)
    blocks = list(spectra_in_blocks(ss.Recording(samples, 8000), stft, slice(20), 12))
    whole = stft.analyse(samples - samples.mean(axis=1, keepdims=True), slice(20))
    assert max(block.shape[2] for block in blocks) <= 12
    np.testing.assert_allclose(np.dstack(blocks)[..., : whole.shape[2]], whole, atol=1e-4)


def test_intervals():
    spans = bridged([[3, 4], [0, 1], [0.2, 0.6], [1.4, 2], [4.5, 5]], 0.5)
    assert spans.tolist() == [[0, 2], [3, 4], [4.5, 5]]
    assert covered(spans, np.array([-1, 1, 2.2, 2.5, 6]), 0.3).tolist() == [0, 1, 1, 0, 0]
    assert overlap(spans, np.array([[1.5, 3.5]])) == pytest.approx(0.5)
    assert bridged([], 0.5).shape == runs(np.zeros(4, bool)).shape == (0, 2)


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ("..+#..+....++..", [[2, 7]]),  # a short pause is bridged; a doubtful run is dropped
        ("#+....+#", [[0, 2], [6, 8]]),
        ("mmm#mmm.mmmm#.....", [[0, 13]]),  # masked frames prove no pause
        ("mmmmmm", [[0, 6]]),
        ("......", []),
    ],
)
def test_sounding_frames(frames, expected):
    flags = (np.isin(list(frames), list(marks)) for marks in ("+#", "#", "m"))
    assert sounding_frames(*flags, pause=4).tolist() == expected
