"""Which arrays and options lead to the search by delays, before any sound is heard."""

import numpy as np
import scipy

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.region import Directions, Region
from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.acoustics.unplaced import Unplaced
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError, require_choice
from sonosift.field.options import Options

LINK = 0.4  # m in air at audio rates: nearer microphones may share one rigid frame
FEWEST_SITES, MOST_SITES = 3, 32  # fewer place nothing, and more are a designed array
NEED_PHASES = (
    *("room", "multipoles", "solver", "shear_layer", "rigid_sphere", "background"),
    *("rpm", "tacho", "velocity", "trajectory"),
)
NEED_POSITIONS = (*NEED_PHASES, "region", "mach", "position_error")


def unplaced(data: Recording | CrossSpectra, options: Options) -> Unplaced | None:
    """The array of a recording for which nothing gives positions; else `None`."""
    if options.locate_by is not None:
        require_choice("`locate_by`", options.locate_by, ("phases", "delays"))
    arrays = options.mics, options.steering, data.positions
    if not isinstance(data, Recording) or any(array is not None for array in arrays):
        return None
    names = _given(options, NEED_POSITIONS) + ["locate_by"] * (options.locate_by == "phases")
    if names:
        raise InputError(
            f"the recording holds no microphone positions, which `{names[0]}` needs; give them as "
            "`mics`"
        )
    return Unplaced.of(data.channels)


def obstacle(
    steering: Steering, options: Options, region: Region | Directions, has_samples: bool
) -> str | None:
    """What keeps an array with positions from being searched by delays, if anything does."""
    if not has_samples:
        return "a recording, not cross-spectra"
    if names := _given(options, NEED_PHASES):
        return f"no `{names[0]}`"
    if type(steering) is not PathSteering or steering.propagation.room:
        return "omnidirectional microphones in free air"
    if options.region is not None and isinstance(region, Directions):
        return "a region of positions, not directions"
    return f"at least {FEWEST_SITES} microphones" if len(steering.mics) < FEWEST_SITES else None


def is_spread(mics: np.ndarray, stretch: float) -> bool:
    """Whether `mics` stand at several sites, none of which holds most of them.

    `stretch` is how many times longer the wavelengths are than those of audio in air.
    """
    count, sites = scipy.sparse.csgraph.connected_components(distances(mics, mics) < LINK * stretch)
    return bool(FEWEST_SITES <= count <= MOST_SITES and np.bincount(sites).max() <= len(mics) / 2)


def _given(options: Options, names: tuple[str, ...]) -> list[str]:
    """Of `names`. Zero counts as nothing, except as a channel."""
    values = {name: getattr(options, name) for name in names}
    return [n for n, value in values.items() if np.any(value) or (n, value) == ("tacho", 0)]
