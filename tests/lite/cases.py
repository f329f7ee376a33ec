"""A model for each TFLite op on tensors that aren't quantised, with its inputs."""

import struct

import numpy as np
from flatbuffers import flexbuffers

from tests.lite.models import Builder, Fed, State, single

CASES = {}
_random = np.random.default_rng(0)


def floats(*shape):
    return _random.standard_normal(shape).astype(np.float32)


def fed(*shape):
    return Fed(floats(*shape))


def add(name, case):
    CASES[f"{name} {sum(key.split()[0] == name for key in CASES)}"] = case


def op(code, *operands, **options):
    add(code, single(code, *operands, **options))


X, IMAGE, POSITIVE = fed(2, 3, 4), fed(2, 7, 6, 4), Fed(abs(floats(2, 3, 4)) + 0.1)
WHOLE, FLAGS = Fed([[7, -7, 3], [-2, 5, 3]]), Fed(floats(2, 3) > 0)
INT, RELU6 = {"out": "INT32"}, {"fused_activation_function": "RELU6"}
SAME, VALID = ({"padding": padding, "stride_h": 2, "stride_w": 1} for padding in ("SAME", "VALID"))


def _elementwise():
    unary = """ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 SIGN
        SIN SQUARE TANH ZEROS_LIKE L2_NORMALIZATION GELU"""
    for code in unary.split():
        op(code, Fed(3 * X.value))
    for code in ("LOG", "SQRT", "RSQRT"):
        op(code, POSITIVE)
    for code in ["ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]:
        op(code, X, fed(3, 1))
        op(code, WHOLE, [2, -3, 3], **INT)
    for code in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
        op(code, WHOLE, 3, out="BOOL")
    for code in ("LOGICAL_AND", "LOGICAL_OR"):
        op(code, FLAGS, [True, False, True], out="BOOL")
    for code in ("BITWISE_XOR", "RIGHT_SHIFT"):
        op(code, WHOLE, [1, 2, 0], **INT)
    for code in ("REAL", "IMAG", "COMPLEX_ABS"):
        op(code, Fed(floats(3, 2).view(np.complex64)))
    op("LOGICAL_NOT", FLAGS, out="BOOL")
    op("ROUND", Fed([0.5, 1.5, -2.5, 0.7]))
    op("ADD", X, X, fused_activation_function="RELU_N1_TO_1")
    op("ADD_N", X, POSITIVE, X)
    op("POW", POSITIVE, X)
    op("ATAN2", X, fed(2, 3, 4))
    op("PRELU", X, floats(1, 4))
    op("GELU", X, approximate=True)
    op("LEAKY_RELU", X, alpha=1.5)
    op("SOFTMAX", X, beta=0.7)
    op("SELECT", Fed([True, False]), X, POSITIVE)
    op("SELECT_V2", FLAGS, fed(3), 0.5)
    op("CAST", Fed(3 * X.value), **INT)
    op("BITCAST", X, out="UINT8")
    op("DEQUANTIZE", floats(5).astype(np.float16))
    op("BUCKETIZE", X, boundaries=[-1, 0, 0.5], **INT)
    op("FAKE_QUANT", X, min=-1, max=1.5, num_bits=8)
    op("RANDOM_UNIFORM", [2, 4], seed=1, seed2=2)
    op("RANDOM_STANDARD_NORMAL", [2, 4], seed=1, seed2=2)
    op("MULTINOMIAL", Fed([[0.0, 99.0, 0.0]]), 4, out="INT64", seed=1, seed2=2)


def _reductions():
    for code in ("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"):
        op(code, X, [0, -1, 2], keep_dims=code < "S")
    for code in ("REDUCE_ANY", "REDUCE_ALL"):
        op(code, FLAGS, 1, out="BOOL")
    op("SUM", X, Fed([1]))
    op("ARG_MAX", X, [1], output_type="INT64", out="INT64")
    op("ARG_MIN", X, -1, output_type="INT32", **INT)
    op("CUMSUM", X, 1, exclusive=True, reverse=True)
    op("SEGMENT_SUM", fed(4, 2), Fed([0, 0, 1, 2]))
    for kind in ("SUM", "PROD", "MAX", "MIN"):
        op(f"UNSORTED_SEGMENT_{kind}", fed(4, 2), Fed([2, 0, -1, 2]), [3])
    op("TOPK_V2", X, 2, out="FLOAT32 INT32")
    op("UNIQUE", Fed([3, 1, 3, 2]), out="INT32 INT32")
    op("WHERE", FLAGS, out="INT64")


def _arrays():
    op("RESHAPE", X, [-1, 6])
    op("RESHAPE", X, new_shape=[4, 6])
    op("RESHAPE", X, Fed([3, 8]))
    op("SHAPE", X, out_type="INT64", out="INT64")
    op("RANK", X, **INT)
    op("SQUEEZE", fed(1, 3, 1), squeeze_dims=[-1])
    op("SQUEEZE", fed(1, 3, 1))
    op("EXPAND_DIMS", X, [-1])
    op("TRANSPOSE", X, [-1, 0, 1])
    op("BROADCAST_TO", fed(3, 1), [2, 3, 4], version=2)
    op("BROADCAST_ARGS", Fed([3, 1]), [2, 1, 4], **INT)
    op("TILE", X, [1, 2, 2])
    op("FILL", [2, 3], Fed(1.5))
    op("RANGE", 1, Fed(9), 3, **INT)
    op("SLICE", X, Fed([1, 0, 1]), [1, 2, 2])
    op("SLICE", X, [1, 0, 1], [1, -1, 2])
    op("STRIDED_SLICE", X, [1, 0, 3], [2, 9, 0], [1, 2, -1], shrink_axis_mask=1, end_mask=4)
    op("STRIDED_SLICE", X, [0, 0, 1], [0, 0, 3], [1, 1, 1], ellipsis_mask=1, new_axis_mask=2)
    op("STRIDED_SLICE", X, [1, 1, 1], [1, 2, 2], [1, 1, 1], offset=True)
    op("PAD", X, [[0, 1], [2, 0], [1, 1]])
    op("PADV2", X, [[0, 1], [2, 0], [1, 1]], [2.5])
    op("MIRROR_PAD", X, [[0, 1], [2, 0], [1, 1]], mode="SYMMETRIC")
    op("CONCATENATION", X, fed(2, 1, 4), axis=-2)
    op("PACK", X, POSITIVE, values_count=2, axis=1)
    op("UNPACK", X, num=2, out="FLOAT32 FLOAT32")
    op("SPLIT", 2, X, num_splits=2, out="FLOAT32 FLOAT32")
    op("SPLIT_V", X, [1, -1], [1], num_splits=2, out="FLOAT32 FLOAT32")
    op("REVERSE_V2", X, [1])
    op("REVERSE_SEQUENCE", X, Fed([2, 3]), seq_dim=1)
    op("GATHER", X, Fed([[2, 0], [1, 1]]), axis=1, batch_dims=1)
    op("GATHER", np.array([b"a", b"", b"bc"], object), Fed([2, 0]), out="STRING")
    op("GATHER_ND", X, Fed([[1, 2], [0, 0]]))
    op("EMBEDDING_LOOKUP", Fed([2, 0]), floats(3, 4))
    op("SCATTER_ND", Fed([[2], [0], [2]]), fed(3, 2), [4, 2])
    op("SPARSE_TO_DENSE", Fed([[0, 1], [2, 0]]), [3, 2], fed(2), 0.5)
    op("DYNAMIC_UPDATE_SLICE", X, fed(1, 2, 4), Fed([1, 5, -1]))
    op("ONE_HOT", Fed([2, -1, 0]), 3, 2.0, 0.5, axis=0)
    op("MATRIX_DIAG", fed(2, 3))
    op("MATRIX_SET_DIAG", X, fed(2, 3))
    op("SPACE_TO_DEPTH", fed(1, 4, 6, 2), block_size=2)
    op("DEPTH_TO_SPACE", IMAGE, block_size=2)
    op("SPACE_TO_BATCH_ND", IMAGE, [2, 3], [[1, 0], [0, 0]])
    op("BATCH_TO_SPACE_ND", IMAGE, [2, 1], [[1, 0], [0, 2]])
    op("RFFT2D", X, [4, 4], out="COMPLEX64")


def _layers():
    volume = {"padding": "SAME", "stride_d": 2, "stride_h": 1, "stride_w": 2}
    for window in (SAME, VALID):
        op("CONV_2D", IMAGE, floats(5, 3, 2, 4), floats(5), dilation_w_factor=2, **window, **RELU6)
        op("DEPTHWISE_CONV_2D", IMAGE, floats(1, 3, 2, 8), floats(8), depth_multiplier=2, **window, **RELU6)
        for code in ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"):
            op(code, IMAGE, filter_height=2, filter_width=3, **window, **RELU6)
    op("CONV_2D", IMAGE, floats(6, 3, 3, 2), floats(6), dilation_h_factor=2, **SAME)
    op("TRANSPOSE_CONV", [2, 14, 6, 3], floats(3, 3, 2, 4), IMAGE, floats(3), **SAME, **RELU6)
    op("TRANSPOSE_CONV", [2, 15, 7, 3], floats(3, 3, 2, 4), IMAGE, **VALID)
    op("CONV_3D", fed(1, 4, 3, 5, 2), floats(2, 3, 2, 2, 3), floats(3), **volume)
    op("CONV_3D_TRANSPOSE", [1, 4, 3, 6, 3], floats(2, 3, 2, 3, 2), fed(1, 2, 3, 3, 2), floats(3), **volume)
    op("FULLY_CONNECTED", X, floats(5, 12), floats(5), **RELU6)
    op("FULLY_CONNECTED", X, floats(5, 4), None, keep_num_dims=True)
    op("BATCH_MATMUL", X, fed(1, 5, 4), adj_y=True)
    op("LOCAL_RESPONSE_NORMALIZATION", IMAGE, radius=1, bias=2, alpha=0.5, beta=0.75)
    for code in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        for options in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
            op(code, IMAGE, [10, 4], **options)


def _lstm_weights(coupled=False, fancy=False):
    """For 4 inputs and 5 cells. A fancy cell has peepholes, and a projection to 3 outputs."""

    def gates(*shape, count=4):
        return [None if coupled else floats(*shape), *(floats(*shape) for _ in range(count - 1))]

    peepholes, projection = (gates(5, count=3), [floats(3, 5), floats(3)]) if fancy else ([None] * 3, [None] * 2)
    return [*gates(5, 4), *gates(5, 3 if fancy else 5), *peepholes, *gates(5), *projection]


def _recurrent():
    tanh, plain, fancy = {"fused_activation_function": "TANH"}, [State((2, 5))] * 2, [State((2, 3)), State((2, 5))]
    code, norms, steps = "UNIDIRECTIONAL_SEQUENCE_LSTM", list(floats(4, 5)), fed(3, 2, 4)
    op(code, X, *_lstm_weights(), *plain, **tanh)
    op(code, steps, *_lstm_weights(True, True), *fancy, time_major=True, cell_clip=0.8, proj_clip=0.9, **tanh)
    op(code, X, *_lstm_weights(fancy=True), *fancy, *norms, **tanh)
    op("LSTM", fed(2, 4), *_lstm_weights(), *plain, **RELU6)
    weights = *_lstm_weights(), *_lstm_weights(), *plain, *plain, *[None] * 9
    op("BIDIRECTIONAL_SEQUENCE_LSTM", steps, *weights, merge_outputs=True, **tanh)
    forward, backward = ([floats(5, 4), floats(5, 5), floats(5), State((2, 5))] for _ in range(2))
    op("RNN", fed(2, 4), *forward, **tanh)
    op("UNIDIRECTIONAL_SEQUENCE_RNN", X, *forward, **tanh)
    op("BIDIRECTIONAL_SEQUENCE_RNN", X, *forward, *backward, None, None, None, out="FLOAT32 FLOAT32", **tanh)
    op("SVDF", fed(2, 4), floats(6, 4), floats(6, 3), floats(3), State((2, 18)), rank=2, **RELU6)


def _detection():
    corners = _random.uniform(0, 1, (12, 2)).astype(np.float32)
    boxes, scores = Fed(np.concatenate([corners, corners + 0.6], 1)), Fed(abs(floats(12)))
    op("NON_MAX_SUPPRESSION_V4", boxes, scores, 9, 0.3, 0.2, out="INT32 INT32")
    op("NON_MAX_SUPPRESSION_V5", boxes, scores, 9, 1.0, 0.2, 0.5, out="INT32 FLOAT32 INT32")
    options = {"max_detections": 5, "max_classes_per_detection": 1, "num_classes": 3, "detections_per_class": 2}
    options |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.4}
    options |= {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    operands = fed(1, 12, 4), fed(1, 12, 4), np.concatenate([corners, np.full_like(corners, 0.5)], 1)
    for regular in (False, True):
        custom = bytes(flexbuffers.Dumps(options | {"use_regular_nms": regular}))
        op("TFLite_Detection_PostProcess", *operands, custom=custom, out="FLOAT32 " * 4)


def _mediapipe():
    for padding, shape in ((1, (2, 14, 12, 3)), (2, (2, 15, 13, 3))):
        custom = struct.pack("<3i", padding, 2, 2)
        op("Convolution2DTransposeBias", IMAGE, floats(3, 3, 3, 4), floats(3), custom=custom, shape=shape)
    b, custom = Builder(), struct.pack("<10i", 2, 2, 2, 2, 2, 0, 0, 0, 0, 0)
    pair = b.op("MaxPoolingWithArgmax2D", fed(1, 4, 6, 3), custom=custom, out="FLOAT32 FLOAT32", shape=(1, 2, 3, 3))
    add("MaxUnpooling2D", b.case(b.op("MaxUnpooling2D", *pair, custom=custom, shape=(1, 4, 6, 3))))


def _unary_subgraph(code):
    b = Builder()
    return b.giving(b.op(code, b.input("FLOAT32", (3,)), shape=(3,)))


def _loop(code, **options):
    """Three times, combines a vector with another."""
    condition, body, main = Builder(), Builder(), Builder()
    (i, _, _), (j, x, y) = (
        [b.input("INT32"), b.input("FLOAT32", (2,)), b.input("FLOAT32", (2,))] for b in (condition, body)
    )
    others = [
        condition.giving(condition.op("LESS", i, 3, out="BOOL")),
        body.giving(body.op("ADD", j, 1, **INT), body.op(code, x, y, **options), y),
    ]
    graphs = {"cond_subgraph_index": 1, "body_subgraph_index": 2}
    results = main.op("WHILE", Fed(0), fed(2), fed(2), out="INT32 FLOAT32 FLOAT32", **graphs)
    add("WHILE", main.case(main.op("NEG", results[1]), others=others))


def _list_loop():
    """Fills the rows of a list, in the form that TensorFlow's converter gives that."""
    condition, b, main = Builder(), Builder(), Builder()
    (turn, _), (i, rows) = ([x.input("INT32"), x.input("FLOAT32", (3, 2))] for x in (condition, b))
    following = b.op("ADD", i, 1, **INT)
    sizes, starts = (
        b.op("CONCATENATION", b.op("RESHAPE", index, [1], **INT), [rest], **INT)
        for index, rest in ((i, -1), (following, 0))
    )
    row = b.op("MUL", b.op("CAST", following), floats(1, 2), shape=(1, 2))
    updated = b.op("CONCATENATION", b.op("SLICE", rows, [0, 0], sizes), row, b.op("SLICE", rows, starts, [-1, -1]))
    others = [condition.giving(condition.op("LESS", turn, 3, out="BOOL")), b.giving(following, updated)]
    results = main.op("WHILE", Fed(1), fed(3, 2), out="INT32 FLOAT32", cond_subgraph_index=1, body_subgraph_index=2)
    add("TensorList", main.case(results[1], others=others))


def _control():
    for flag in (True, False):
        b = Builder()
        y = b.op("IF", Fed([flag]), fed(3), then_subgraph_index=1, else_subgraph_index=2)
        add("IF", b.case(y, others=[_unary_subgraph("SIN"), _unary_subgraph("EXP")]))
    _loop("MUL")
    _loop("CONCATENATION")
    _list_loop()

    b, first = Builder(), Builder()
    total, same = (x.op("VAR_HANDLE", out="RESOURCE", container="", shared_name="total") for x in (b, first))
    first.op("ASSIGN_VARIABLE", same, floats(3), out="")
    b.op("CALL_ONCE", out="", init_subgraph_index=1)
    b.op("ASSIGN_VARIABLE", total, b.op("ADD", b.op("READ_VARIABLE", total, shape=(3,)), fed(3)), out="")
    add("READ_VARIABLE", b.case(b.op("READ_VARIABLE", total, shape=(3,)), others=[first.giving()]))

    b = Builder()
    table = b.op("HASHTABLE", out="RESOURCE", shape=(1,), table_id=1, key_dtype="STRING", value_dtype="INT64")
    b.op("HASHTABLE_IMPORT", table, np.array([b"a", b"bc"], object), np.array([4, 9]), out="")
    found = b.op("HASHTABLE_FIND", table, Fed(np.array([b"bc", b"x"])), np.array([-1]), out="INT64")
    add("HASHTABLE", b.case(found, b.op("HASHTABLE_SIZE", table, out="INT64")))


for family in (_elementwise, _reductions, _arrays, _layers, _recurrent, _detection, _mediapipe, _control):
    family()
