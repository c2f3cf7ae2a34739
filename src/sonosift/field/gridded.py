"""The sound field paper's methods: one variance for each point of a fixed grid."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy

from sonosift.acoustics.geometry import distances, sphere_directions
from sonosift.acoustics.multipoles import multipole_transfer, term_count
from sonosift.acoustics.region import Directions, Region
from sonosift.acoustics.steering import Steering
from sonosift.dsp.covariance import adjoint, diagonal, square_root
from sonosift.dsp.excerpts import best_starts
from sonosift.dsp.stft import Stft
from sonosift.errors import InputError
from sonosift.field.grid_solver import USUAL_FRAMES, USUAL_NOISE_DB, GridSolver
from sonosift.field.likelihood.bins import Bins
from sonosift.field.likelihood.empty_bins import ROUNDING
from sonosift.field.measurement import Measurement, loudest_in_bands
from sonosift.field.model import Ambient, SoundField
from sonosift.field.problem import Problem
from sonosift.field.search.describing import upright
from sonosift.field.search.locator import parameter_space
from sonosift.field.search.settings import Settings
from sonosift.field.search.spectra import spectra_at
from sonosift.field.source import Source
from sonosift.limits import MAX_SOURCES
from sonosift.solvers.columns import require_room
from sonosift.solvers.group_sparse import focuss, sbl
from sonosift.solvers.result import Solution

MOST_BINS, USUAL_POINTS = 128, 1000  # more cost time, and change no peak
MOST_STRETCHES = 2000  # that are compared to find the loudest frames
PEAK_RANGE = 0.05  # of the strongest peak at the array: a grid's misfit leaves weaker ones


def solve_on_grid(problem: Problem, solver: GridSolver, settings: Settings) -> SoundField:
    """The sound field whose sources are the peaks of the solver's power on the region's grid."""
    region = _stepped(problem.region)
    coordinates = region.grid(np.inf)
    dictionary = _checked_dictionary(problem, solver, len(coordinates))
    problem = replace(problem, region=region, measurement=_measurement(problem, solver))
    if dictionary is not None:
        dictionary = _in_band(dictionary, problem)
    solution = _solve(problem, solver, region.positions(coordinates), dictionary)
    peaks = _peaks(solution.received, region, problem.options.sources)

    space, parameters = parameter_space(problem), coordinates[peaks]
    positions = region.positions(parameters)
    if dictionary is not None:
        table = problem.measurement.frequencies, positions, dictionary[..., peaks]
        steering = _Tabulated(problem.steering.mics, problem.steering.propagation, *table)
        space = replace(space, steering=steering, multipoles=0)
    elif space.weights:
        weights = [_directivity(solution.coefficients[:, peak]) for peak in peaks]
        parameters = np.hstack([parameters, np.reshape(weights, (-1, space.weights))])
    spectra = spectra_at(Bins.all(space, problem.measurement), parameters, settings)
    sources = [
        Source(
            place=positions[k],
            standard_error=np.nan_to_num(region.steps) / np.sqrt(12),
            spectrum=spectra.emitters[:, k],
            far_field=problem.steering.far_field,
            directivity=upright(parameters[k, space.axes :]),
            response=_response(dictionary, peak, problem.measurement),
        )
        for k, peak in enumerate(peaks)
    ]

    warnings = [] if solution.converged else [f"{solver.method} stopped before it had converged"]
    ambient, gains = Ambient(spectra.noise, spectra.diffuse), np.ones(len(problem.channels))
    return problem.sound_field(sources, ambient, gains, warnings, solution.emitted)


@dataclass(frozen=True, eq=False)
class _GridSolution:
    """Each point's power as `received` in the weighted bins, and in Pa² `emitted` at 1 m.

    `coefficients` `(bins, points, terms, frames)` are those of the sources' own multipole terms.
    """

    received: np.ndarray
    emitted: np.ndarray
    coefficients: np.ndarray
    converged: bool


@dataclass(frozen=True, eq=False)
class _Tabulated(Steering):
    """A user's `table` `(bins, mics, points)`, which holds at its own bins and points alone."""

    frequencies: np.ndarray = field(default_factory=lambda: np.empty(0))
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    table: np.ndarray = field(default_factory=lambda: np.empty((0, 0, 0)))

    def vectors(
        self, positions: np.ndarray, frequencies: np.ndarray, dtype: type = np.complex128
    ) -> np.ndarray:
        nearest = [distances(position, self.points).argmin() for position in positions]
        bins = np.abs(frequencies[:, None] - self.frequencies).argmin(axis=1)
        return self.table[bins][..., np.array(nearest, int)].astype(dtype)


def _stepped(region: Region | Directions) -> Region | Directions:
    extent = (region.high - region.low)[region.free]
    step = (extent.prod() / USUAL_POINTS) ** (1 / max(len(extent), 1))
    axes = [(t[0], t[-1], t[1] - t[0]) if len(t) > 1 else t[0] for t in region.ticks(step)]
    return type(region)(*axes)


def _checked_dictionary(problem: Problem, solver: GridSolver, points: int) -> np.ndarray | None:
    if solver.dictionary is None:
        return None
    given = np.asarray(solver.dictionary)
    if given.ndim != 3 or given.shape[1] <= problem.channels.max() or given.shape[2] != points:
        raise InputError(
            f"the dictionary must be (bins, mics, {points}), with one atom for each point of "
            f"the region's grid, not {given.shape}; give the region with its steps"
        )
    return given


def _measurement(problem: Problem, solver: GridSolver) -> Measurement:
    """With the solver's frame, or else that of its dictionary."""
    recording, frame = problem.measurement.recording, solver.frame
    if frame is None and solver.dictionary is not None:
        frame = 2 * len(solver.dictionary) - 2
    if recording is None or frame is None:
        return problem.measurement
    if not 8 <= frame <= recording.length:
        raise InputError(f"a frame of {frame} samples does not fit this recording; shorten it")
    return Measurement.of_recording(recording, frame, problem.options.band)


def _in_band(dictionary: np.ndarray, problem: Problem) -> np.ndarray:
    """The user's dictionary on the bins and channels in use."""
    measurement = problem.measurement
    every = problem.input_frequencies
    if measurement.recording and measurement.frame:
        every = np.fft.rfftfreq(measurement.frame, 1 / measurement.recording.rate)
    assert every is not None
    if len(dictionary) != len(every):
        raise InputError(f"the dictionary has {len(dictionary)} bins, and needs {len(every)}")
    return dictionary[np.searchsorted(every, measurement.frequencies)][:, problem.channels]


def _solve(
    problem: Problem, solver: GridSolver, positions: np.ndarray, given: np.ndarray | None
) -> _GridSolution:
    measurement = problem.measurement
    bins, observations = _observations(measurement, solver)
    power = np.mean(np.abs(observations) ** 2, axis=(1, 2))
    scale = power.clip(ROUNDING * power.max() or 1) if solver.equalise else np.ones(len(bins))
    observations = observations / np.sqrt(scale)[:, None, None]

    frequencies = measurement.frequencies[bins]
    atoms = (
        _atoms(problem, positions, frequencies) if given is None else given[bins][..., None] + 0j
    )
    norms = np.sqrt(np.sum(np.abs(atoms) ** 2, axis=(0, 1, 3)) / len(bins)).clip(1e-100)
    atoms /= norms[:, None]
    waves = _plane_waves(problem.steering, solver.plane_waves, frequencies)
    solution = _run(solver, atoms, waves, observations)

    found = solution.coefficients[:, : atoms[0, 0].size].reshape(len(bins), *atoms.shape[2:], -1)
    own = found[:, :, : term_count(problem.options.multipoles)]  # not those of its images
    powers = np.sum(np.abs(own) ** 2, axis=2).mean(axis=2)
    whole_band = diagonal(measurement.csm).mean(axis=1).sum() / (power.sum() or 1)
    emitted = scale @ powers / norms**2 * whole_band
    return _GridSolution(powers.sum(axis=0), emitted, own, solution.converged)


def _run(
    solver: GridSolver, atoms: np.ndarray, waves: np.ndarray, observations: np.ndarray
) -> Solution:
    """Solve for `atoms` `(bins, mics, points, atoms a point)`, one group a point, and `waves`."""
    bins, mics, points, each = atoms.shape
    groups = np.append(np.arange(points).repeat(each), points + np.arange(waves.shape[2]))
    noise_db = solver.noise_db
    if noise_db is None and (solver.method != "g-sbl" or not solver.across_frames):
        noise_db = USUAL_NOISE_DB  # in one bin, the atoms can mimic noise, so it cannot be learned
    level = np.mean(np.abs(observations) ** 2) or 1.0
    return (sbl if solver.method.endswith("sbl") else focuss)(
        np.concatenate([atoms.reshape(bins, mics, -1), waves], axis=2),
        observations,
        None if noise_db is None else level * 10 ** (noise_db / 10),
        groups=groups,
        across_bins=solver.method.startswith("g"),
        across_frames=solver.across_frames,
    )


def _observations(measurement: Measurement, solver: GridSolver) -> tuple[np.ndarray, np.ndarray]:
    """The bins used, and their `(bins, mics, frames)`."""
    csm, recording, frame = measurement.csm, measurement.recording, measurement.frame
    bins = np.arange(len(csm))
    if solver.equalise:
        bins = loudest_in_bands(diagonal(csm).sum(axis=1), MOST_BINS)
    if solver.frames is None and solver.across_frames:
        return bins, square_root(csm[bins]) * np.sqrt(csm.shape[1])
    if not (recording and frame):
        raise InputError("cross-spectra have no frames to choose from; give a recording")
    stft = Stft(frame, solver.hop or frame // 4)
    span = min(((solver.frames or USUAL_FRAMES) - 1) * stft.hop + frame, recording.length)
    if solver.start is None:
        stride = max(span // 2, recording.length // MOST_STRETCHES)
        (start,) = best_starts(recording, range(0, recording.length - span + 1, stride), span)
    else:
        start = round(solver.start * recording.rate)
        if not 0 <= start <= recording.length - span:
            raise InputError(f"the frames from {solver.start:g} s do not lie within the recording")
    chosen = np.rint(measurement.frequencies[bins] * frame / recording.rate).astype(int)
    return bins, stft.forward(recording.read(start, start + span).astype(float), chosen)


def _atoms(problem: Problem, positions: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """`(bins, mics, points, atoms a point)`: each multipole term of the source and its images."""
    steering, order = problem.steering.direct(), problem.options.multipoles
    room = problem.steering.propagation.room
    turns, shifts, gains = room.images if room else (np.eye(3)[None], np.zeros((1, 3)), np.ones(1))
    values = len(frequencies) * len(steering.mics) * len(positions) * len(gains) * term_count(order)
    require_room("the dictionary", 48 * values, "use larger steps, or the default solver")

    def terms(images: np.ndarray) -> np.ndarray:
        if not order:
            return steering.vectors(images, frequencies)[..., None]
        return multipole_transfer(steering.propagation, images, steering.mics, frequencies, order)

    images = zip(turns, shifts, gains, strict=True)
    return np.concatenate([g * terms(positions @ turn.T + shift) for turn, shift, g in images], 3)


def _plane_waves(steering: Steering, count: int, frequencies: np.ndarray) -> np.ndarray:
    size = 48 * len(frequencies) * len(steering.mics) * count
    require_room("the dictionary", size, "use fewer `plane_waves`")
    directions = sphere_directions(count, steering.layout.axes[0])
    return steering.plane_waves().vectors(directions, frequencies) / len(steering.mics)


def _peaks(power: np.ndarray, region: Region | Directions, count: int | None) -> np.ndarray:
    """A source between points shares its power among them, so a peak counts with its neighbours."""
    grid = power.reshape([len(ticks) for ticks in region.ticks(np.inf)])
    peaks = np.flatnonzero((grid == scipy.ndimage.maximum_filter(grid, 3)) & (grid > 0))
    mass = scipy.ndimage.uniform_filter(grid, 3, mode="constant").ravel()[peaks]
    if count is None:
        count = min(np.sum(mass >= PEAK_RANGE * mass.max(initial=0)), MAX_SOURCES)
    return peaks[np.argsort(-mass)[: int(count)]]


def _directivity(coefficients: np.ndarray) -> np.ndarray:
    """The real weights that best describe `coefficients` `(bins, terms, frames)`."""
    scatter = (coefficients @ adjoint(coefficients)).sum(axis=0).real
    return np.linalg.eigh(scatter)[1][:, -1]


def _response(
    dictionary: np.ndarray | None, point: int, measurement: Measurement
) -> np.ndarray | None:
    """The impulse responses `(mics, frame)` of an atom, with their peak a quarter of the way in."""
    recording, frame = measurement.recording, measurement.frame
    if dictionary is None or not (recording and frame):
        return None
    spectrum = np.zeros((frame // 2 + 1, dictionary.shape[1]), complex)
    bins = np.rint(measurement.frequencies * frame / recording.rate).astype(int)
    spectrum[bins] = dictionary[..., point]
    response = np.fft.irfft(spectrum.T, frame)
    return np.roll(response, frame // 4 - np.abs(response).max(axis=0).argmax(), axis=1)
