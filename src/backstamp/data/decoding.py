"""Decoders that keep an image's full depth. Each returns HW or HWC, with any alpha last."""

import io
import struct
import sys
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from backstamp.data.pixels import require_sane_size
from backstamp.errors import InputError

# Pillow knows more formats, but some of them start other programs or lose depth unannounced.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP")
_TAG = ExifTags.Base
_FLIPPED_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def decode_common(stream: IO[bytes]) -> NDArray[Any]:
    with Image.open(stream, formats=_FORMATS) as image:
        require_sane_size(image.height, image.width)
        if _is_deep_colour(image):
            return _deep_colour(image, stream)
        if image.format == "TIFF" and image.mode == "L" and _is_signed(image.getexif()):
            return decode_tiff(stream)  # Pillow would read these as unsigned.
        return from_pillow(image)


def from_pillow(image: Image.Image) -> NDArray[Any]:
    """The upright pixels of an image that Pillow holds at its full depth."""
    stored_as = _raw_mode(image)
    image.load()
    transparent = image.info.get("transparency")
    if image.mode.startswith("I;16") or image.mode in ("I", "F"):
        pixels = _keyed(_deep_grey(image), transparent)
    elif image.mode == "L" and stored_as in ("L;2", "L;4") and transparent is not None:
        # Pillow stretches these levels to 0..255, but not the level that is transparent.
        top = 2 ** int(stored_as[-1]) - 1
        pixels = _keyed(np.array(image), (transparent & top) * (255 // top))
    elif image.mode == "CMYK":
        pixels = np.array(_from_cmyk(image))
    else:
        mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
        mode += "A" if image.has_transparency_data else ""
        pixels = np.array(image if image.mode == mode else image.convert(mode))
    return _upright(pixels, _orientation(image))


def decode_tiff(stream: IO[bytes]) -> NDArray[Any]:
    """For the layouts that Pillow lacks, such as signed colour or separate 16-bit planes."""
    import tifffile

    stream.seek(0)
    with tifffile.TiffFile(stream, name="image.tif") as tiff:
        page = tiff.pages.first
        require_sane_size(page.imagelength, page.imagewidth)
        if page.photometric not in (1, 2) or page.samplesperpixel > 4 or page.imagedepth > 1:
            raise InputError("it is a TIFF that is neither grey nor RGB, which is not supported")
        pixels = page.asarray()
        if page.axes.startswith("S"):
            pixels = np.moveaxis(pixels, 0, -1)
        return _upright(_widened(pixels), page.tags.valueof(_TAG.Orientation))


def decode_dicom(stream: IO[bytes]) -> NDArray[Any]:
    """Stored values: a rescale or a window would not be exact."""
    try:
        import pydicom
        from pydicom.pixels.processing import apply_color_lut
    except ImportError as error:
        raise InputError('DICOM needs an extra: pip install ".[dicom]"') from error

    scan = pydicom.dcmread(stream)
    if "Rows" not in scan:
        raise InputError("it is a DICOM file with no image in it")
    require_sane_size(scan.Rows, scan.Columns)
    if int(scan.get("NumberOfFrames") or 1) > 1:
        raise InputError(f"it has {scan.NumberOfFrames} frames; save each as a file of its own")
    pixels: NDArray[Any] = scan.pixel_array
    if scan.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(pixels, scan)
    if scan.PhotometricInterpretation == "MONOCHROME1":
        pixels = ~pixels if scan.PixelRepresentation else 2**scan.BitsStored - 1 - pixels
    return _widened(pixels)


def decode_npy(stream: IO[bytes]) -> NDArray[Any]:
    shape, _, dtype = read_npy_header(stream)
    if len(shape) not in (2, 3) or max(shape[2:], default=1) > 4 or dtype.kind not in "iu":
        raise InputError(f"it holds {dtype.name} of shape {shape}, not HW or HWC integers")
    require_sane_size(*shape[:2])
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)


def read_npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Shape, whether the order is Fortran's, and type. The stream is left at the first value."""
    if np.lib.format.read_magic(stream) == (1, 0):
        return np.lib.format.read_array_header_1_0(stream)
    return np.lib.format.read_array_header_2_0(stream)


def _raw_mode(image: Image.Image) -> str:
    tiles = getattr(image, "tile", None)
    arguments = tiles[0][3] if tiles else ""
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _is_deep_colour(image: Image.Image) -> bool:
    if len(image.getbands()) == 1:
        return False
    if image.format == "PPM":
        arguments = getattr(image, "tile")[0][3]  # noqa: B009
        if isinstance(arguments, tuple) and arguments[-1] > 255:
            raise InputError("it is a colour PPM of more than 8 bits; save it as PNG or TIFF")
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(_TAG.BitsPerSample, 8)) > 8)
    return image.format == "PNG" and ";16" in _raw_mode(image)


def _deep_colour(image: Image.Image, stream: IO[bytes]) -> NDArray[Any]:
    """Pillow keeps each value's high byte. Told the opposite byte order, it keeps the low one."""
    raw_mode = _raw_mode(image)
    if raw_mode == "LA;16B":
        pixels = _decoded_as("RGBA", stream).view(">u2").astype(np.uint16)
        return _upright(pixels, _orientation(image))
    planar = image.format == "TIFF" and image.getexif().get(_TAG.PlanarConfiguration) == 2
    if planar or raw_mode[:-1] not in ("RGB;16", "RGBA;16", "RGBX;16"):
        return decode_tiff(stream)
    high = np.array(image, np.uint16)
    low = _decoded_as(raw_mode[:-1] + _FLIPPED_ORDER[raw_mode[-1]], stream)
    pixels = _keyed(high << 8 | low, image.info.get("transparency"))
    return _upright(pixels, _orientation(image))


def _decoded_as(raw_mode: str, stream: IO[bytes]) -> NDArray[np.uint8]:
    with Image.open(stream, formats=_FORMATS) as image:
        image.tile = [
            tile._replace(
                args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode
            )
            for tile in image.tile
        ]
        return np.array(image)


def _deep_grey(image: Image.Image) -> NDArray[Any]:
    pixels = np.array(image)
    tags = image.getexif() if image.format == "TIFF" else Image.Exif()
    if image.mode == "I" and np.max(tags.get(_TAG.BitsPerSample, 16)) <= 16:
        signed = _is_signed(tags) or pixels.min() < 0
        narrow = pixels.astype(np.int16 if signed else np.uint16)
        pixels = narrow if np.array_equal(narrow, pixels) else pixels
    white_is_zero = tags.get(_TAG.PhotometricInterpretation) == 0
    return ~pixels if white_is_zero and pixels.dtype.kind != "f" else pixels


def _keyed(pixels: NDArray[Any], transparent: object) -> NDArray[Any]:
    """Add the alpha channel that a single transparent colour stands for."""
    if transparent is None:
        return pixels
    opaque = (np.atleast_3d(pixels) != transparent).any(axis=2)
    return np.dstack([pixels, (opaque * np.iinfo(pixels.dtype).max).astype(pixels.dtype)])


def _from_cmyk(image: Image.Image) -> Image.Image:
    if profile := image.info.get("icc_profile"):
        from PIL import ImageCms

        try:
            inks, screen = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            pass  # Viewers, too, show a file whose profile is broken.
    return image.convert("RGB")


def _is_signed(tags: Image.Exif) -> bool:
    return bool(np.max(tags.get(_TAG.SampleFormat, 1)) == 2)


def _widened(pixels: NDArray[Any]) -> NDArray[Any]:
    return pixels.astype(np.int16) if pixels.dtype == np.int8 else pixels


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(_TAG.Orientation)
    except SyntaxError, struct.error:
        return None  # Damaged EXIF leaves the pixels usable.


def _upright(pixels: NDArray[Any], orientation: object) -> NDArray[Any]:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels
