"""What is learned of one talker's area, for one array in one room."""

from dataclasses import dataclass

import numpy as np

from sonosift.dsp.recording import Recording
from sonosift.dsp.relative import Rtf
from sonosift.errors import InputError
from sonosift.rtf.prior import Prior


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `learn` gives, and `save_model` stores.

    Attributes
    ----------
    prior : Prior
        The training positions, which the default estimator and enhancement use.
    dictionary : ndarray, (taps, atoms)
        Of their relative responses, for the method "dict".
    sparsity : int
    fit_db, held_out_fit_db : float
        The energy that `sparsity` atoms leave of the responses that the dictionary was learned
        from, and of those of positions that it has not seen.
    mic_positions : ndarray, (mics, 3), or None
        Metres.
    warnings : tuple of str
    """

    prior: Prior
    dictionary: np.ndarray
    sparsity: int
    fit_db: float
    held_out_fit_db: float
    mic_positions: np.ndarray | None = None
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return (
            f"Model({len(self.relative_ir)} positions, {self.channels} microphones at "
            f"{self.rate:g} Hz, {self.dictionary.shape[1]} atoms of {self.taps} taps, "
            f"held-out fit {self.held_out_fit_db:.1f} dB)"
        )

    @property
    def rate(self) -> float:
        """Hertz."""
        return self.prior.rate

    @property
    def reference(self) -> int:
        """The reference microphone, from 0."""
        return self.prior.reference

    @property
    def delay(self) -> int:
        """How many of the `taps` come early."""
        return self.prior.delay

    @property
    def relative_ir(self) -> np.ndarray:
        """The training positions' relative responses `(positions, mics, taps)`."""
        return self.prior.relative_ir

    @property
    def positions(self) -> np.ndarray | None:
        """The training positions `(positions, 3)` in metres, where known."""
        return self.prior.positions

    @property
    def channels(self) -> int:
        """The number of microphones."""
        return self.relative_ir.shape[1]

    @property
    def taps(self) -> int:
        """The length of each relative response."""
        return self.relative_ir.shape[2]

    def mean(self) -> Rtf:
        """The area's mean RTF: the best guess without a recording.

        Returns
        -------
        Rtf
        """
        mean = self.relative_ir.mean(axis=0, dtype=float)
        return Rtf(mean, self.delay, self.rate, self.reference, "mean")

    def check(self, recording: Recording) -> None:
        """Refuse a recording that this model's array cannot have made.

        Parameters
        ----------
        recording : Recording
            Its number of channels and its rate are compared.
        """
        if recording.channels != self.channels:
            raise InputError(
                f"the recording has {recording.channels} channels but the model was learned for "
                f"{self.channels} microphones; select the model's channels, or learn a model for "
                "this array"
            )
        if recording.rate != self.rate:
            raise InputError(
                f"the recording's sampling rate is {recording.rate:g} Hz but the model's is "
                f"{self.rate:g} Hz; learn the model again with `resample={recording.rate:g}`"
            )
