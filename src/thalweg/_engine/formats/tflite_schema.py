"""The layout of a TFLite file: its tables, the numbers of the builtin ops, and their options."""

from thalweg._engine.formats.flatbuffer import Schema

_BUILTINS = """
ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM
MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS
SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND
TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT
LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL
LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW
ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV
REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS
SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG
ROUND HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM
BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS
HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE
ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE
RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST
BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM
STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE
STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL
STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER
STABLEHLO_RSQRT STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT
STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA STABLEHLO_DOT_GENERAL
STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE
STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE
"""
BUILTINS = _BUILTINS.split()  # an op's code is its index

_ACTIVATION = "fused_activation_function:Activation"
_BIAS = "quantized_bias_type:TensorType"
_CELL = f"{_ACTIVATION} cell_clip:f4 proj_clip:f4"
_DILATION = "dilation_w_factor:i4=1 dilation_h_factor:i4=1"
_HYBRID = "asymmetric_quantize_inputs:?"
_WINDOW = "padding:Padding stride_w:i4 stride_h:i4"

# For each member of the union of options that has fields: the ops that take it, and the fields.
_OPTIONS = {
    1: ("CONV_2D", f"{_WINDOW} {_ACTIVATION} {_DILATION} {_BIAS}"),
    2: ("DEPTHWISE_CONV_2D", f"{_WINDOW} depth_multiplier:i4 {_ACTIVATION} {_DILATION}"),
    5: ("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D", f"{_WINDOW} filter_width:i4 filter_height:i4 {_ACTIVATION}"),
    6: ("SVDF", f"rank:i4 {_ACTIVATION} {_HYBRID}"),
    7: ("RNN", f"{_ACTIVATION} {_HYBRID}"),
    8: ("FULLY_CONNECTED", f"{_ACTIVATION} weights_format:WeightsFormat keep_num_dims:? {_HYBRID} {_BIAS}"),
    9: ("SOFTMAX", "beta:f4"),
    10: ("CONCATENATION", f"axis:i4 {_ACTIVATION}"),
    11: ("ADD", f"{_ACTIVATION} pot_scale_int16:?=1"),
    12: ("L2_NORMALIZATION", f"{_ACTIVATION}"),
    13: ("LOCAL_RESPONSE_NORMALIZATION", "radius:i4 bias:f4 alpha:f4 beta:f4"),
    14: ("LSTM", f"{_CELL} kernel_type:LstmKernel {_HYBRID}"),
    15: ("RESIZE_BILINEAR", "- - align_corners:? half_pixel_centers:?"),
    17: ("RESHAPE", "new_shape:[i4]"),
    19: ("SPACE_TO_DEPTH", "block_size:i4"),
    21: ("MUL", f"{_ACTIVATION}"),
    23: ("GATHER", "axis:i4 batch_dims:i4"),
    27: ("MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL", "keep_dims:?"),
    28: ("SUB", f"{_ACTIVATION} pot_scale_int16:?=1"),
    29: ("DIV", f"{_ACTIVATION}"),
    30: ("SQUEEZE", "squeeze_dims:[i4]"),
    31: ("UNIDIRECTIONAL_SEQUENCE_RNN", f"time_major:? {_ACTIVATION} {_HYBRID}"),
    32: ("STRIDED_SLICE", "begin_mask:i4 end_mask:i4 ellipsis_mask:i4 new_axis_mask:i4 shrink_axis_mask:i4 offset:?"),
    35: ("SPLIT", "num_splits:i4"),
    37: ("CAST", "in_data_type:TensorType out_data_type:TensorType"),
    40: ("ARG_MAX", "output_type:TensorType"),
    49: ("TRANSPOSE_CONV", f"{_WINDOW} {_ACTIVATION} {_BIAS}"),
    50: ("SPARSE_TO_DENSE", "validate_indices:?"),
    55: ("SHAPE", "out_type:TensorType"),
    57: ("ARG_MIN", "output_type:TensorType"),
    58: ("FAKE_QUANT", "min:f4 max:f4 num_bits:i4 narrow_range:?"),
    59: ("PACK", "values_count:i4 axis:i4"),
    61: ("ONE_HOT", "axis:i4"),
    64: ("UNPACK", "num:i4 axis:i4"),
    69: ("BIDIRECTIONAL_SEQUENCE_LSTM", f"{_CELL} merge_outputs:? time_major:?=1 {_HYBRID}"),
    70: ("BIDIRECTIONAL_SEQUENCE_RNN", f"time_major:? {_ACTIVATION} merge_outputs:? {_HYBRID}"),
    71: ("UNIDIRECTIONAL_SEQUENCE_LSTM", f"{_CELL} time_major:? {_HYBRID} diagonal_recurrent_tensors:?"),
    74: ("RESIZE_NEAREST_NEIGHBOR", "align_corners:? half_pixel_centers:?"),
    75: ("LEAKY_RELU", "alpha:f4"),
    77: ("MIRROR_PAD", "mode:MirrorMode"),
    79: ("SPLIT_V", "num_splits:i4"),
    80: ("UNIQUE", "idx_out_type:TensorType=INT32"),
    87: ("REVERSE_SEQUENCE", "seq_dim:i4 batch_dim:i4"),
    92: ("IF", "then_subgraph_index:i4 else_subgraph_index:i4"),
    93: ("WHILE", "cond_subgraph_index:i4 body_subgraph_index:i4"),
    94: ("DEPTH_TO_SPACE", "block_size:i4"),
    101: ("BATCH_MATMUL", f"adj_x:? adj_y:? {_HYBRID}"),
    102: ("CUMSUM", "exclusive:? reverse:?"),
    103: ("CALL_ONCE", "init_subgraph_index:i4"),
    106: (
        "CONV_3D CONV_3D_TRANSPOSE",
        f"padding:Padding stride_d:i4 stride_w:i4 stride_h:i4 {_ACTIVATION} dilation_d_factor:i4=1 {_DILATION}",
    ),
    107: ("HASHTABLE", "table_id:i4 key_dtype:TensorType value_dtype:TensorType"),
    111: ("VAR_HANDLE", "container:string shared_name:string"),
    114: ("RANDOM_STANDARD_NORMAL RANDOM_UNIFORM MULTINOMIAL", "seed:i8 seed2:i8"),
    115: ("BUCKETIZE", "boundaries:[f4]"),
    116: ("GELU", "approximate:?"),
}
OPTIONS_NUMBER = {op: number for number, (ops, _) in _OPTIONS.items() for op in ops.split()}
OPTIONS_TABLE = {number: ops.split()[0] for number, (ops, _) in _OPTIONS.items()}

_TYPES = """
FLOAT32 FLOAT16 INT32 UINT8 INT64 STRING BOOL INT16 COMPLEX64 INT8 FLOAT64 COMPLEX128 UINT64 RESOURCE VARIANT UINT32
UINT16 INT4 BFLOAT16 INT2 UINT4 FLOAT8_E4M3FN FLOAT8_E5M2
"""
_TABLES = {
    "Model": """version:u4 operator_codes:[OperatorCode] subgraphs:[SubGraph] description:string buffers:[Buffer] -
        metadata:[Metadata] signature_defs:[SignatureDef]""",
    "OperatorCode": "deprecated_builtin_code:i1 custom_code:string version:i4=1 builtin_code:i4",
    "SubGraph": "tensors:[Tensor] inputs:[i4] outputs:[i4] operators:[Operator] name:string",
    "Tensor": """shape:[i4] type:TensorType buffer:u4 name:string quantization:Quantization is_variable:?
        sparsity:Sparsity shape_signature:[i4] has_rank:? - external_buffer:u4""",
    "Quantization": "- - scale:[f4] zero_point:[i8] details_type:u1 - quantized_dimension:i4",
    "Sparsity": "traversal_order:[i4] block_map:[i4] dim_metadata:[Dimension]",
    "Dimension": "is_sparse:? dense_size:i4 segments:Indices indices:Indices",
    "Int32s": "values:[i4]",
    "Uint16s": "values:[u2]",
    "Uint8s": "values:[u1]",
    "Operator": """opcode_index:u4 inputs:[i4] outputs:[i4] options:Options custom_options:bytes - - intermediates:[i4]
        custom_offset:u8 custom_size:u8""",
    "Buffer": "data:bytes offset:u8 size:u8",
    "Metadata": "name:string buffer:u4",
    "TensorMap": "name:string tensor_index:u4",
    "SignatureDef": "inputs:[TensorMap] outputs:[TensorMap] signature_key:string - subgraph_index:u4",
}

SCHEMA = Schema(
    tables=_TABLES | {OPTIONS_TABLE[number]: fields for number, (_, fields) in _OPTIONS.items()},
    enums={
        "TensorType": _TYPES.split(),
        "Activation": ["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"],
        "Padding": ["SAME", "VALID"],
        "WeightsFormat": ["DEFAULT", "SHUFFLED4x16INT8"],
        "LstmKernel": ["FULL", "BASIC"],
        "MirrorMode": ["REFLECT", "SYMMETRIC"],
    },
    unions={"Options": OPTIONS_TABLE, "Indices": {1: "Int32s", 2: "Uint16s", 3: "Uint8s"}},
)
