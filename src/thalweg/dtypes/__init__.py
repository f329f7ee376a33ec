"""Element types."""

from thalweg._engine.base.dtypes import (
    QUANTIZED as QUANTIZED_DTYPES,
    DType,
    as_dtype,
    bfloat16,
    bool,
    complex64,
    complex128,
    double,
    float16,
    float32,
    float64,
    half,
    int8,
    int16,
    int32,
    int64,
    qint8,
    qint16,
    qint32,
    quint8,
    quint16,
    resource,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
    variant,
)
from thalweg._top.values import cast
from thalweg.dtypes import experimental
from thalweg.dtypes._saturation import saturate_cast
from thalweg.math._complex import complex
