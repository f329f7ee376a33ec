"""Sparse tensors and sets. A sparse operand is given as its three arrays; `on` makes SparseTensors of them."""

import functools
import math

import numpy as np

from tests.ops.record import Call, Record, by_position

FLOATS = ("float32", "float64")
NUMBERS = (*FLOATS, "int32")
ANY = (*FLOATS, "string")
ONLY_OURS = ("float64",)  # gradients are compared in float32, and TensorFlow has none for these ops
BIG = 10**9  # a matrix with two such sizes has 10**18 elements


def ints(*values):
    return np.array(values, np.int64)


def parts(a, *shape, seed=0, shuffled=False, count=None, **limits):
    """A sparse tensor with values in about half of its places."""
    random, size = np.random.default_rng(seed), math.prod(shape)
    offsets = random.choice(size, size // 2 if count is None else count, replace=False)
    indices = np.stack(np.unravel_index(offsets if shuffled else np.sort(offsets), shape), 1)
    return indices, a(len(offsets), **limits), ints(*shape)


def large(a, **options):
    return parts(a, 4000, 1000, count=400_000, **options)


def empty(a, *shape):
    return np.zeros((0, len(shape)), np.int64), a(0), ints(*shape)


def vast(a):
    return ints([0, 7], [5, 1], [BIG - 1, 1]), a(3), ints(BIG, BIG)


def outside(a):
    return ints([0, 0], [3, 1]), a(2), ints(3, 4)


def uneven(a):
    return ints([0, 0], [1, 1]), a(3), ints(3, 4)


def record(name, samples, dtypes=FLOATS, **options):
    return Record(name, samples, dtypes, looped=True, **options)


def on(name, samples, dtypes=FLOATS[:1], **options):
    """The record of a public function. Each tuple among its arguments becomes a SparseTensor."""

    def function(tf, *args, **kwargs):
        def made(x):
            return tf.SparseTensor(*x) if type(x) is tuple else list(map(made, x)) if type(x) is list else x

        result = functools.reduce(getattr, name.split("."), tf)(
            *map(made, args), **{k: made(v) for k, v in kwargs.items()}
        )
        return tf.nest.flatten(result, expand_composites=True)

    options.setdefault("large", lambda a: None)
    return record(name, samples, dtypes, function=function, **options)


def lists(*operands):
    return map(list, zip(*operands))


LAYOUT = [
    record(
        "SparseToDense",
        lambda a: [Call(*(x := parts(a, 3, 4))[::2], x[1], a()), Call(np.int32([0, 3]), np.int32([5]), a(), a())],
        ANY,
        edges=lambda a: [
            Call(ints(2, 0), ints(3), a(2), a(), validate_indices=False),
            Call(np.array(1), ints(3), a(), a()),
        ],
        bad=lambda a: [Call(ints(*i), ints(3), a(2), a()) for i in ((0, 3), (-1, 0), (1, 1), (1, 0), (0, 1, 2))],
        large=lambda a: Call(*(x := large(a))[::2], x[1], a()),
        differentiable=False,  # TensorFlow's gradient fails on a vector of indices; sparse.to_dense checks ours
    ),
    record(
        "SparseReorder",
        lambda a: [Call(*parts(a, 6, 5, 6, shuffled=True))],
        ANY,
        edges=lambda a: [Call(*empty(a, 2, 2))],
        bad=lambda a: [Call(*uneven(a))],
        large=lambda a: Call(*large(a, shuffled=True)),
    ),
    record(
        "SparseReshape",
        lambda a: [Call(*parts(a, 3, 4)[::2], ints(2, -1, 3)), Call(*vast(a)[::2], ints(-1))],
        FLOATS[:1],
        differentiable=False,
        bad=lambda a: [Call(*parts(a, 3, 4)[::2], ints(*s)) for s in ((5, -1), (-1, -1), (13,), (-2, -6))],
        large=lambda a: Call(*large(a)[::2], ints(20, -1, 50)),
    ),
    record(
        "SparseFillEmptyRows",
        lambda a: [Call(*parts(a, 6, 3, count=4), a()), Call(*parts(a, 5, 2, 2, count=5, shuffled=True), a())],
        ANY,
        edges=lambda a: [Call(*empty(a, 2, 0), a())],
        bad=lambda a: [Call(*outside(a), a()), Call(*uneven(a), a())],
        large=lambda a: Call(*parts(a, 400_000, 10, count=400_000), a()),
    ),
    record(
        "SparseFillEmptyRowsGrad",
        lambda a: [Call(ints(3, 0), a(5))],
        ONLY_OURS,
        bad=lambda a: [Call(ints(5), a(5))],
        large=lambda a: Call(np.arange(0, 10**6, 2), a(10**6)),
    ),
    record(
        "SparseSlice",
        lambda a: [Call(*parts(a, 5, 6), ints(1, 2), ints(3, 9))],
        ANY,
        edges=lambda a: [Call(*parts(a, 5, 6), ints(7, 0), ints(1, 1)), Call(*vast(a), ints(1, 1), ints(BIG, 2))],
        bad=lambda a: [Call(*parts(a, 5, 6), ints(1), ints(3, 9))],
        large=lambda a: Call(*large(a), ints(500, 100), ints(3000, 700)),
    ),
    record(
        "SparseSliceGrad",
        lambda a: [Call(a(2), ints([0, 1], [1, 1], [1, 3], [2, 2]), ints(1, 1), ints([0, 0], [1, 1]))],
        FLOATS[:1],
        differentiable=False,
        bad=lambda a: [Call(a(2), ints([0, 1]), ints(1, 1), ints([0, 0]))],
        large=lambda a: Call(a(200_000), (i := large(a)[0]), ints(0, 0), i[:200_000]),
    ),
    record(
        "SparseSplit",
        lambda a: [Call(np.array(1), *parts(a, 4, 5), num_split=3), Call(np.array(-2), *vast(a), num_split=2)],
        ONLY_OURS,
        bad=lambda a: [Call(np.array(axis), *parts(a, 4, 5), num_split=5) for axis in (0, 2)],
        large=lambda a: Call(np.array(1), *large(a), num_split=3),
    ),
    record(
        "SparseConcat",
        lambda a: [Call(*lists(parts(a, 3, 4), empty(a, 3, 1), parts(a, 3, 2)), concat_dim=-1)],
        (*ONLY_OURS, "string"),
        bad=lambda a: [Call(*lists(parts(a, 3, 4), parts(a, 3, 2)), concat_dim=axis) for axis in (0, 2)],
        large=lambda a: Call(*lists(large(a), large(a, seed=1)), concat_dim=1),
    ),
    on("sparse.to_dense", lambda a: [Call(parts(a, 3, 4)), Call(parts(a, 3), a())], ANY),
    on("sparse.from_dense", lambda a: [Call(a.of([[0, 1], [2, 0]]))], ("float32", "bool")),
    on("sparse.to_indicator", lambda a: [Call(parts(a, 2, 3, 4, low=0), 4)], ("int32",)),
    on("sparse.eye", lambda a: [Call(3), Call(np.array(2), 4, "int32")], differentiable=False),
    on(
        "sparse.reshape",
        lambda a: [Call(parts(a, 3, 4), [2, -1])],
        bad=lambda a: [Call(parts(a, 3, 4), s) for s in ([5, -1], [-1, -1], [13])],
    ),
    on(
        "sparse.retain",
        lambda a: [Call(parts(a, 2, 3), np.array([True, False, True]))],
        bad=lambda a: [Call(parts(a, 2, 3), [True]), Call(a(3), [True])],
    ),
    on("sparse.slice", lambda a: [Call(parts(a, 3, 4), [1, 1], [2, 5])]),
    on("sparse.fill_empty_rows", lambda a: [Call(parts(a, 5, 2, count=2), 3.0)]),
    on("sparse.split", lambda a: [Call(parts(a, 3, 4), 2, 0)], ONLY_OURS),
    on(
        "sparse.concat",
        lambda a: [Call(-1, [parts(a, 3, 4), parts(a, 3, 2)]), Call(1, [parts(a, 2, 4), parts(a, 3, 2)], True)],
        ONLY_OURS,
    ),
    on("sparse.transpose", lambda a: [Call(parts(a, 3, 4)), Call(parts(a, 2, 3, 4), [1, 2, 0])]),
    on(
        "sparse.expand_dims",
        lambda a: [Call(parts(a, 3, 4)), Call(parts(a, 3, 4), 1), Call(parts(a, 3), np.int32([-2])[0, ...])],
    ),
    on(
        "sparse.reset_shape",
        lambda a: [Call(parts(a, 9, 9, count=2)), Call(parts(a, 3, 4), [3, 6]), Call(empty(a, 2, 2))],
        bad=lambda a: [Call(parts(a, 3, 4), [3, 3]), Call(parts(a, 3, 4), [3])],
    ),
]


def cwise(name, dtypes, **options):
    def samples(a):
        return [Call(*parts(a, 3, 4), a(4, low=1)), Call(*parts(a, 2, 3, 4), a(2, 1, 4, low=1))]

    return record(
        f"SparseDenseCwise{name}",
        samples,
        dtypes,
        bad=lambda a: [Call(*parts(a, 3, 4), a(2, 3, 4)), Call(*parts(a, 3, 1), a(4)), Call(*outside(a), a(3, 4))],
        large=lambda a: Call(*large(a), a(1000, low=1)),
        **options,
    )


def reduction(name, dtypes, **options):
    def samples(a):
        x = parts(a, 3, 4, 2, shuffled=True)
        return [Call(*x, [1]), Call(*x, [0, -1], keep_dims=True)]

    return record(
        f"SparseReduce{name}",
        samples,
        dtypes,
        edges=lambda a: [Call(*parts(a, 5, 2, count=2), 1), Call(*empty(a, 2, 3), [0]), Call(*parts(a, 2, 2), [0, 1])],
        bad=lambda a: [Call(*parts(a, 3, 4), [2])],
        large=lambda a: Call(*large(a), [1]),
        **options,
    )


def pair(name, dtypes, *rest, **options):
    return record(
        name,
        lambda a: [Call(*parts(a, 3, 4), *parts(a, 3, 4, seed=1), *(a.of(x) for x in rest))],
        dtypes,
        bad=lambda a: [Call(*parts(a, 3, 4), *x, *(a.of(x) for x in rest)) for x in (parts(a, 4, 3), uneven(a))],
        large=lambda a: Call(*large(a), *large(a, seed=1), *(a.of(x) for x in rest)),
        **options,
    )


def products(a):
    yield Call(*parts(a, 3, 4), a(4, 5))
    yield Call(*parts(a, 8, 6, shuffled=True), a(87, 8), adjoint_a=True, adjoint_b=True)


ARITHMETIC = [
    pair(
        "SparseAdd",
        NUMBERS,
        0,
        edges=lambda a: [Call(*vast(a), *vast(a), a.of(1.5)), Call(*empty(a, 3), *parts(a, 3), a.of(9))],
    ),
    record(
        "SparseAddGrad",
        lambda a: [Call(a(2), ints([0, 1], [1, 1]), ints([1, 1], [2, 0]), ints([0, 1], [2, 0]))],
        FLOATS[:1],
        differentiable=False,
        bad=lambda a: [Call(a(3), ints([0, 1]), ints([1, 1]), ints([0, 1]))],
        large=lambda a: Call(a(400_000), (i := large(a)[0])[::2], i[::3], i),
    ),
    pair("SparseSparseMaximum", (*ONLY_OURS, "int32")),
    pair("SparseSparseMinimum", (*ONLY_OURS, "int32")),
    record(
        "SparseTensorDenseAdd",
        lambda a: [Call(*parts(a, 3, 4), a(3, 4))],
        NUMBERS,
        bad=lambda a: [Call(*outside(a), a(3, 4)), Call(*parts(a, 3, 4), a(4, 3))],
        large=lambda a: Call(*large(a), a(4000, 1000)),
    ),
    cwise("Add", ONLY_OURS),
    cwise("Mul", NUMBERS),
    cwise("Div", NUMBERS),
    reduction("Sum", NUMBERS),
    reduction("SumSparse", ("float32", "complex64"), differentiable=False),
    reduction("Max", ("float32", "int32"), differentiable=False),
    reduction("MaxSparse", ("float32",), differentiable=False),
    record(
        "SparseSoftmax",
        lambda a: [Call(*parts(a, 3, 4)), Call(*parts(a, 2, 3, 4, low=100, high=104))],
        (*FLOATS, "float16"),
        bad=lambda a: [Call(*parts(a, 4))],
        large=lambda a: Call(*large(a)),
    ),
    record(
        "SparseTensorDenseMatMul",
        lambda a: list(products(a)),
        (*NUMBERS, "complex128", "float16"),
        edges=lambda a: [Call(*empty(a, 2, 3), a(3, 2)), Call(*parts(a, 2, 3), a(3, 0))],
        bad=lambda a: [Call(*outside(a), a(4, 2)), Call(*parts(a, 3, 4), a(3, 2)), Call(*parts(a, 4), a(4, 2))],
        large=lambda a: Call(*parts(a, 4000, 1000, count=40_000), a(1000, 64)),
    ),
    on(
        "sparse.add",
        lambda a: [Call(parts(a, 3, 4), parts(a, 3, 4, seed=1)), Call(a(3), parts(a, 3))],
        bad=lambda a: [Call(a(1), a(1))],
    ),
    on("sparse.reduce_sum", lambda a: [Call(parts(a, 3, 4)), Call(parts(a, 3, 4), -1, True)]),
    on("sparse.reduce_max", lambda a: [Call(parts(a, 3, 4), 0, output_is_sparse=True)], differentiable=False),
    on("sparse.sparse_dense_matmul", lambda a: [Call(a(4, 2), parts(a, 4, 3), adjoint_a=True)]),
    on("sparse.map_values", lambda a: [Call(lambda x, y: x * y, (x := parts(a, 3, 4)), y=(x[0], a(6), x[2]))]),
]


def segments(kind, dtypes):
    name, indices, ids = f"SparseSegment{kind}", np.int32([3, 0, 3, 1, 1]), np.int32([0, 0, 0, 2, 2])

    def many(a, rows, *count):
        random = np.random.default_rng(0)
        return Call(a(rows, 32), random.integers(0, 5000, 30_000), np.sort(random.integers(0, 3000, 30_000)), *count)

    def gradient(suffix):
        return record(
            name + suffix,
            lambda a: [Call(a(3, 2), indices, ids, 5)],
            ONLY_OURS,
            bad=lambda a: [Call(a(3, 2), indices, ids, 3), Call(a(2, 2), indices, ids, 5)],
            large=lambda a: many(a, 3000, 5000),
        )

    return [
        record(
            name,
            lambda a: [Call(a(4, 2), indices, ids), Call(a(4, 3, 70), indices, ids, sparse_gradient=True)],
            dtypes,
            bad=lambda a: [
                Call(a(4), *x)
                for x in ((indices + 1, ids), (indices, ids[::-1]), (indices, ids - 1), (indices, ids[1:]))
            ],
            large=lambda a: many(a, 5000),
        ),
        record(
            name + "WithNumSegments",
            lambda a: [Call(a(4, 2), indices, ids, 4)],
            bad=lambda a: [Call(a(4), indices, ids, 2), Call(a(4), indices, ids, -1)],
            large=lambda a: many(a, 5000, 3000),
        ),
        gradient("Grad"),
        gradient("GradV2"),
    ]


def words(a, rows=3, columns=4, **options):
    indices, values, shape = parts(a, rows, columns, **options)
    return indices, np.abs(values).astype(bytes).astype(object), shape


def crossed(a, rows=3, dense_ints=True):
    """Inputs of each kind. TensorFlow crashes on a strong hash of dense integers."""
    dense = [a(rows, 2)] * dense_ints + [words(a, rows, 2)[1].reshape(-1, 1)]
    return *lists(parts(a, rows, 4, high=10**12), words(a, rows, seed=1)), dense


def counting(name, samples, **options):
    return record(name, samples, ("int32", "int64"), differentiable=False, **options)


CROSS = {"num_buckets": 0, "hash_key": 2**40, "internal_type": "int64"}
HASHED, TEXT = (
    {**CROSS, "hashed_output": True, "out_type": "int64"},
    {**CROSS, "hashed_output": False, "out_type": "string", "internal_type": "string"},
)
NONE, COUNTED = np.float32([]), {"low": 0, "high": 4}
FEATURES = [
    record(
        "SparseCross",
        lambda a: [
            Call(*crossed(a), **HASHED),
            Call(*lists(words(a), words(a, seed=1)), [], **TEXT),
            Call([], [], [], [a(2, 2), a(2, 3)], **HASHED | {"num_buckets": 7}),
        ],
        ("int64",),
        bad=lambda a: [Call(*lists(parts(a, 3, 4)), [a(2, 2)], **HASHED)],
        large=lambda a: Call(*crossed(a, 50_000), **HASHED),
    ),
    record(
        "SparseCrossV2",
        lambda a: [Call(*crossed(a), "-\0")],
        ("int64",),
        large=lambda a: Call(*crossed(a, 20_000), "-"),
    ),
    record(
        "SparseCrossHashed",
        lambda a: [Call(*crossed(a), 0, False, [1, 2]), Call(*crossed(a, dense_ints=False), 1000, True, [-137, 173])],
        ("int64",),
        large=lambda a: Call(*crossed(a, 50_000, dense_ints=False), 1000, True, [1, 2]),
    ),
    on(
        "sparse.cross",
        lambda a: [Call([a(3, 1), parts(a, 3, 4)]), Call([words(a), words(a)], separator="+")],
        ("int32",),
        bad=lambda a: [Call([[[1]]])],
    ),
    on("sparse.cross_hashed", lambda a: [Call([a(3, 1), words(a)]), Call([words(a)], 11, 5)], ("int32",)),
    counting(
        "SparseBincount",
        lambda a: [
            Call(*parts(a, 3, 6, **COUNTED), a.of(4), np.arange(9.0)),
            Call(*parts(a, 9, **COUNTED), a.of(6), NONE, binary_output=True),
        ],
        bad=lambda a: [Call(*parts(a, 3, 6, **COUNTED), a.of(-1), NONE)],
        large=lambda a: Call(*large(a, low=0, high=99), a.of(100), NONE),
    ),
    counting(
        "DenseCountSparseOutput",
        lambda a: [
            Call(a(3, 6, **COUNTED), a(3, 6), binary_output=False),
            Call(a(9, **COUNTED), NONE, binary_output=True, maxlength=3),
        ],
        bad=lambda a: [Call(a.of([-1]), NONE, binary_output=False), Call(a(2, **COUNTED), a(3), binary_output=False)],
    ),
    counting(
        "SparseCountSparseOutput",
        lambda a: [Call(*parts(a, 3, 6, **COUNTED), NONE, binary_output=False, minlength=9)],
        large=lambda a: Call(*large(a, low=0, high=99), NONE, binary_output=False),
    ),
    counting(
        "RaggedCountSparseOutput",
        lambda a: [Call(ints(0, 4, 4, 7), a(7, **COUNTED), a(7), binary_output=False)],
        bad=lambda a: [Call(ints(0, 4), a(7, **COUNTED), NONE, binary_output=False)],
        large=lambda a: Call(np.arange(0, 10**6 + 1, 100), a(10**6, low=0, high=99), NONE, binary_output=False),
    ),
    on(
        "sparse.bincount",
        lambda a: [
            Call(a(3, 4, **COUNTED)),
            Call((x := parts(a, 3, 6, **COUNTED)), (x[0], a(9), x[2]), -1, maxlength=4),
            Call(x, minlength=9),
        ],
        ("int32",),
        bad=lambda a: [Call(a(3), axis=1), Call(a(3), a(3), binary_output=True), Call(parts(a, 4), a(2))],
    ),
]

MEMBERS = ("int32", "int64", "uint8", "string")


def operation(name, operands, big):
    return record(
        name,
        lambda a: [Call(*operands(a), set_operation=kind) for kind in ("intersection", "union", "a-b", "b-a")],
        MEMBERS if name.startswith("DenseToDense") else MEMBERS[:1],
        large=lambda a: Call(*big(a), set_operation="intersection"),
    )


SETS = [
    operation(
        "DenseToDenseSetOperation",
        lambda a: (a(2, 3, 4), a(2, 3, 3)),
        lambda a: (a(9000, 50, high=99), a(9000, 50, high=99)),
    ),
    operation(
        "DenseToSparseSetOperation",
        lambda a: (a(3, 2), *parts(a, 3, 6)),
        lambda a: (a(4000, 50, high=99), *large(a, high=99)),
    ),
    operation(
        "SparseToSparseSetOperation",
        lambda a: (*parts(a, 3, 6), *parts(a, 3, 4)),
        lambda a: (*large(a, high=99), *large(a, high=99)),
    ),
    record(
        "SetSize",
        lambda a: [Call(*parts(a, 2, 3, 6)), Call(*empty(a, 2, 3))],
        MEMBERS,
        bad=lambda a: [Call(*parts(a, 3, 6, shuffled=True)), Call(*parts(a, 6))],
        large=lambda a: Call(*large(a, high=99)),
    ),
    on(
        "sets.difference",
        lambda a: [Call(parts(a, 3, 6), a(3, 2)), Call(a(3, 2), a(3, 0), False)],
        MEMBERS[:1],
        bad=lambda a: [Call(a(3, 2), a(2, 2)), Call(a(3), a(3)), Call([[1.0]], [[1.0]]), Call(a(1, 1), ints([1]))],
    ),
    record(
        "EditDistance",
        lambda a: [
            Call(*parts(a, 3, 9), *parts(a, 3, 7, seed=1), normalize=False),
            Call(
                ints([0, 0, 0], [1, 0, 0]),
                a(2),
                ints(2, 1, 1),
                ints([0, 1, 0], [1, 0, 0], [1, 0, 1]),
                a(3),
                ints(3, 2, 2),
            ),
        ],
        ("int32", "string"),
        bad=lambda a: [Call(*parts(a, 4), *parts(a, 4)), Call(*parts(a, 4, 2), *parts(a, 4, 2, 2))],
        large=lambda a: Call(*parts(a, 1000, 100), *parts(a, 1000, 100, seed=1)),
    ),
]


def round_trip(serialize, deserialize, **attrs):
    def function(tf, *operands):
        return by_position(tf, deserialize)(by_position(tf, serialize)(*operands, **attrs), dtype=operands[1].dtype)

    return function


def stored(name, samples, dtypes=("float32", "string"), **options):
    return record(name, samples, dtypes, differentiable=False, **options)


SERIALISATION = [
    stored(
        "SerializeTensor", lambda a: [Call(a(8, 30)), Call(a()), Call(a(0))], ("float32", "bfloat16", "bool", "string")
    ),
    stored(
        "ParseTensor",
        lambda a: [Call(a(2, 3))],
        function=lambda tf, x: tf.io.parse_tensor(tf.io.serialize_tensor(x), x.dtype),
    ),
    stored("SerializeSparse", lambda a: [Call(*parts(a, 3, 4))], FLOATS[:1], large=lambda a: Call(*large(a))),
    stored(
        "SerializeManySparse",
        lambda a: [Call(*parts(a, 5, 2, count=4))],
        FLOATS[:1],
        bad=lambda a: [Call(*parts(a, 4))],
        large=lambda a: Call(*large(a)),
    ),
    stored(
        "DeserializeSparse",
        lambda a: [Call(*parts(a, 3, 4))],
        function=round_trip("SerializeManySparse", "DeserializeSparse", out_type="variant"),
        large=lambda a: Call(*large(a)),
    ),
    stored(
        "DeserializeManySparse",
        lambda a: [Call(*parts(a, 3, 4))],
        function=round_trip("SerializeManySparse", "DeserializeManySparse"),
        large=lambda a: Call(*large(a)),
    ),
]


def matrix(a, *shape, **options):
    """Its dense shape is a constant, since TensorFlow must know the rank."""
    return *parts(a, *shape, **options)[:2], list(shape)


def boxed(tf, indices, values, shape):
    indices = tf.ensure_shape(indices, [None, np.shape(shape)[0]])
    return by_position(tf, "SparseTensorToCSRSparseMatrix")(indices, values, shape)


def boxed_and_back(tf, *operands):
    return by_position(tf, "CSRSparseMatrixToSparseTensor")(boxed(tf, *operands), type=operands[1].dtype)


def boxed_product(tf, a, b, **options):
    product = by_position(tf, "SparseMatrixSparseMatMul")(boxed(tf, *a), boxed(tf, *b), type=a[1].dtype, **options)
    return by_position(tf, "CSRSparseMatrixToSparseTensor")(product, type=a[1].dtype)


BOXED = ("float64", "complex128")  # TensorFlow's eager gradients fail, so none is compared
MATRICES = [
    record(
        "SparseTensorToCSRSparseMatrix",
        lambda a: [Call(*matrix(a, 3, 4))],
        BOXED,
        function=boxed_and_back,
        edges=lambda a: [Call(*empty(a, 2, 3))],
        bad=lambda a: [Call(*outside(a)), Call(*uneven(a)), Call(*matrix(a, 4))],
        large=lambda a: Call(*large(a)),
    ),
    record(
        "CSRSparseMatrixToSparseTensor",
        lambda a: [Call(*matrix(a, 2, 3, 2))],
        BOXED,
        function=boxed_and_back,
        large=lambda a: Call(*large(a)),
    ),
    record(
        "SparseMatrixSparseMatMul",
        lambda a: [
            Call(matrix(a, 3, 4), matrix(a, 4, 2)),
            Call(matrix(a, 2, 4, 3), matrix(a, 1, 2, 4), transpose_a=True, adjoint_b=True),
            Call(matrix(a, 1, 4, 3), matrix(a, 3, 4, 2), adjoint_a=True),
            Call(matrix(a, 2, 3, 4), matrix(a, 2, 2, 4), transpose_b=True),
        ],
        BOXED,
        function=boxed_product,
        edges=lambda a: [
            Call(empty(a, 2, 3), matrix(a, 3, 2)),
            Call((ints([0, 0], [0, 1]), a.of([1, 1]), ints(1, 2)), (ints([0, 0], [1, 0]), a.of([1, -1]), ints(2, 1))),
        ],
        bad=lambda a: [
            Call(matrix(a, 3, 4), matrix(a, 3, 4)),
            Call(matrix(a, 2, 2, 2), matrix(a, 3, 2, 2)),
            Call(matrix(a, 2, 2), matrix(a, 2, 2), transpose_a=True, adjoint_a=True),
        ],
        large=lambda a: Call(matrix(a, 4000, 1000, count=40_000), matrix(a, 1000, 4000, count=40_000)),
    ),
]

RECORDS = [
    *MATRICES,
    *LAYOUT,
    *ARITHMETIC,
    *segments("Sum", NUMBERS),
    *segments("Mean", (*FLOATS, "bfloat16")),
    *segments("SqrtN", FLOATS),
    *FEATURES,
    *SETS,
    *SERIALISATION,
]
