"""Plots of relative transfer functions and of learned dictionaries."""

import numpy as np
from matplotlib.axes import Axes

from sonosift.report.figures import SIGNED_COLOURS, Figure, new_figure

MOST_LABELS = 8


def plot_rtf(
    relative_ir: np.ndarray,
    times: np.ndarray,
    rtf: np.ndarray,
    frequencies: np.ndarray,
    uncertainty: np.ndarray | None,
    reference: int,
    method: str,
) -> Figure:
    """See `Rtf.plot`, and `Rtf` for the arrays. `times` `(taps,)` are in seconds."""
    figure, (time, frequency) = new_figure(1, 2)
    mics, sizes = len(relative_ir), np.abs(rtf)
    for mic in np.delete(np.arange(mics), reference):
        time.plot(1000 * times, relative_ir[mic], lw=1, label=f"channel {mic + 1}")
        (line,) = frequency.plot(frequencies, _decibels(sizes[:, mic]), lw=1)
        if uncertainty is not None:
            bounds = (sizes[:, mic] + sign * uncertainty[:, mic] for sign in (-1, 1))
            shade = {"color": line.get_color(), "alpha": 0.15, "lw": 0}
            frequency.fill_between(frequencies, *map(_decibels, bounds), **shade)
    time.set(xlabel="time (ms)", ylabel="relative impulse response")
    frequency.set(xlabel="frequency (Hz)", ylabel="RTF magnitude (dB)")
    if mics <= MOST_LABELS + 1:
        time.legend(frameon=False, fontsize=8)
    figure.suptitle(f"Against channel {reference + 1}, by the method {method}")
    return figure


def plot_atoms(relative_ir: np.ndarray, reference: int, dictionary: np.ndarray) -> Figure:
    """The training responses `(positions, mics, taps)` beside the atoms `(taps, atoms)`."""
    figure, (left, right) = new_figure(1, 2, grid=False)
    responses = np.delete(relative_ir, reference, axis=1).swapaxes(0, 1)
    draw_responses(left, responses.reshape(-1, relative_ir.shape[2]), "training response")
    draw_responses(right, sorted_atoms(dictionary), "atom")
    return figure


def sorted_atoms(dictionary: np.ndarray) -> np.ndarray:
    """The atoms as rows, with their peaks positive and in order of time."""
    peaks = np.abs(dictionary).argmax(axis=0)
    signs = np.sign(dictionary[peaks, np.arange(len(peaks))])
    return (dictionary * signs).T[np.argsort(peaks, kind="stable")]


def draw_responses(axes: Axes, rows: np.ndarray, name: str) -> None:
    limit = 0.7 * np.abs(rows).max(axis=1).mean()
    axes.imshow(
        rows, SIGNED_COLOURS, vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"
    )
    axes.set(xlabel="tap", ylabel=name)


def _decibels(sizes: np.ndarray) -> np.ndarray:
    return 20 * np.log10(sizes.clip(0.03))
