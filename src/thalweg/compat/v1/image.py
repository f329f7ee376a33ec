"""`tf.image`, with TensorFlow 1's arguments. Its resizing puts pixels at whole coordinates, and not at halves."""

from typing import Any

from thalweg import image as _v2
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import shape_held_by
from thalweg.compat._sharing import share
from thalweg.compat.v1._arguments import either
from thalweg.image import _resizing

__getattr__, __dir__ = share(__name__, "thalweg.image")


class ResizeMethod:
    """The numbers of the ways to interpolate."""

    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


def resize_bilinear(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """Resizes a batch by linear interpolation."""
    return raw.ResizeBilinear(
        images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name
    )


def resize_bicubic(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """Resizes a batch by cubic interpolation."""
    return raw.ResizeBicubic(
        images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name
    )


def resize_nearest_neighbor(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """Resizes a batch by taking the nearest pixel."""
    return raw.ResizeNearestNeighbor(
        images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name
    )


def resize_area(images: Any, size: Any, align_corners: bool = False, name: str | None = None) -> Tensor:
    """Resizes a batch by averaging what each new pixel covers."""
    return raw.ResizeArea(images, size, align_corners=align_corners, name=name)


def _resizer(method: Any, align_corners: bool, name: str | None = None) -> _resizing.Resizer:
    functions = {
        "bilinear": resize_bilinear,
        "nearest": resize_nearest_neighbor,
        "bicubic": resize_bicubic,
        "area": resize_area,
    }
    function: Any = functions.get(method) or dict(enumerate(functions.values())).get(method)
    if function is None:
        raise ValueError(f"{method!r} is not a resize method. See tf.compat.v1.image.ResizeMethod.")

    def resize(batch: Tensor, size: Tensor) -> Tensor:
        unchanged = batch.shape[1:3].is_fully_defined() and list(batch.shape[1:3]) == shape_held_by(size)
        return batch if unchanged else function(batch, size, align_corners, name)

    return resize


def resize(
    images: Any,
    size: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """An image or a batch at a new size. One that is known to have that size already keeps its dtype."""
    return _resizing.resize_by(_resizer(method, align_corners, name), images, size, preserve_aspect_ratio)


def resize_image_with_pad(
    image: Any, target_height: Any, target_width: Any, method: Any = ResizeMethod.BILINEAR, align_corners: bool = False
) -> Tensor:
    """Resizes to fit the target without stretching, and fills the rest evenly with zeros."""
    return _resizing.fit_by(_resizer(method, align_corners), image, target_height, target_width)


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_ind: Any = None,
    crop_size: Any = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: Any = None,
) -> Tensor:
    """Samples each box of its image on a grid of `crop_size`."""
    which = either(box_ind=box_ind, box_indices=box_indices)
    return _v2.crop_and_resize(image, boxes, which, crop_size, method, extrapolation_value, name)


def draw_bounding_boxes(images: Any, boxes: Any, name: str | None = None, colors: Any = None) -> Tensor:
    """Outlines boxes[i] on images[i]."""
    return _v2.draw_bounding_boxes(images, boxes, colors, name)


def extract_glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    name: str | None = None,
) -> Tensor:
    """A window from each image, with its middle at the offsets. What lies outside is uniform or Gaussian noise."""
    noise = {"uniform_noise": uniform_noise, "noise": "uniform" if uniform_noise else "gaussian"}
    return raw.ExtractGlimpse(input, size, offsets, centered=centered, normalized=normalized, name=name, **noise)


def extract_image_patches(
    images: Any,
    ksizes: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: Any = None,
    name: str | None = None,
    sizes: Any = None,
) -> Tensor:
    """Each window of a batch, flattened into the last axis."""
    return _v2.extract_patches(images, either(ksizes=ksizes, sizes=sizes), strides, rates, padding, name)


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """A random crop that covers enough of one of the boxes. The two seeds go straight to the op."""
    return raw.SampleDistortedBoundingBoxV2(
        image_size,
        bounding_boxes,
        min_object_covered,
        seed=seed,
        seed2=seed2,
        aspect_ratio_range=aspect_ratio_range,
        area_range=area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
        name=name,
    )


resize_images, resize_image_with_crop_or_pad, transpose_image = resize, _v2.resize_with_crop_or_pad, _v2.transpose
