"""A picture taken from the array's centre."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from sonosift.errors import InputError
from sonosift.io.reading import existing_file, reading

LONGEST_SIDE = 1600  # pixels
QUALITY = 82
WIDEST = 170.0  # degrees: a wider lens is no pinhole


@dataclass(frozen=True, eq=False)
class Photo:
    """Upright RGB `pixels` `(rows, columns, 3)`, `field_of_view` degrees from left to right."""

    pixels: np.ndarray
    field_of_view: float


def read_photo(path: str | Path | None, field_of_view: float | None) -> Photo | None:
    """`None` if neither is given. The picture is turned as its camera noted."""
    if path is None and field_of_view is None:
        return None
    if path is None:
        raise InputError("`field_of_view` is that of a picture; give it with `photo`")
    if field_of_view is None:
        raise InputError(f"give `field_of_view` too: how many degrees wide {path} is")
    if not 0 < field_of_view <= WIDEST:
        raise InputError(
            f"`field_of_view` must be above 0 and at most {WIDEST:g} degrees, not {field_of_view:g}"
        )
    with reading(path, "a picture"), Image.open(existing_file(path)) as stored:
        stored.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I;16"):  # Pillow would clip it
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGBA")
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        opaque = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
        return Photo(np.asarray(opaque.convert("RGB")), field_of_view)


def jpeg_bytes(pixels: np.ndarray) -> bytes:
    """With none of the original's notes, such as where it was taken."""
    file = BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=QUALITY)
    return file.getvalue()
