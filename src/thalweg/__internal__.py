"""What libraries that build on TensorFlow need beyond its public names. `_alias/private_paths.py` lists it."""

from thalweg._alias import finder

finder.replace(__name__, finder.private_module("__internal__"))
