"""Any image that a user has, as upright 8-bit RGB."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

import cv2
import numpy as np
import torch
from PIL import ExifTags, Image, ImageOps

from poseseg.errors import DataError
from poseseg.files import PathLike, replacing
from poseseg.limits import MAX_PIXELS

ImageLike: TypeAlias = PathLike | io.BytesIO | Image.Image | np.ndarray | torch.Tensor
ChannelOrder: TypeAlias = Literal["rgb", "bgr"]

_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM")
_SIDEWAYS = (5, 6, 7, 8)
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # EXIF's orientations, to OpenCV's flips after any transposition
_MOST_MASK_LEVELS = 16
_JPEG_NOISE = 16


def read_image(image: ImageLike, channel_order: ChannelOrder = "rgb") -> np.ndarray:
    """A path, PIL image, array (H, W[, C]) or tensor ([C,] H, W) as uint8 RGB (H, W, 3), turned as its EXIF says.

    Arrays and tensors hold uint8, uint16 or floats in 0..1; `channel_order` applies to them alone.
    """
    if channel_order not in ("rgb", "bgr"):
        raise ValueError(f"channel_order must be 'rgb' or 'bgr', not {channel_order!r}.")
    if isinstance(image, str | os.PathLike | io.BytesIO):
        with _opened(image) as picture:
            if (
                picture.format in ("JPEG", "MPO")
                and picture.mode == "RGB"
                and (pixels := _decode_jpeg(picture)) is not None
            ):
                return pixels
            ImageOps.exif_transpose(picture, in_place=True)
            return _from_pil(picture)
    if isinstance(image, Image.Image):
        return _from_pil(ImageOps.exif_transpose(image))
    if isinstance(image, torch.Tensor):
        image = (image.float() if image.is_floating_point() else image).numpy(force=True)
    if not isinstance(image, np.ndarray):
        raise TypeError(f"An image is a path, a PIL image, an array or a tensor, not {type(image).__name__}.")
    return _from_array(image, channel_order)


def read_mask(path: PathLike) -> np.ndarray:
    """A mask image as whole numbers (H, W): 0 for the background, and one value for each colour of the foreground.

    The background is what is transparent, or else black, or else a palette's first colour. Soft edges are cut halfway.
    """
    with _opened(path) as picture:
        lossy = picture.format == "JPEG"
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode.startswith(("I", "F")):
            values = strength = np.asarray(picture)
        else:
            colours = np.array(picture.convert("RGBA"))
            values, strength = colours.view("<u4")[..., 0] & 0xFFFFFF, colours[..., :3].max(2)
            if not colours[..., 3].all():
                values, strength = (values + 1) * (colours[..., 3] > 0), colours[..., 3]
            elif picture.mode == "P" and values.all():
                values = strength = np.asarray(picture)
    if lossy or len(np.unique(strength)) > _MOST_MASK_LEVELS:
        return (strength > max(strength.max() / 2, _JPEG_NOISE * lossy)).view(np.uint8)
    return values


def image_size(path: PathLike) -> tuple[int, int]:
    """The upright (height, width), from the file's header."""
    with _opened(path) as picture:
        # For a PNG without an early EXIF block, getexif() would decode every pixel to look for a late one.
        has_exif = picture.format != "PNG" or "exif" in picture.info
        # Pillow reports a TIFF's size already turned.
        sideways = (
            has_exif and picture.format != "TIFF" and picture.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
        )
        return picture.size if sideways else picture.size[::-1]


def save_image(picture: Image.Image, path: PathLike) -> None:
    with replacing(path) as temporary:
        picture.save(temporary, quality=90)


@contextmanager
def _opened(path: PathLike | io.BytesIO) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield picture
    except FileNotFoundError:
        raise
    except Image.DecompressionBombError as error:
        raise DataError(
            f"{path}: larger than the limit of {MAX_PIXELS // 10**6} megapixels. Shrink the image."
        ) from error
    except Exception as error:  # Pillow raises many kinds on a damaged file
        raise DataError(f"{path}: not a readable image ({error}). Formats: {', '.join(_FORMATS)}.") from error


def _decode_jpeg(picture: Any) -> np.ndarray | None:
    """Pillow's pixels without its two copies, which take as long as the decoding. None leaves the error to Pillow."""
    orientation = picture.getexif().get(ExifTags.Base.Orientation)
    picture.fp.seek(0)
    pixels = cv2.imdecode(
        np.frombuffer(picture.fp.read(), np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    )
    if pixels is not None and orientation in _SIDEWAYS:
        pixels = cv2.transpose(pixels)
    return cv2.flip(pixels, _FLIPS[orientation]) if pixels is not None and orientation in _FLIPS else pixels


def _from_pil(picture: Image.Image) -> np.ndarray:
    if picture.mode.startswith("I"):  # Pillow's own conversion would clip 16 bits to white
        return _from_array(np.asarray(picture).clip(0, 65535).astype(np.uint16), "rgb")
    if picture.mode == "F":
        return _from_array(np.asarray(picture), "rgb")
    if picture.mode == "P":
        picture = picture.convert("RGBA")
    return np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))


def _from_array(array: np.ndarray, channel_order: ChannelOrder) -> np.ndarray:
    shape = array.shape
    if array.ndim == 2:
        array = array[..., None]
    elif array.ndim == 3 and shape[2] not in (1, 3, 4):
        array = array.transpose(1, 2, 0)
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or array.size == 0:
        raise DataError(f"An image has the shape (H, W), (H, W, 3) or (3, H, W), not {shape}. Pass several as a list.")
    if array.dtype == np.uint16:
        array = ((array.astype(np.uint32) + 128) // 257).astype(np.uint8)
    elif array.dtype.kind == "f" and array.min() >= -0.01 and array.max() <= 1.01:
        array = (array.clip(0, 1) * 255).round().astype(np.uint8)
    elif array.dtype != np.uint8:
        raise DataError(
            f"Pixels must be uint8, uint16 or floats in 0..1, not {array.dtype} from {array.min()} to {array.max()}. "
            "Do not normalise them: the model does."
        )
    colours = array.repeat(3, 2) if array.shape[2] == 1 else array[..., :3]
    return np.array(colours[..., ::-1] if channel_order == "bgr" else colours, order="C")
