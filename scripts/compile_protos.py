"""Compiles the .proto files into the descriptor set that Thalweg loads. Run it after changing one."""

import subprocess
import sys
from pathlib import Path

PROTOS = Path(__file__).resolve().parents[1] / "src/thalweg/_engine/formats/protos"


def compile_protos(output: Path) -> None:
    """Writes a FileDescriptorSet in which each file follows those that it imports."""
    sources = sorted(path.name for path in PROTOS.glob("*.proto"))
    command = [sys.executable, "-m", "grpc_tools.protoc", "--proto_path=.", f"--descriptor_set_out={output}", *sources]
    subprocess.run(command, cwd=PROTOS, check=True)


if __name__ == "__main__":
    compile_protos(PROTOS / "schemas.binpb")
