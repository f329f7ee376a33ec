"""The datasets of files, with the methods of TensorFlow 1."""

from thalweg.compat.v1.data._dataset import Dataset
from thalweg.data import _readers


class TFRecordDataset(_readers.TFRecordDataset, Dataset):
    """`tf.data.TFRecordDataset`."""


class TextLineDataset(_readers.TextLineDataset, Dataset):
    """`tf.data.TextLineDataset`."""


class FixedLengthRecordDataset(_readers.FixedLengthRecordDataset, Dataset):
    """`tf.data.FixedLengthRecordDataset`."""
