"""A result in plain words, for a reader who was not there."""

from collections.abc import Mapping

import numpy as np

from sonosift.acoustics.levels import Levels, Medium, decibels
from sonosift.acoustics.region import Directions, Region
from sonosift.field.mapping.low_frequencies import placing_limit
from sonosift.field.mapping.maps import source_levels
from sonosift.field.model import SoundField
from sonosift.report.bands import heard_spectrum, received_spectra
from sonosift.report.summary import coordinates

EXPLAINED = 0.8  # of the sound at the microphones: if the sources make less, that is said
DOMINANT = 0.25  # of the total: removing a fainter source changes little
AUDIBLE_DB = 0.5  # a smaller lead is not worth a sentence
NAMED = 3  # sources in the summary
TONE_BINS = 4  # a Hann window spreads a tone over so many


def hertz(frequency: float) -> str:
    """To three figures, such as "1.25 kHz"."""
    rounded = float(f"{frequency * (1 + 1e-12):.3g}")  # halves go up, as in the browser
    return f"{rounded / 1000:g} kHz" if rounded >= 1000 else f"{rounded:g} Hz"


def band_text(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(map(hertz, (low, high))))


def counted(count: int, noun: str) -> str:
    return f"{count or 'No'} {noun}{'s' * (count > 1)}"


def lasting(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def percent(share: float) -> str:
    return (
        "under 1 %" if share < 0.01 else "over 99 %" if 0.99 < share < 1 else f"{100 * share:.0f} %"
    )


def place_text(region: Region | Directions, place: np.ndarray) -> str:
    """Such as "azimuth 30°, elevation 5°", or "x 0.30, y −0.12 m" on the axes with a range."""
    if isinstance(region, Directions):
        text = f"azimuth {round(place[0]) % 360}°, elevation {place[1]:z.0f}°"
    else:
        terms = zip(region.label(place).split(", "), region.free | ~region.free.any(), strict=True)
        text = ", ".join(term for term, is_free in terms if is_free).replace("=", " ") + " m"
    return text.replace("-", "−")


def level_place(is_far: bool) -> str:
    return "at the array" if is_far else "at 1 m"


def calibration_doubt(calibrated: bool, medium: Medium) -> list[str]:
    doubt = (
        "The microphones were not calibrated. Differences between levels hold, but the levels are "
        f"in {medium.unit} only if the samples are pascals."
    )
    return [] if calibrated else [doubt]


def findings(scene: SoundField, total: float, sectors: Mapping[str, Levels]) -> list[str]:
    """Sentences on what was found. `total` is the whole map's Pa²."""
    length = f"{lasting(scene.recording.duration)} from " if scene.recording else ""
    heard = f"{length}{len(scene.mics)} microphones, at {band_text(*scene.frequencies[[0, -1]])}"
    verb = "were" if len(scene.sources) > 1 else "was"
    lines = [f"{counted(len(scene.sources), 'source')} {verb} found in {heard}."]
    if scene.sources:
        lines += _on_the_loudest(scene, total)
    else:
        level = decibels(heard_spectrum(scene).sum(), scene.medium)
        lines.append(f"The microphones heard {level:.1f} dB, in which no source stands out.")
    for name, levels in sectors.items():
        power = levels.spectra.sum()
        holds = (
            f"{levels.total_db:.1f} dB, {percent(power / total)} of all" if power else "no sound"
        )
        lines.append(f"The sector “{name}” holds {holds}.")
    if motion := scene.motion:
        how = "moves"
        if motion.is_rotation:
            speeds = motion.rpm(np.linspace(0, scene.require_recording().duration))
            how = f"turns at {np.abs(speeds).mean():.0f} rpm"
        lines.append(f"The region {how}: places are those at time 0, and levels those at rest.")
    if fixed := len(scene.ambient.fixed):
        lines.append(f"Not listed: {counted(fixed, 'source')} standing still.")
    if outside := len(scene.ambient.outside):
        lines.append(f"Not listed: {counted(outside, 'source')} beyond the region.")
    return lines


def doubts(scene: SoundField) -> list[str]:
    """Sentences on what is uncertain in any such result, beside its warnings and notes."""
    lines, is_far = calibration_doubt(scene.calibrated, scene.medium), scene.steering.far_field
    errors = np.array([np.linalg.norm(source.standard_error) for source in scene.sources])
    if len(errors) and np.isfinite(errors).all():
        factor, unit = (1, "°") if is_far else (1, " m") if errors.max() >= 1 else (1000, " mm")
        ends = (f"{float(f'{factor * error:.2g}'):g}" for error in (errors.min(), errors.max()))
        what = "Directions" if is_far else "Positions"
        lines.append(f"{what} have a standard error of {' to '.join(dict.fromkeys(ends))}{unit}.")
    if scene.frequencies[0] < (limit := unplaced_below(scene)):
        lines.append(f"Below {hertz(limit)} the array is too small to place sound.")
    if scene.sources:
        share = received_spectra(scene).sum() / heard_spectrum(scene).sum()
        if share < EXPLAINED:
            lines.append(
                f"The sources' direct sound is {percent(share)} of what the microphones heard. The "
                "rest is echoes, noise, or sound from elsewhere."
            )
        if not is_far:
            lines.append("Sound power takes each source to radiate evenly, in free field.")
    return lines


def unplaced_below(scene: SoundField) -> float:
    """Hertz; 0 where there is no such limit."""
    return placing_limit(scene) if scene.has_positions and not scene.by_delays else 0.0


def _on_the_loudest(scene: SoundField, total: float) -> list[str]:
    levels, first, is_far = source_levels(scene), scene.sources[0], scene.steering.far_field
    share = first.spectrum.sum() / total
    about = [f"a {first.extent.kind}"] if first.extent else []
    if scene.has_positions:
        about.append(f"at {place_text(scene.region, np.array(coordinates(first)))}")
    subject = "Source 1" + (f", {' '.join(about)}," if about else "")
    level = f"{first.level_db:.1f} dB {level_place(is_far)}"
    if len(scene.sources) == 1:
        return [f"{subject} makes {level}, {_character(scene, first.spectrum)}."]
    whole = "all the sources' sound" if is_far else "the sound power"
    lines = [
        f"{subject} is the loudest: {level}, {_character(scene, first.spectrum)}.",
    ]
    if DOMINANT < share < 1:
        gain = f"{-10 * np.log10(1 - share):.1f} dB"
        lines.append(
            f"It makes {percent(share)} of {whole}, which would be {gain} lower without it."
        )
    else:
        lines.append(f"It makes {percent(share)} of {whole}.")
    others = [
        f"source {number} ({source.level_db:.1f} dB, {_character(scene, source.spectrum)})"
        for number, source in enumerate(scene.sources[1:NAMED], 2)
    ]
    lines.append(f"Next {'are' if len(others) > 1 else 'is'} {' and '.join(others)}.")
    if (weighted := levels.a_weighted_db).max() > weighted[0] + AUDIBLE_DB:  # NaN under water
        lines.append(f"With A-weighting, source {weighted.argmax() + 1} is the loudest.")
    return lines


def _character(scene: SoundField, spectrum: np.ndarray) -> str:
    frequencies, shares = scene.frequencies, np.cumsum(spectrum) / (spectrum.sum() or 1)
    low, high = np.searchsorted(shares, [0.1, 0.9]).clip(max=len(shares) - 1)
    if high == low or (high - low < TONE_BINS and len(shares) > 4 * TONE_BINS):
        return f"mostly near {hertz(frequencies[spectrum.argmax()])}"
    return f"mostly from {band_text(frequencies[low], frequencies[high])}"
