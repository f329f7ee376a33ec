"""TensorFlow 1's top-level names for things that now have another name or home."""

import thalweg as tf
from thalweg.compat.v1 import initializers, random
from thalweg.compat.v1._variables import global_variables, variables_initializer
from thalweg.io import matching_files, read_file, write_file  # noqa: F401
from thalweg.math import (  # noqa: F401
    accumulate_n,
    angle,
    betainc,
    bincount,
    ceil,
    conj,
    cumprod,
    digamma,
    erf,
    erfc,
    expm1,
    floordiv,
    floormod,
    igamma,
    igammac,
    imag,
    invert_permutation,
    is_finite,
    is_inf,
    is_nan,
    lbeta,
    lgamma,
    log,
    log1p,
    log_sigmoid,
    logical_xor,
    mod,
    polygamma,
    real,
    reciprocal,
    rint,
    rsqrt,
    segment_max,
    segment_mean,
    segment_min,
    segment_prod,
    segment_sum,
    squared_difference,
    unsorted_segment_max,
    unsorted_segment_mean,
    unsorted_segment_min,
    unsorted_segment_prod,
    unsorted_segment_sqrt_n,
    unsorted_segment_sum,
    zeta,
)
from thalweg.quantization import (  # noqa: F401
    dequantize,
    fake_quant_with_min_max_args,
    fake_quant_with_min_max_args_gradient,
    fake_quant_with_min_max_vars,
    fake_quant_with_min_max_vars_gradient,
    fake_quant_with_min_max_vars_per_channel,
    fake_quant_with_min_max_vars_per_channel_gradient,
    quantize,
    quantized_concat,
)

dimension_value = tf.compat.dimension_value
div_no_nan = tf.math.divide_no_nan
global_norm = tf.linalg.global_norm
where_v2 = tf.where
OpError = tf.errors.OpError
batch_to_space_nd = tf.batch_to_space
floor_div = tf.math.floordiv
lin_space = tf.linspace
reverse_v2 = tf.reverse
tensor_scatter_add = tf.tensor_scatter_nd_add
tensor_scatter_sub = tf.tensor_scatter_nd_sub
tensor_scatter_update = tf.tensor_scatter_nd_update
random_crop = tf.image.random_crop
VERSION = tf.__version__

get_seed = random.get_seed
multinomial = random.multinomial
random_gamma = tf.random.gamma
random_normal = tf.random.normal
random_poisson = random.poisson
random_shuffle = tf.random.shuffle
random_uniform = tf.random.uniform
set_random_seed = tf.random.set_seed
truncated_normal = tf.random.truncated_normal

constant_initializer = initializers.constant
glorot_normal_initializer = initializers.glorot_normal
glorot_uniform_initializer = initializers.glorot_uniform
ones_initializer = initializers.ones
orthogonal_initializer = initializers.orthogonal
random_normal_initializer = initializers.random_normal
random_uniform_initializer = initializers.random_uniform
truncated_normal_initializer = initializers.truncated_normal
variance_scaling_initializer = initializers.variance_scaling
zeros_initializer = initializers.zeros

all_variables = global_variables
initialize_all_variables = initializers.global_variables
initialize_local_variables = initializers.local_variables
initialize_variables = variables_initializer
