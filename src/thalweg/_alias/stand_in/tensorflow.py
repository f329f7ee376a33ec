"""Imports as `tensorflow`, and puts Thalweg in its own place.

`thalweg run` puts this folder on the path, and the distribution in tensorflow-alias/ installs a copy of this file.
"""

import sys

try:
    from thalweg._alias.installation import install
except ModuleNotFoundError as error:
    error.add_note(f"{__file__} stands in for TensorFlow, and needs Thalweg to be installed for {sys.executable}.")
    raise

sys.modules.pop(__name__, None)
install()
# A thread that imported `tensorflow` meanwhile is left holding this module.
__getattr__ = sys.modules["tensorflow"].__getattribute__
