"""Interleaved raw samples from a pipe, and to one."""

from collections.abc import Callable, Iterator

import numpy as np

from sonosift.errors import InputError, warn

# Bytes a sample, and the value of full scale. All are little-endian.
FORMATS = {"f32": (4, 1), "f64": (8, 1), "s16": (2, 2**15), "s24": (3, 2**31), "s32": (4, 2**31)}


def raw_blocks(
    read: Callable[[int], bytes], channels: int, kind: str, size: int
) -> Iterator[np.ndarray]:
    """Blocks `(channels, at most size)` scaled to ±1, until `read(bytes)` gives no more."""
    width, scale = FORMATS[kind]
    is_first = True
    while data := read(size * channels * width):
        if is_first and data[8:12] == b"WAVE":  # as samples, its header would shift the channels
            raise InputError(
                "standard input holds a WAV file; name the file instead, or pipe raw samples, as "
                "with arecord -t raw"
            )
        is_first = False
        if spare := len(data) % (channels * width):
            warn(["the input ends within a frame; check its format and number of channels"])
        octets = np.frombuffer(data[: len(data) - spare], np.uint8).reshape(-1, width)
        octets = np.pad(octets, ((0, 0), (1, 0))) if kind == "s24" else octets
        samples = octets.view(f"<{'f' if kind[0] == 'f' else 'i'}{octets.shape[1]}")
        yield samples.reshape(-1, channels).T / scale


def raw_bytes(samples: np.ndarray, kind: str) -> bytes:
    """One channel's `samples`, scaled to ±1. The formats of integers clip beyond that."""
    width = FORMATS[kind][0]
    if kind[0] == "f":
        return samples.astype(f"<f{width}").tobytes()
    scale = 2 ** (8 * width - 1)
    whole = np.rint(samples.astype(float) * scale).clip(-scale, scale - 1).astype("<i4")
    return whole.view(np.uint8).reshape(-1, 4)[:, :width].tobytes()
