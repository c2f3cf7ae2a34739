"""How much later each channel was started, and how fast its clock runs, from the sound alone."""

from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d

from sonosift.dsp import speech
from sonosift.dsp.correlation import onsets, peak_near
from sonosift.dsp.covariance import TINY
from sonosift.dsp.recording import Recording
from sonosift.dsp.resampling import retimed
from sonosift.dsp.stft import Stft, fast_frame

# Times are in seconds at audio rates.
STRETCH_VALUES = 2**24  # samples times channels that are compared at a time
SMEAR = 0.002  # over which a peak is summed: a drift smears it so far in a minute
CLEAR = 3.0  # times the power that chance reaches at the lags around a peak
SURROUNDINGS = 1.0  # either way, over which chance is judged
FARTHEST = 0.4  # by which sources' delays differ at most: as for recorders 70 m apart
ALONE = 3.0  # times the power of any other lag: clicks or repeated calls also meet by chance
RIVAL = 0.1  # of the highest peak's power: a lower one is an echo's
SOUNDING = 0.01  # of the time-frequency points are onsets: three times as many as in noise
MOST_DRIFT = 2.5e-4  # cheap crystals are within 1e-4 of their rate
BLOCK, FIRST_GAP = 0.5, 2  # blocks this far apart mostly hold the same source
SLIP, LATE_SLIP = 3e-5, 2e-4  # by which a drift may be off, a little further on and a stretch on
PATTERN = 9  # bins, over which a room's pattern changes and near sources' direct sound does not
ALIKE = 0.15  # of the likeness of near blocks, which far ones keep if a source recurs in them
DEVIATIONS = 6.0  # of that likeness over chance
HARMLESS = 1e-4  # over a whole recording: a smaller drift turns no phase far


class Offsets(NamedTuple):
    """Each channel's `lags` in samples after the channel `anchor`, for the clearest source.

    A channel that shares no sound with it is not `heard`, and has no lag. Other sources' delays
    differ from those by up to `reach` seconds. All was measured on the stretch from `start`,
    for lags of up to `longest` seconds. A channel is `sounding` if it has more onsets than noise.
    """

    lags: np.ndarray
    heard: np.ndarray
    reach: float
    anchor: int
    start: int
    longest: float
    sounding: np.ndarray


def offsets(recording: Recording) -> Offsets:
    """On the first stretch in which all channels share a sound, or else that in which most do."""
    size, found = _stretch(recording), []
    for start in range(0, max(recording.length - size // 2, 1), size):
        found.append(_offsets_from(recording, start, min(start + size, recording.length)))
        if found[-1].heard.all():
            break
    return max(found, key=lambda each: each.heard.sum())


def _stretch(recording: Recording) -> int:
    wanted = speech.ROUND * speech.time_scale(recording.rate) * recording.rate
    return min(round(wanted), STRETCH_VALUES // recording.channels)


def _offsets_from(recording: Recording, start: int, stop: int) -> Offsets:
    second = speech.time_scale(recording.rate) * recording.rate
    sound, half = onsets(recording, start, stop), (stop - start) // 2
    anchor = int(np.vecdot(sound, sound).argmax())
    size = scipy.fft.next_fast_len(3 * half + 2, real=True)
    against = scipy.fft.rfft(sound[anchor], size).conj()
    lags, heard = np.zeros(len(sound), int), np.arange(len(sound)) == anchor
    smear, around, reach = round(SMEAR * second), round(SURROUNDINGS * second), 0
    for row in np.flatnonzero(~heard):
        correlation = scipy.fft.irfft(scipy.fft.rfft(sound[row], size) * against, size)
        power = np.roll(correlation, half)[: 2 * half + 1] ** 2
        smooth = uniform_filter1d(power, smear)
        best = _likeliest(smooth, round(FARTHEST * second))
        first = max(best - around, 0)
        near = smooth[first : first + 2 * around]
        # Chance is not even: it is higher at lags at which loud stretches meet.
        is_clear = near > CLEAR * np.quantile(near, 0.9) + 1 / smear
        if is_clear[best - first]:
            rivals = first + np.flatnonzero(is_clear & (near > RIVAL * smooth[best]))
            top = max(best - smear, 0) + power[max(best - smear, 0) : best + smear].argmax()
            lags[row], heard[row] = top - half, True
            gaps = np.abs(rivals - top)
            reach = gaps[gaps < FARTHEST * second].max(initial=reach)
    sounding = np.mean(sound**2, axis=1) > SOUNDING
    rate = recording.rate
    return Offsets(lags, heard, reach / rate, anchor, start, half / rate, sounding)


def _likeliest(power: np.ndarray, width: int) -> int:
    """The index of the highest peak if it stands alone, and else of the highest near the middle."""
    top, first = int(power.argmax()), max(len(power) // 2 - width, 0)
    elsewhere = np.delete(power, slice(max(top - width, 0), top + width))
    if power[top] > ALONE * elsewhere.max(initial=0):
        return top
    return first + int(power[first : len(power) // 2 + width].argmax())


def clocks(recording: Recording, found: Offsets) -> tuple[np.ndarray, np.ndarray]:
    """The lags and drifts `(channels,)` for `retimed` that bring all onto the first's clock.

    The cross-spectrum of a source that stays put only turns with the drift. So that of each block
    is compared with a later one's, and ever later, as long as the turn is known to a period.
    """
    rate, scale, size = recording.rate, speech.time_scale(recording.rate), _stretch(recording)
    drifts, shifted = np.zeros(recording.channels), retimed(recording, found.lags, 0.0 * found.lags)
    blocks, frequencies, step = _blocks(shifted, found.start, size, found.anchor)
    others = np.flatnonzero(found.heard & (np.arange(len(drifts)) != found.anchor))
    for row in others:
        drifts[row] = _drift(blocks[row], frequencies, step, scale)
    drifts[np.abs(drifts) * step * blocks.shape[1] < HARMLESS * scale] = 0
    middle = found.start + min(size, recording.length - found.start) / 2
    lags = np.rint(found.lags - middle * drifts).astype(int)

    def pattern(start: int) -> np.ndarray:
        whole = _blocks(retimed(recording, lags, drifts), start, size, found.anchor)[0].sum(axis=1)
        return whole - uniform_filter1d(whole, PATTERN)  # or another talker would pass for a slip

    gap, last = size, recording.length - size - found.start
    while gap < 2 * last:
        apart = min(gap, last)
        here, there = pattern(found.start), pattern(found.start + apart)
        for row in others:
            slip, height = _slip(there[row] * here[row].conj(), frequencies, LATE_SLIP * scale)
            if height > ALIKE * np.linalg.norm(here[row]) * np.linalg.norm(there[row]):
                drifts[row] += slip * rate / apart
        gap *= 2
    drifts[np.abs(drifts) * recording.duration < HARMLESS * scale] = 0
    return on_clock_of(0, lags, drifts)


def on_clock_of(row: int, lags: np.ndarray, drifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`lags` and `drifts` as they are against channel `row`."""
    speeds = (1 + drifts) / (1 + drifts[row])
    return np.rint(lags - lags[row] * speeds).astype(int), speeds - 1


def _blocks(
    recording: Recording, start: int, size: int, anchor: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Whitened cross-spectra `(channels, blocks, bins)`, their hertz, and a block's seconds.

    Echoes are kept, since they tell one source's blocks from another's.
    """
    scale = speech.time_scale(recording.rate)
    stft = Stft(frame := fast_frame(speech.SYLLABLE * scale * recording.rate), frame // 2)
    frequencies, each = stft.frequencies(recording.rate), round(2 * BLOCK / speech.SYLLABLE)
    low, high = np.divide(speech.VOICE_BAND, scale)
    bins = np.flatnonzero((frequencies > low) & (frequencies < high))[::2]
    samples = recording.read(start, min(start + size, recording.length))
    spectra = stft.forward(np.divide(samples, samples.std() or 1, dtype=np.float32), bins)
    spectra /= np.abs(spectra) + TINY
    count = spectra.shape[2] // each
    spectra = spectra[..., : count * each].reshape(len(bins), len(samples), count, each)
    blocks = np.vecdot(spectra[:, [anchor]], spectra).transpose(1, 2, 0)
    return blocks, frequencies[bins], each * stft.hop / recording.rate


def _drift(blocks: np.ndarray, frequencies: np.ndarray, step: float, scale: float) -> float:
    """From cross-spectra `(blocks, bins)` that are `step` seconds apart."""
    drift, first, gap, usual = 0.0, 0.0, FIRST_GAP, 0.0
    while gap < 0.8 * len(blocks):
        products = np.mean(blocks[:-gap].conj() * blocks[gap:], axis=0)
        products *= np.exp(2j * np.pi * frequencies * drift * gap * step)
        reach = SLIP * scale if usual else MOST_DRIFT * gap * step
        slip, height = _slip(products, frequencies, reach)
        if height > ALIKE * usual:
            drift += slip / (gap * step)
            first, usual = (first, usual) if usual else (drift, height)
        elif not usual:
            break
        gap = round(1.5 * gap)
    # Talkers who take turns also shift far blocks against each other, but not near ones.
    return drift if abs(drift - first) < abs(first) else 0.0


def _slip(products: np.ndarray, frequencies: np.ndarray, reach: float) -> tuple[float, float]:
    """The delay within `reach` that `products` `(bins,)` hold, and its peak; 0 if there is none."""
    lags = np.linspace(-reach, reach, 2 * int(8 * reach * frequencies[-1]) + 9)
    heights = (np.exp(2j * np.pi * np.outer(lags, frequencies)) @ products).real
    top = int(heights.argmax())
    if top in (0, len(lags) - 1) or heights[top] < DEVIATIONS * np.linalg.norm(products) / 2**0.5:
        return 0.0, 0.0
    return float(np.interp(peak_near(heights, top), np.arange(len(lags)), lags)), heights[top]
