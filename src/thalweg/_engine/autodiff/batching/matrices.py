"""Rules for ops on stacks of matrices or signals, which take one more leading axis but for their settings."""

from typing import Any

from thalweg._engine.autodiff.batching.batch import Call, Value, rank_of, rule


def _stacking(count: int) -> Any:
    """The rule for an op whose first inputs are stacks, and whose others are settings."""

    def batched(call: Call, *inputs: Value) -> Any:
        return call.unchanged([*map(call.batch.stacked, inputs[:count]), *(x.shared for x in inputs[count:])])

    return batched


rule("MatrixDiagV2 MatrixDiagV3 MatrixDiagPartV2 MatrixDiagPartV3 MatrixBandPart")(_stacking(1))
rule("RFFT RFFT2D RFFT3D IRFFT IRFFT2D IRFFT3D")(_stacking(1))
rule("MatrixSetDiagV2 MatrixSetDiagV3 MatrixSolveLs")(_stacking(2))


@rule("MatrixTriangularSolve BandedTriangularSolve")
def _broadcasting_solve(call: Call, matrix: Value, rhs: Value) -> Any:
    rank = rank_of(call.op.output)
    return call.unchanged([matrix.aligned(rank), rhs.aligned(rank)])


@rule("Svd SelfAdjointEigV2 Eig")
def _spectrum(call: Call, x: Value) -> Any:
    values, *vectors = call.unchanged([x.tensor])
    computed = all(call.op.attrs.get(name, True) for name in ("compute_v", "compute_uv"))
    return values, *(Value(v, computed) for v in vectors)
