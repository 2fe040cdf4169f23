"""Bring images to a model's input: first to its size as integers, then to its floats."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from backstamp.data.pixels import without_alpha
from backstamp.data.preprocessing import DEPTH_RANGES, Preprocessing

Pixels = NDArray[np.integer[Any]]
"""One image as HWC, or several as NHWC."""

_LUMA_PER_MILLE = np.array([299, 587, 114], np.int32)


def fit(image: Pixels, preprocessing: Preprocessing) -> Pixels:
    """An HWC image at the model's input size, channels and depth.

    An image that already has the input's size is not scaled or cropped.
    """
    image = _converted(image, preprocessing)
    if image.shape[:2] != preprocessing.shape[:2]:
        image = _scaled(image, preprocessing)
    return np.array(np.broadcast_to(image, preprocessing.shape), order="C")


def fit_values(images: Pixels, preprocessing: Preprocessing) -> Pixels:
    """`fit` for a whole NHWC batch that already has the input's size. It may return `images`."""
    images = _converted(images, preprocessing)
    return images if images.shape[-1] == preprocessing.channels else images.repeat(3, axis=-1)


def normalise(images: Pixels, preprocessing: Preprocessing) -> NDArray[np.float32]:
    """Fitted NHWC images as the model's floats, still NHWC."""
    low, high = preprocessing.value_range
    std = np.array(preprocessing.std, np.float32) * (high - low)
    mean = np.array(preprocessing.mean, np.float32) * (high - low) + low
    values = np.clip(images[..., ::-1] if preprocessing.bgr else images, low, high)
    floats, row = values.astype(np.float32), (images.shape[-2], 1)
    # Whole rows at a time: broadcasting over three channels is several times slower.
    floats -= np.tile(mean, row)
    floats /= np.tile(std, row)
    return floats


def _converted(images: Pixels, preprocessing: Preprocessing) -> Pixels:
    """At the model's depth, and grey if the model is."""
    images = without_alpha(images)
    if images.dtype != preprocessing.depth:
        values: NDArray[Any] = images.astype(np.float32)
        # Signed and unsigned scans are in the same units, so only a change of bits rescales.
        if images.itemsize != np.dtype(preprocessing.depth).itemsize:
            lowest, highest = np.iinfo(images.dtype).min, np.iinfo(images.dtype).max
            low, high = preprocessing.value_range
            values = low + (values - lowest) / (highest - lowest) * (high - low)
        images = _rounded(values, preprocessing)
    if images.shape[-1] == 3 and preprocessing.channels == 1:
        # Integer weights, so that an image and a batch round alike on every machine.
        grey = (images.astype(np.int32) @ _LUMA_PER_MILLE + 500) // 1000
        images = grey[..., None].astype(preprocessing.depth)
    return images


def _source_box(
    height: int, width: int, preprocessing: Preprocessing
) -> tuple[float, float, float, float]:
    """The part that a resize to whole pixels and then a centre crop keep, as torchvision's do."""
    fraction = min(1.0, preprocessing.crop_fraction)
    rows = int(preprocessing.height / fraction + 1e-6)
    columns = int(preprocessing.width / fraction + 1e-6)
    if preprocessing.resize == "crop":
        rows, columns = max(rows, columns * height // width), max(columns, rows * width // height)
    top, left = round((rows - preprocessing.height) / 2), round((columns - preprocessing.width) / 2)
    bottom, right = top + preprocessing.height, left + preprocessing.width
    return (
        left * width / columns,
        top * height / rows,
        right * width / columns,
        bottom * height / rows,
    )


def _scaled(image: Pixels, preprocessing: Preprocessing) -> Pixels:
    box = _source_box(image.shape[0], image.shape[1], preprocessing)
    size = (preprocessing.width, preprocessing.height)
    method = Image.Resampling[preprocessing.interpolation.upper()]
    if image.dtype == np.uint8:
        picture = Image.fromarray(image if image.shape[2] == 3 else image[..., 0])
        return np.atleast_3d(np.asarray(picture.resize(size, method, box)))
    planes = [Image.fromarray(plane) for plane in image.astype(np.float32).transpose(2, 0, 1)]
    resized = [np.asarray(plane.resize(size, method, box)) for plane in planes]
    return _rounded(np.dstack(resized), preprocessing)


def _rounded(values: NDArray[Any], preprocessing: Preprocessing) -> Pixels:
    clipped: NDArray[Any] = np.clip(np.rint(values), *DEPTH_RANGES[preprocessing.depth])
    return clipped.astype(preprocessing.depth)
