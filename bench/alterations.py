"""The ways in which people copy a picture, for the benchmarks of duplicates."""

import io

from PIL import Image, ImageEnhance, ImageOps


def recompressed(image: Image.Image, quality: int) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def cropped(image: Image.Image, share: float) -> Image.Image:
    """To this share of each side, off centre."""
    width, height = image.size
    left, top = round((1 - share) * width / 4), round((1 - share) * height * 2 / 3)
    return image.crop((left, top, left + round(share * width), top + round(share * height)))


def skewed(image: Image.Image) -> Image.Image:
    shear = (1, 0.1, -0.05 * image.height, 0, 1, 0)
    return image.transform(image.size, Image.Transform.AFFINE, shear, Image.Resampling.BILINEAR)


ALTERATIONS = {
    "JPEG quality 30": lambda image: recompressed(image, 30),
    "half the size": lambda image: image.resize((image.width // 2, image.height // 2)),
    "cropped to 70%": lambda image: cropped(image, 0.7),
    "letterboxed": lambda image: ImageOps.pad(image, (max(image.size),) * 2),
    "turned by 90°": lambda image: image.rotate(90, expand=True),
    "turned by 7°": lambda image: image.rotate(7, Image.Resampling.BILINEAR),
    "skewed": skewed,
    "mirrored": ImageOps.mirror,
    "30% darker": lambda image: ImageEnhance.Brightness(image).enhance(0.7),
}
