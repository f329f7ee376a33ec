"""Images, whose last three axes are height, width and channels."""

from thalweg.image._boxes import crop_and_resize, non_max_suppression
from thalweg.image._resizing import ResizeMethod, resize
