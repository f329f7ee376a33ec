"""Reads users' functions and classes. From Python 3.14, their annotations may name what isn't defined."""

import functools
import inspect
import sys

if sys.version_info >= (3, 14):
    from annotationlib import Format

    signature = functools.partial(inspect.signature, annotation_format=Format.FORWARDREF)
    annotations_of = functools.partial(inspect.get_annotations, format=Format.FORWARDREF)
else:
    signature, annotations_of = inspect.signature, inspect.get_annotations
