"""The engine of tf.data.

A dataset is a variant scalar that holds a `Stage`: an immutable description, made by one of TensorFlow's dataset ops.
An iterator opens it, which gives a chain of stages with state. They pass `Block`s of elements, so that Python runs for
each block and not for each element. `stage.py` says how to write one.

An element is a flat list of arrays here. `thalweg/data/_elements.py` gives it its structure.
"""
