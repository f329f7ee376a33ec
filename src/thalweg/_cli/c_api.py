"""Build libtensorflow, with its headers and pkg-config file, over this Python environment."""

import argparse
from pathlib import Path

from thalweg._alias import API_LEVEL


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="OUT_DIR", type=Path, help="where to write include/ and lib/")


def execute(arguments: argparse.Namespace) -> int:
    from thalweg._c_api.building import BuildError, build

    try:
        build(arguments.folder, API_LEVEL)
    except (BuildError, OSError) as error:
        arguments.parser.exit(1, f"thalweg c-api: {error}\n")
    print(f"Compile with: $(PKG_CONFIG_PATH={arguments.folder}/lib/pkgconfig pkg-config --cflags --libs tensorflow)")
    return 0
