"""A measurement as a user names it: its files, and options that may name more files."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from sonosift.acoustics.boards import Board
from sonosift.acoustics.region import PAPER_REGION
from sonosift.acoustics.room import Room
from sonosift.declaring import picked
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError
from sonosift.field.grid_solver import GridSolver
from sonosift.field.options import OPTIONS
from sonosift.field.problem import during
from sonosift.io.arrays import named_array, names_preset
from sonosift.io.containers import Container
from sonosift.io.ledger import is_result
from sonosift.io.options import INPUT_OPTIONS, Reading, RoomParts, SolverParts
from sonosift.io.positions import read_calibration
from sonosift.io.reading import naming, split_variable
from sonosift.io.recordings import expand, read_measurement
from sonosift.io.trajectory import read_trajectory
from sonosift.io.writing import is_among


@dataclass(frozen=True, eq=False)
class Take:
    """A recording with the options that were given for it.

    Parameters
    ----------
    source : sequence of str, Recording or CrossSpectra
        Its files, or what they hold.
    options : mapping
        Python values by name. Those of `TAKE_OPTIONS` count, and any that is declared as a file
        may be a path.
    """

    source: Sequence[str] | Recording | CrossSpectra
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def reading(self) -> Reading:
        return picked(Reading, self.options)

    @property
    def name(self) -> str:
        if not isinstance(self.source, Sequence):
            return "the recording"
        first, *others = expand(self.source)
        return Path(first).name + (f" and {len(others)} more" if others else "")

    @property
    def files(self) -> list[Path]:
        """Every file that is read."""
        recordings = expand(self.source) if isinstance(self.source, Sequence) else []
        if rig := paths_in(self.options).get("background"):
            recordings += expand(rig)  # it may be a folder of channels
        return [split_variable(spec)[0] for spec in (*recordings, *paths_in(self.options).values())]

    def having(self, **options: Any) -> Self:
        """With these options instead."""
        return replace(self, options={**self.options, **options})

    def measurement(self, pad: bool = False) -> Recording | CrossSpectra:
        """All of it; `keywords` leave out the time and channels that were not chosen."""
        reading = self.reading
        if isinstance(self.source, Sequence):
            return read_measurement(self.source, reading.rate, reading.conjugate, pad)
        if reading.rate or reading.conjugate:
            raise InputError("`rate` and `conjugate` are for files; give the path instead")
        return self.source

    def samples(self) -> Recording:
        """The chosen time of all channels."""
        data = self.measurement()
        if isinstance(data, CrossSpectra):
            raise InputError(f"{self.name} holds cross-spectra, and this needs samples")
        with naming(self.name):
            return during(data, self.options.get("time"))

    def recording(self) -> Recording:
        """The chosen time of the chosen channels, in their order."""
        data = self.samples()
        return data.select(self.chosen(data.channels))

    def keywords(self, count: int) -> dict[str, Any]:
        """Those of `decompose` for a measurement of `count` channels, with their files read."""
        given = {name: value for name, value in self.options.items() if name in OPTIONS}
        chosen = [channel for channel in self.chosen(count) if channel != given.get("tacho")]
        unchosen = set(range(count)) - set(chosen)
        mics = self._mics(chosen, count)
        built = {
            "mics": mics,
            "calibration": self._calibration(chosen, count, isinstance(mics, Board)),
            "exclude": sorted(unchosen.union(given.get("exclude", ()))),
            "room": _room(given.get("room"), picked(RoomParts, self.options)),
            "solver": _solver(given.get("solver"), picked(SolverParts, self.options)),
        }
        given.pop("steering", None)  # it has become `mics`
        if isinstance(given.get("trajectory"), str | Path):
            built["trajectory"] = read_trajectory(given["trajectory"])
        if isinstance(rig := given.get("background"), str | Path):
            built["background"] = replace(self, source=[str(rig)]).measurement()
        if self.reading.units:
            built["any_size"] = True
        if given.get("solver") == "paper" and given.get("region") is None:
            built["region"] = PAPER_REGION
        return given | {name: value for name, value in built.items() if value is not None}

    def array(self) -> Any:
        """`mics`, read if it names a file or a preset; or the `steering` that replaces it."""
        return named_array(self.options.get("mics"), self.options.get("steering"), self.reading)

    def _mics(self, chosen: list[int], count: int) -> Any:
        mics = self.array()
        if not isinstance(mics, Board):
            return self._spread("mics", mics, "positions", chosen, count)
        if self.reading.channels is None or (mics.fits(count) and not mics.fits(len(chosen))):
            return mics
        with naming(self.name):
            steering, rows = mics.wired(len(chosen))
        return Board(mics.name, steering, [chosen[row] for row in rows], count)

    def _calibration(self, chosen: list[int], count: int, is_board: bool) -> Any:
        factors = self.options.get("calibration")
        if isinstance(factors, str | Path):
            factors = read_calibration(factors)
        if (
            factors is None
            or np.size(factors) == 1
            or (is_board and np.size(factors) != len(chosen))
        ):
            return factors
        return self._spread("calibration", factors, "factors", chosen, count)

    def _spread(self, option: str, rows: Any, what: str, chosen: list[int], count: int) -> Any:
        """One of `rows` for each channel. They may cover all, or only the chosen."""
        if not np.ndim(rows) or (len(rows) == count and len(chosen) < count):
            return rows
        if len(rows) != len(chosen):
            raise InputError(
                f"{paths_in(self.options).get(option, f'`{option}`')} has {len(rows)} {what}, but "
                f"{self.name} has {len(chosen)} channels; give one for each channel, or choose "
                "channels with `channels`"
            )
        spread = np.zeros_like(rows, float, shape=(count, *np.shape(rows)[1:]))
        spread[chosen] = rows
        return spread

    def chosen(self, count: int) -> list[int]:
        """The channels to use of a measurement of `count`, in their order."""
        channels = self.reading.channels
        chosen = list(range(count) if channels is None else channels)
        if not chosen or len(set(chosen) & set(range(count))) < len(chosen):
            raise InputError(f"{self.name} has channels 1 to {count}; choose each at most once")
        return chosen


def recording_files(paths: Sequence[str], output: Path | None) -> list[str]:
    """The files that `paths` mean, for a run that writes to `output`."""
    files = expand(paths)
    if output and output.is_dir() and is_among(output, paths):
        # A folder of channels that is the output too also holds the last run's audio.
        return [file for file in files if not is_result(Path(file))] or files
    return files


def paths_in(options: Mapping[str, Any]) -> dict[str, str | Path]:
    """Those `options` that name a file."""
    return {
        name: value
        for name, value in options.items()
        if name in INPUT_OPTIONS and INPUT_OPTIONS[name].form.holds == "path"
        if isinstance(value, str | Path) and value and not (name == "mics" and names_preset(value))
    }


def _room(room: Any, parts: RoomParts) -> Room | None:
    """`room` is one already, or a shoebox's size."""
    if room is not None and not isinstance(room, Room):
        room = Room.shoebox(room, parts.reflection, corner=parts.corner)
    planes = [*parts.plane, *(room.planes if room else ())]
    if not planes:
        return None
    joined = replace(room, planes=planes) if room and parts.plane else room or Room(planes)
    return joined if parts.order is None else replace(joined, order=parts.order)


def _solver(solver: GridSolver | str | None, parts: SolverParts) -> GridSolver | str | None:
    changes = {name: value for name, value in asdict(parts).items() if value is not None}
    if changes.pop("frames_apart"):
        changes["across_frames"] = False
    if not changes:
        return solver
    if isinstance(parts.dictionary, str | Path):
        file, name = split_variable(parts.dictionary)
        variable = Container(file).pick(name, "a dictionary", (), lambda v: len(v.shape) == 3)
        changes["dictionary"] = np.asarray(variable.load())
    elif solver is None and parts.dictionary is None:
        raise InputError('the options of the grid methods need one; add `solver="g-sbl"`')
    return replace(GridSolver.of(solver or GridSolver()), **changes)
