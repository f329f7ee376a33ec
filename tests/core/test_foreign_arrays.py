"""Other libraries' arrays convert as NumPy's do, though they may have no `dtype`."""

import numpy as np
from PIL import Image


class Frame:
    def __array__(self, dtype=None, copy=None):
        return np.array([1.5, 2])


def test_they_keep_their_dtype_or_are_cast(tf):
    assert tf.constant(Frame()).dtype == tf.float64
    assert tf.convert_to_tensor(Frame(), tf.int32).numpy().tolist() == [1, 2]
    assert tf.image.convert_image_dtype(Image.new("L", (1, 1), 255), tf.float32).numpy().tolist() == [[1]]
