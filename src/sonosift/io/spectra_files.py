"""Stored cross-spectra, and the geometry and air that measurement files describe."""

import re
from dataclasses import replace

import numpy as np

from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Metadata
from sonosift.errors import InputError
from sonosift.io.containers import Container, Variable
from sonosift.io.positions import POSITION_NAMES, is_positions, stored_positions

FREQUENCY_NAMES = ("binCenterFrequenciesHz", "frequencies", "frequency", "freqs", "freq", "f")
UNIFORM_FLOW = re.compile(r"(uniform([ _-]?flow)?)?")  # a flow of no stated type is uniform too
LAYOUT_SHAPE = (2, 3, 4)  # of the benchmark's dataLayout, unless its writer reversed the axes


def holds_spectra(container: Container, name: str | None) -> bool:
    """Whether the variable `name`, or without one the file, is cross-spectra."""
    if name:
        variable = container.find(name.strip("/"), name.strip("/").replace(".", "/"))
        return bool(variable and _is_csm(variable))
    if container.find("csmReal", "csm"):
        return True
    return any(v.dtype.kind == "c" and _is_csm(v) for v in container.variables)


def read_spectra(container: Container, name: str | None, conjugate: bool) -> CrossSpectra:
    """The cross-spectra of a NumPy, MAT or Array Methods Benchmark file."""
    benchmark = container.find("csmReal")
    variable = benchmark or container.pick(name, "cross-spectra", ["csm"], _is_csm)
    container = container.around(variable)
    frequencies = container.numeric(*FREQUENCY_NAMES)
    if frequencies is None:
        raise InputError("the cross-spectra have no frequencies; store them as 'frequencies'")
    hertz = frequencies.load().ravel()
    if benchmark:
        csm = _benchmark_csm(container, benchmark, hertz)
    else:
        csm = _bins_first(variable.load(), len(hertz))
    metadata = replace(
        stored_conditions(container, csm.shape[-1]),
        in_pascals="pa" in container.text("csmUnits"),
        paths=(str(container.path.absolute()),),
    )
    snapshots = container.number("snapshots")
    return CrossSpectra(csm.conj() if conjugate else csm, hertz, metadata, snapshots)


def stored_conditions(container: Container, channels: int) -> Metadata:
    """The microphone positions, speed of sound and flow, where the file holds them."""
    variable, positions = container.numeric(*POSITION_NAMES), None
    if variable and is_positions(variable) and channels in variable.shape:
        positions = stored_positions(container, variable)
    stated = container.numeric("machNumber", "mach")
    mach = stated.load() if stated else None
    if mach is not None and mach.size != 3 and mach.any():
        raise InputError(f"{container.path} gives a Mach number but no direction; store x, y, z")
    flow = tuple(mach.ravel().astype(float).tolist()) if mach is not None and mach.any() else None
    speed = container.number("speedOfSoundMPerS", "speed_of_sound")
    if UNIFORM_FLOW.fullmatch(container.text("flowType")):
        return Metadata(positions, speed, mach=flow)
    return Metadata(positions, speed, jet_mach=flow)


def stored_weights(container: Container, channels: int) -> tuple[np.ndarray | None, list[str]]:
    """What a benchmark's time series says to do to its microphones before cross-spectra are built.

    That is the weights `(channels,)` if they switch microphones off, and the names of all other
    corrections. Those cannot be applied: the file does not say whether they multiply or divide.
    """
    neutral = {"frfReal": 1, "frfImaginary": 0, "microphoneWeights": 1}
    stored = {name: container.value(name) for name in neutral}
    active = {
        name: values
        for name, values in stored.items()
        if values is not None
        and not (values.dtype.kind in "bfiu" and np.allclose(values, neutral[name], atol=1e-6))
    }
    weights = active.get("microphoneWeights")
    if weights is None or weights.size != channels or not np.isin(weights, (0, 1)).all():
        return None, list(active)
    return weights.ravel().astype(float), [name for name in active if name != "microphoneWeights"]


def _is_csm(variable: Variable) -> bool:
    shape = variable.shape
    is_square = (
        len(shape) in (2, 3) and shape[1] > 1 and shape[1] in (shape[0], shape[2:] and shape[2])
    )
    return variable.dtype.kind in "fc" and is_square


def _bins_first(csm: np.ndarray, bins: int) -> np.ndarray:
    last = csm.ndim == 3 and csm.shape[0] != bins and csm.shape[2] == bins
    return np.moveaxis(csm, 2, 0) if last else csm


def _benchmark_csm(container: Container, real: Variable, hertz: np.ndarray) -> np.ndarray:
    imaginary, layout = container.value("csmImaginary"), container.find("dataLayout")
    if imaginary is None or imaginary.shape != real.shape:
        raise InputError("csmImaginary is missing or does not match csmReal; export it again")
    csm = np.atleast_3d(real.load() + 1j * imaginary)
    is_reversed = csm.shape[0] != csm.shape[1] or csm.shape[2] != len(hertz)
    if is_reversed or (layout and layout.shape == LAYOUT_SHAPE[::-1]):
        csm = csm.T
    csm = np.moveaxis(csm, 2, 0)
    if container.text("spectrumType").startswith("psd") and len(hertz) > 1:
        csm = csm * np.abs(np.gradient(hertz))[:, None, None]
    return csm.conj() if container.number("fftSign") == -1 else csm
