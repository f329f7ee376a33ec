"""TensorFlow 1's first home for TFRecord files."""

from thalweg.compat.v1._records import tf_record_iterator
from thalweg.io._records import TFRecordCompressionType, TFRecordOptions, TFRecordWriter

__all__ = ["TFRecordCompressionType", "TFRecordOptions", "TFRecordWriter", "tf_record_iterator"]
