"""Transposes a block in registers. Vectors can then run across an operand whose memory runs down."""

from thalweg._engine.targets.cpu.vectors import sweep
from thalweg._engine.targets.evaluation import Piece
from thalweg._engine.targets.language import ADDRESS, INDEX, Function, Module, Pointer, Type


def transposer(module: Module, element: Type, lanes: int, width: int, whole: bool) -> Function:
    """`(block, source, stride, columns, rows)` sets `block[r * width + c]` to `source[c * stride + r]`.

    It reads nothing else, but rounds what it writes up to whole vectors both ways. `whole` promises that the rows are a
    multiple of the lanes.
    """
    f = Function(module, ADDRESS, ADDRESS, INDEX, INDEX, INDEX)
    block, source = (Pointer(address, element) for address in f.parameters[:2])
    stride, columns, rows = f.parameters[2:]
    zips = [[start + k // 2 + k % 2 * lanes for k in range(lanes)] for start in (0, lanes // 2)]
    with f.loop(0, columns, lanes) as first:

        def body(piece: Piece) -> None:
            column, square = source.at(first * stride + piece.start), []
            for j in range(lanes):
                square.append(column.load(lanes, piece.mask))
                column = column.at(f.select(first + (j + 1) < columns, stride, 0))
            for _ in range(lanes.bit_length() - 1):
                square = [square[j].shuffle(picks, square[j + lanes // 2]) for j in range(lanes // 2) for picks in zips]
            for k, row in enumerate(square):
                block.at(piece.start * width + first).at(k * width).store(row)

        sweep(f, rows, lanes, body, whole=whole)
    return f
