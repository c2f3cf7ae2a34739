"""A tachometer's channel: one pulse a turn."""

import numpy as np

from sonosift.dsp.recording import Recording
from sonosift.dsp.smoothing import smoothed
from sonosift.errors import InputError

FEWEST_PULSES = 3
LOW, HIGH = 0.3, 0.6  # of a pulse's height: it must fall below one before it can cross the other
NEIGHBOURS = 9  # intervals whose median is what a turn should take
UNEVEN = 0.15  # of a turn, by which a pulse may come early or late
MOST_FAULTS = 0.1  # of the pulses may be missing or spurious
LONGEST_SILENCE = 3.5  # turns without a pulse, at either end of the recording


def turns_of(tacho: Recording) -> tuple[np.ndarray, np.ndarray]:
    """The seconds `(pulses,)` of the pulses of one channel, and the revolutions made by then.

    Pulses may have either sign and any width. Single missing or spurious ones are made up for.
    """
    times = _pulse_times(tacho)
    counted = _counted(times) if len(times) >= FEWEST_PULSES else None
    if counted is None:
        what = "regular pulses" if len(times) >= FEWEST_PULSES else "pulses, or fewer than three"
        raise InputError(
            f"the tacho's channel has no {what}; check that `tacho` names the channel with one "
            "pulse a turn, or give `rpm`"
        )
    times, turns = counted
    periods = np.diff(times) / np.diff(turns)
    if max(times[0] / periods[0], (tacho.duration - times[-1]) / periods[-1]) > LONGEST_SILENCE:
        raise InputError(
            f"the tacho has pulses only from {times[0]:.3g} s to {times[-1]:.3g} s of the "
            f"{tacho.duration:.3g} s analysed; choose that part with `time`"
        )
    return times, smoothed(times, turns)


def _pulse_times(tacho: Recording) -> np.ndarray:
    """Where each pulse's leading edge crosses `HIGH`, between samples."""
    levels = np.array([np.quantile(block, [0, 0.5, 1]) for block in tacho.blocks()], float)
    if not np.isfinite(levels).all():
        raise InputError("the tacho's channel has non-finite samples; repair the recording")
    rest = np.median(levels[:, 1])
    height = max(levels[:, 0].min() - rest, levels[:, 2].max() - rest, key=abs)
    if height == 0:
        return np.empty(0)
    times, start, is_armed, last = [], 0, False, 0.0
    for block in tacho.blocks():
        level = np.append(last, (block[0] - rest) / height)
        decided = 1 + np.flatnonzero((level[1:] < LOW) | (level[1:] >= HIGH))
        is_low = np.append(is_armed, level[decided] < LOW)
        edges = decided[is_low[:-1] & ~is_low[1:]]
        times.append(start + edges - 1 - (level[edges] - HIGH) / (level[edges] - level[edges - 1]))
        start, is_armed, last = start + block.shape[1], is_low[-1], level[-1]
    return np.concatenate(times) / tacho.rate


def _counted(times: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The pulses that lie whole turns apart, with their turns; `None` if too many do not."""
    gaps = np.diff(times)
    spans = np.pad(gaps, NEIGHBOURS // 2, "symmetric")
    usual = np.median(np.lib.stride_tricks.sliding_window_view(spans, NEIGHBOURS), axis=1)
    first = int(np.argmax(np.abs(gaps / usual - 1) < UNEVEN))
    kept, turns, period = [first], [0], gaps[first]
    for index in range(first + 1, len(times)):
        gap = times[index] - times[kept[-1]]
        # The last turn tells more while the speed changes fast, and the median after a fault.
        for count in (gap / period, gap / usual[index - 1]):
            if round(count) >= 1 and abs(count - round(count)) < UNEVEN:
                kept.append(index)
                turns.append(turns[-1] + round(count))
                period = gap / round(count)
                break
    faults = len(times) - len(kept) + turns[-1] + 1 - len(kept)
    if len(kept) < FEWEST_PULSES or faults > MOST_FAULTS * len(times):
        return None
    return times[kept], np.array(turns, float)
