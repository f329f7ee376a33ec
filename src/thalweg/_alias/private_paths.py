"""The modules of TensorFlow that are no part of its public API, but that other libraries import.

A key is a path under `tensorflow.`. Each of its lines is `module: name name=original ...`, or a bare module, which
gives all its names. List only what a real library needs, and say which.
"""

from thalweg._alias import script_paths
from thalweg._alias.keras2 import paths as keras2

PATHS: dict[str, list[str]] = {
    # Keras 3
    "__internal__": [
        "thalweg._alias.helpers: CompositeTensor",
        "thalweg._engine.core.graph: FuncGraph",
        "thalweg._engine.core.tensor: EagerTensor",
    ],
    "__internal__.distribute": ["thalweg._alias.distribution: strategy_supports_no_merge_call"],
    "__internal__.distribute.interim": ["thalweg._alias.distribution: maybe_merge_call"],
    "__internal__.eager_context": ["thalweg: eager_mode=init_scope"],
    "__internal__.smart_cond": ["thalweg._alias.helpers: smart_cond"],
    "__internal__.tf2": ["thalweg.compat.v1: enabled=executing_eagerly_outside_functions"],
    "__internal__.tracking": ["thalweg._engine.core.trackable"],
    "__internal__.types": ["thalweg._alias.helpers: Tensor=TensorLike"],
    "compiler.tf2xla.python.xla": ["thalweg._alias.helpers: dynamic_update_slice"],
    "experimental.dtensor": [],  # imported always, and used only for DTensor's layouts
    "python.data.experimental.ops.distribute": ["thalweg._alias.distribution: compute_batch_size"],  # beside JAX
    "python.eager.context": [
        "thalweg._alias.helpers: async_wait context",
        "thalweg: executing_eagerly",
        "thalweg.config._devices: _reset_context=reset",
    ],
    "python.framework.config": [
        "thalweg._alias.helpers: disable_op_determinism is_op_determinism_enabled",
        "thalweg.config.experimental: enable_op_determinism",
    ],
    "python.framework.tensor_util": ["thalweg: constant_value=get_static_value is_tf_type=is_tensor"],
    "python.framework.type_spec_registry": ["thalweg._alias.spec_registry: get_name lookup"],
    "python.lib.io.tf_record": ["thalweg.compat.v1.io: tf_record_iterator"],
    "python.ops.linalg.sparse.sparse_csr_matrix_ops": ["thalweg._alias.sparse_matrices"],
    "python.ops.math_ops": ["thalweg.math"],
    "python.trackable.data_structures": [
        "thalweg._engine.core.trackable: ListWrapper _DictWrapper=DictWrapper _TupleWrapper=TupleWrapper"
    ],
    # Beside the messages of SCHEMAS
    "core.framework.summary_pb2": ["thalweg.compat.v1: HistogramProto"],
    "core.protobuf.config_pb2": ["thalweg.compat.v1: ConfigProto GPUOptions GraphOptions OptimizerOptions"],
    # The homes of the classes in `disguises.py`
    "python.data.ops.dataset_ops": ["thalweg.data._base: DatasetV2=Base"],
    "python.distribute.input_lib": ["thalweg.distribute: DistributedDataset DistributedIterator"],
    "python.framework.sparse_tensor": ["thalweg: SparseTensor SparseTensorSpec"],
    "python.framework.tensor": ["thalweg: Tensor TensorSpec"],
    "python.ops.ragged.ragged_tensor": ["thalweg: RaggedTensor RaggedTensorSpec"],
}
for _more in (keras2.PATHS, script_paths.PATHS):
    PATHS |= {path: PATHS.get(path, []) + lines for path, lines in _more.items()}

# Names that Thalweg's own modules, or classes as in `module:Class`, gain under the alias.
ADDITIONS: dict[str, list[str]] = {
    "thalweg._engine.core.tensor:EagerTensor": ["thalweg._engine.core.tensor: _numpy=Operand.numpy"],  # for tfds
    # Sonnet, and Keras 2's recurrent layers
    "thalweg._engine.tracing.concrete:ConcreteFunction": [
        "thalweg._alias.helpers: add_to_graph add_gradient_functions_to_graph=add_to_graph"
    ],
    "thalweg._engine.tracing.function:Function": ["thalweg._alias.helpers: _decorate=decorate"],
    "thalweg.raw_ops": ["thalweg._alias.cudnn: CudnnRNN=rnn CudnnRNNV3=rnn_v3"],
}
ADDITIONS |= {target: ADDITIONS.get(target, []) + lines for target, lines in keras2.ADDITIONS.items()}

# The packages of the modules `NAME_pb2`, each of which holds the messages of our `NAME.proto`.
SCHEMAS = {
    "core.example": "example feature",
    "core.framework": (
        "attr_value dataset_metadata dataset_options full_type function graph graph_debug_info model node_def op_def "
        "resource_handle summary tensor tensor_shape tensor_slice types variable versions"
    ),
    "core.protobuf": (
        "cluster debug_event device_filters fingerprint meta_graph saved_model saved_object_graph saver snapshot "
        "struct tensor_bundle tensorflow_server trackable_object_graph"
    ),
    "core.util": "event",
    "python.training": "checkpoint_state",
}
