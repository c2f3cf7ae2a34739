"""Relative transfer functions: how each microphone hears a source, against a reference."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from sonosift.report.figures import Figure


@dataclass(frozen=True, eq=False)
class Rtf:
    """Filtering the `reference` channel with `relative_ir[m]` gives channel `m`, `delay` late.

    Attributes
    ----------
    relative_ir : ndarray, (mics, taps)
    delay : int
        Samples.
    rate : float
        Hertz.
    reference : int
        A channel, from 0.
    method : str
    uncertainty : ndarray, (bins, mics), or None
        The standard error of `rtf`, where the method gives one.
    position : ndarray, (3,), or None
        The talker's, in metres, where the method gives it.
    kept : ndarray of bool, (bins, mics), or None
        The bins that a completion kept.
    warnings : tuple of str

    References
    ----------
    Gannot, Burshtein and Weinstein, "Signal enhancement using beamforming and nonstationarity with
    applications to speech", 2001.
    """

    relative_ir: np.ndarray
    delay: int
    rate: float
    reference: int
    method: str = ""
    uncertainty: np.ndarray | None = None
    position: np.ndarray | None = None
    kept: np.ndarray | None = None
    warnings: tuple[str, ...] = ()

    @property
    def channels(self) -> int:
        """The number of microphones."""
        return len(self.relative_ir)

    @property
    def frequencies(self) -> np.ndarray:
        """Hertz, `(bins,)` with `bins = taps // 2 + 1`."""
        return np.fft.rfftfreq(self.relative_ir.shape[1], 1 / self.rate)

    @property
    def rtf(self) -> np.ndarray:
        """`G[k, m] = H_m[k] / H_reference[k]`, `(bins, mics)`, with the delay removed."""
        return np.fft.rfft(np.roll(self.relative_ir, -self.delay, axis=1)).T

    def plot(self) -> "Figure":
        """The relative impulse responses beside the RTFs' magnitudes.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from sonosift.report.rtf_figures import plot_rtf

        times = (np.arange(self.relative_ir.shape[1]) - self.delay) / self.rate
        spectra = self.rtf, self.frequencies, self.uncertainty
        return plot_rtf(self.relative_ir, times, *spectra, self.reference, self.method)

    def _repr_png_(self) -> bytes:
        return self.plot()._repr_png_()

    @classmethod
    def from_spectrum(
        cls, rtf: np.ndarray, taps: int, delay: int, rate: float, reference: int, method: str = ""
    ) -> Self:
        """Truncate the RTF `(bins, mics)` of an even frame to `taps`, `delay` of them early.

        Parameters
        ----------
        rtf : ndarray, (bins, mics)
            From 0 Hz to half the rate.
        taps : int
        delay, rate, reference, method
            As the attributes.

        Returns
        -------
        Rtf
        """
        circular = np.fft.irfft(rtf.T.astype(complex))
        return cls(np.roll(circular, delay, axis=1)[:, :taps], delay, rate, reference, method)
