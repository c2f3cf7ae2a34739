"""All the sources of a recording whose channels share a clock, each with its delays."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sonosift.dsp.activity import covered
from sonosift.dsp.correlation import Lags
from sonosift.dsp.recording import Recording
from sonosift.field.delays.counting import STEADY_WORTH, Census, Found
from sonosift.field.delays.pairs import against_beam
from sonosift.field.delays.proposers import Grid
from sonosift.field.delays.windows import Candidate, stretches
from sonosift.field.options import Options
from sonosift.limits import MAX_SOURCES
from sonosift.progress import steps


def find(
    recording: Recording,
    rows: np.ndarray,
    reach: float,
    same: float,
    options: Options,
    grid_for: Callable[[Lags], Grid] | None = None,
) -> list[Found]:
    """The sources, the clearest first. They are sought on the channels `rows` alone.

    Delays are up to `reach` seconds long, and those within `same` seconds are one source's.
    """
    census, grid = Census(recording.rate, same, int(options.sources or 0)), None
    count, searched = stretches(recording.select(rows), reach, options.band)
    for number, stretch in enumerate(steps(searched, "Correlating", count), 1):
        grid = grid or (grid_for(stretch.onsets.lags) if grid_for else None)
        census.add(stretch, grid, number == count)
    most = MAX_SOURCES if options.sources is None else int(options.sources)
    found = census.found()[:most]
    if len(rows) == recording.channels or not found:
        return found
    return _on_all_channels(found, recording, rows, reach, options)


def _on_all_channels(
    found: list[Found], recording: Recording, rows: np.ndarray, reach: float, options: Options
) -> list[Found]:
    """With the other channels' delays too, each measured against the beam of `rows`."""
    sums: dict[Candidate, np.ndarray] = {}
    for stretch in stretches(recording, reach, options.band)[1]:
        spectra = stretch.onsets.spectra + STEADY_WORTH**0.5 * stretch.plain.spectra
        windows = replace(stretch.onsets, spectra=spectra)
        searched = replace(windows, spectra=windows.spectra[:, rows])
        for source in found:
            for posture in source.postures:
                spans = [(p.start, p.stop) for p in source.passages if p.candidate is posture]
                chosen = covered(np.reshape(spans, (-1, 2)), windows.centres)
                beam = searched.vectors([posture]).conj() @ searched.spectra[..., chosen]
                sums[posture] = sums.get(posture, 0) + np.vecdot(beam, windows.spectra[..., chosen])
    whole = {}
    for posture, cross in sums.items():
        whole[posture] = each = against_beam(cross, windows.lags)
        each.delays[rows], each.signs[rows] = posture.delays, posture.signs
    return [
        Found(
            [whole[posture] for posture in source.postures],
            source.support,
            [replace(passage, candidate=whole[passage.candidate]) for passage in source.passages],
        )
        for source in found
    ]
