"""One conversion to 8-bit RGB, for arrays and for every mode that Pillow decodes to."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from slempose.errors import InputError

Rgb = NDArray[np.uint8]

MAX_PIXELS = 1 << 28
"""268 million: above a 200-megapixel phone photo, or an A1 sheet scanned at 600 dpi."""
_FLOAT_SLACK = 1e-3
_WHITE_IS_ZERO = 0


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width} x {height} is more than the limit of {MAX_PIXELS:,} pixels")


def samples_of(picture: Image.Image) -> NDArray[Any]:
    """Grey or RGB samples, with alpha if there is any, at the picture's own depth."""
    if picture.mode == "I":  # Pillow widens some 16-bit formats to 32.
        samples = np.asarray(picture)
        if samples.min() < 0 or samples.max() > 0xFFFF:
            raise InputError("its integer samples do not fit in 16 bits")
        return samples.astype(np.uint16)
    if picture.mode.startswith("I;16"):
        return _deep_grey(picture)
    if picture.mode == "F":
        return np.asarray(picture)
    mode = "LA" if picture.mode == "La" else "RGBA" if picture.has_transparency_data else "RGB"
    return np.asarray(picture if picture.mode == mode else picture.convert(mode))


def to_rgb(samples: NDArray[Any], *, bgr: bool = False) -> Rgb:
    """From grey, grey and alpha, RGB or RGBA, with the channels last. Alpha is composited over white."""
    shape = samples.shape
    if samples.ndim == 2:
        samples = samples[..., None]
    if samples.ndim != 3 or samples.shape[2] > 4 or samples.size == 0:
        hint = "; move the channels to the last axis" * (len(shape) == 3 and shape[0] in (1, 3, 4))
        raise InputError(f"an image has shape (height, width) or (height, width, 1 to 4), not {shape}{hint}")
    check_size(shape[1], shape[0])
    pixels = _to_bytes(samples)
    if pixels.shape[2] in (2, 4):
        pixels = _over_white(pixels[..., :-1], pixels[..., -1:])
    if pixels.shape[2] == 1:
        return cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_GRAY2RGB)
    return np.ascontiguousarray(pixels[..., ::-1] if bgr else pixels)


def _deep_grey(picture: Image.Image) -> NDArray[np.uint8]:
    """Above 8 bits, Pillow leaves samples as stored: perhaps 12 bits wide, perhaps 0 for white."""
    tags = getattr(picture, "tag_v2", {})
    samples = np.asarray(picture)
    spare_bits = 4 if tags.get(ExifTags.Base.BitsPerSample) == (12,) else _spare_bits(samples)
    grey = (samples >> spare_bits).astype(np.uint8)
    if tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
        grey = ~grey
    if isinstance(transparent := picture.info.get("transparency"), int):
        grey[samples == transparent] = 255
    return grey


def _spare_bits(samples: NDArray[np.uint16]) -> int:
    """The low bits to drop to leave 8. Cameras put data of 8, 10, 12 or 14 bits into 16 as it is."""
    bits = int(samples.max()).bit_length()
    if bits > 14:
        return 8
    high, low = np.divmod(samples, 256)
    is_widened = not low.any() or np.array_equal(high, low)  # a dark picture that once had 8 bits
    return 8 if is_widened else max(bits + bits % 2 - 8, 0)


def _to_bytes(samples: NDArray[Any]) -> NDArray[np.uint8]:
    kind = samples.dtype.kind
    if samples.dtype == np.uint8:
        return samples
    if kind == "b":
        return samples * np.uint8(255)
    if kind == "u" and samples.itemsize == 2:
        pixels = (samples >> _spare_bits(samples)).astype(np.uint8)
        if samples.shape[2] in (2, 4) and samples[..., -1].max() == 0xFFFF:  # Alpha may use all 16 alone.
            pixels[..., :-1] = samples[..., :-1] >> _spare_bits(samples[..., :-1])
        return pixels
    if kind not in "iuf":
        raise InputError(f"an image holds numbers, not {samples.dtype}")
    low, high = samples.min(), samples.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        raise InputError("the image holds NaN or infinity")
    if kind == "f" and low >= -_FLOAT_SLACK and high <= 1 + _FLOAT_SLACK:
        return np.rint(samples * np.float32(255)).astype(np.uint8)
    if kind != "f" and low >= 0 and high <= 255:
        return samples.astype(np.uint8)
    raise InputError(
        f"a {samples.dtype} image must lie in [0, {1 if kind == 'f' else 255}], and this one spans "
        f"[{low:g}, {high:g}]: rescale it, or convert it to uint8 or uint16"
    )


def _over_white(colour: NDArray[np.uint8], alpha: NDArray[np.uint8]) -> NDArray[np.uint8]:
    ink = (255 - colour).astype(np.uint16)
    ink *= alpha
    ink += 127
    ink //= 255
    return 255 - ink.astype(np.uint8)
