"""A run and its background: the checks that they belong together, and the bins that they share."""

from dataclasses import replace

import numpy as np

from sonosift.dsp import welch
from sonosift.dsp.covariance import diagonal
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.health import named
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError
from sonosift.field.background import Background, nearest_bins
from sonosift.field.measurement import (
    AMPLE_FRAMES,
    FRAME_OVER_DELAY,
    SHORTEST_FRAME,
    Band,
    Measurement,
)

FEWEST_SNAPSHOTS = 5  # with fewer, chance changes the rig's level as much as a source would
SAME_BIN = 0.01  # of a bin's width, or for separate frequencies of a hundredth of their own
SILENT = 1e-6  # of the usual channel's power


def background_of(given: object, gains: np.ndarray, channels: np.ndarray) -> Background:
    """The user's `background`, for a run whose inputs have `gains` and of which `channels` work."""
    if not isinstance(given, Recording | CrossSpectra):
        raise InputError("`background` must be a Recording or CrossSpectra; see read_measurement")
    if given.channels != len(gains):
        raise InputError(
            f"the background has {given.channels} channels, and the run {len(gains)}; give "
            "`background` from the same inputs, in the same order"
        )
    return Background(given, channels, gains[channels], np.zeros(len(channels)))


def paired(
    run: Measurement, background: Background, delay_spread: float, band: Band | None
) -> Measurement:
    """`run` with its `background`. A run's samples take the frame that suits the background."""
    data, frame = background.data, None
    if isinstance(data, CrossSpectra):
        stored = Measurement.of_cross_spectra(data, None)
        run, snapshots = _on_bins_of(stored, run, band), stored.snapshots
    else:
        run, frame = _on_one_frame(data, run, delay_spread, band)
        snapshots = welch.snapshots(data, frame)
    if snapshots < FEWEST_SNAPSHOTS:
        raise InputError(
            f"the background holds only {snapshots:.0f} averages, and {FEWEST_SNAPSHOTS} are "
            "needed; give a longer one as `background`"
        )
    background = replace(background, frequencies=run.frequencies, frame=frame, snapshots=snapshots)
    _check_channels(background)
    return replace(run, background=background)


def _on_one_frame(
    data: Recording, run: Measurement, delay_spread: float, band: Band | None
) -> tuple[Measurement, int]:
    """The run, and the frame that gives the background's samples its bins."""
    if run.recording and run.frame and run.recording.rate == data.rate:
        frame, least = run.frame, max(FRAME_OVER_DELAY * delay_spread * data.rate, SHORTEST_FRAME)
        while frame >= 2 * least and data.length < min(AMPLE_FRAMES * frame, run.recording.length):
            frame //= 2
        return Measurement.of_recording(run.recording, frame, band), frame
    frame = round(data.rate / run.bin_width) if run.bin_width else 1
    if not _are_among(run, np.fft.rfftfreq(frame, 1 / data.rate)):
        raise InputError(
            f"the background, at {data.rate:g} Hz, cannot give the run's bins; give `background` "
            "at the same rate or as cross-spectra like the run's, or narrow the `band`"
        )
    return run, frame


def _on_bins_of(stored: Measurement, run: Measurement, band: Band | None) -> Measurement:
    """The run, where the `stored` cross-spectra of the background have bins."""
    if (recording := run.recording) and stored.bin_width:
        frame = round(recording.rate / stored.bin_width)
        low, high = np.clip(band or (0, np.inf), *stored.frequencies[[0, -1]])
        margin = SAME_BIN * stored.bin_width
        if recording.length < 2 * frame:
            raise InputError(
                f"the background's bins of {stored.bin_width:.3g} Hz need longer frames than "
                "the run has; give `background` as a recording"
            )
        run = Measurement.of_recording(recording, frame, (low - margin, high + margin))
    widths = run.bin_width, stored.bin_width
    is_as_wide = not all(widths) or np.isclose(*widths, rtol=SAME_BIN)
    if not (is_as_wide and _are_among(run, stored.frequencies)) or (recording and not all(widths)):
        raise InputError(
            "the background's cross-spectra do not have the run's bins; make both with one "
            "frame length and band, or give both as recordings"
        )
    return run


def _are_among(run: Measurement, known: np.ndarray) -> bool:
    gaps = np.abs(known[nearest_bins(known, run.frequencies)] - run.frequencies)
    return bool(np.all(gaps <= SAME_BIN * (run.bin_width or run.frequencies / 100)))


def _check_channels(background: Background) -> None:
    try:
        power = diagonal(background.csm).sum(axis=0)
    except InputError as error:
        raise InputError(f"in `background`, {error}") from error
    if not power.any():
        raise InputError("the background is silent; leave out `background`")
    if len(silent := background.channels[power <= SILENT * np.median(power)]):
        raise InputError(
            f"{named(silent)}: silent in the background, but not in the run; record it again, or "
            f"give `exclude={silent.tolist()}`"
        )
