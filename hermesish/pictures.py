"""Scales a picture down to what a model can make use of."""

import math
import warnings
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

from hermesish.errors import UsageError

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 80_000_000

_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp", ".tif", ".tiff")
# Pillow would run Ghostscript for an EPS file, whatever its name.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")
# Claude scales a larger picture down itself, and other models use less.
_SENT_SIDE, _SENT_PIXELS = 1568, 1_150_000
_MAX_PNG_BYTES = 400_000


class ScaledPicture(NamedTuple):
    data: bytes
    format: str
    size: tuple[int, int]


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def read_picture(source: Path | IO[bytes], name: str) -> ScaledPicture:
    """Upright, and without its metadata, which may say where it was taken. It blocks."""
    from PIL import Image, UnidentifiedImageError

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(source, formats=_FORMATS) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            return scaled(image)
    except Image.DecompressionBombError:
        raise UsageError(f"{name} is over {MAX_PIXELS // 10**6} megapixels. Scale it.") from None
    except UnidentifiedImageError:
        raise UsageError(f"{name} is not a picture in {', '.join(_FORMATS)} format.") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UsageError(f"{name} cannot be read as a picture: {error}.") from error


def scaled(image: "Image") -> ScaledPicture:
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # Converting would clip it to white.
        image = image.convert("I").point(lambda value: value / 256)
    pixels = image.width * image.height
    scale = min(1, _SENT_SIDE / max(image.size), math.sqrt(_SENT_PIXELS / pixels))
    size = max(1, int(image.width * scale)), max(1, int(image.height * scale))
    resized = image.convert("RGBA").resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
    flat = Image.new("RGB", size, "white")
    flat.paste(resized, mask=resized)
    # PNG keeps the text of a screenshot sharp, and is too large for a photograph.
    flat.save(png := BytesIO(), "png")
    if png.tell() <= _MAX_PNG_BYTES:
        return ScaledPicture(png.getvalue(), "png", size)
    flat.save(jpeg := BytesIO(), "jpeg", quality=85)
    return ScaledPicture(jpeg.getvalue(), "jpeg", size)
