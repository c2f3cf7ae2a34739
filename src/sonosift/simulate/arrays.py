"""Common microphone layouts, and the scene of the sound field paper."""

import numpy as np

from sonosift.acoustics.region import PAPER_REGION as PAPER_REGION

PAPER_TALKERS = ((1.05, -0.8, 0.0), (-0.35, -2.0, 0.0))


def line_array(count: int = 32, pitch: float = 0.12) -> np.ndarray:
    """A line along x, centred on the origin. The defaults are the paper's.

    Parameters
    ----------
    count : int
    pitch : float
        Metres between neighbours.

    Returns
    -------
    ndarray, (count, 3)
        Metres.
    """
    return np.outer(np.arange(count) - (count - 1) / 2, [pitch, 0, 0])


def spiral_array(count: int = 40, diameter: float = 1.0) -> np.ndarray:
    """A sunflower spiral in the plane z = 0, centred on the origin.

    Parameters
    ----------
    count : int
    diameter : float
        Metres.

    Returns
    -------
    ndarray, (count, 3)
        Metres.

    References
    ----------
    Vogel, "A better way to construct the sunflower head", Mathematical Biosciences 44, 1979.
    """
    index = np.arange(count)
    radius = diameter / 2 * np.sqrt((index + 0.5) / (count - 0.5))
    angle = np.pi * (3 - np.sqrt(5)) * index
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), np.zeros(count)])
