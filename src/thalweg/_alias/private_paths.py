"""The modules of TensorFlow that are no part of its public API, but that other libraries import.

A key is a path under `tensorflow.`. Each of its lines is `module: name name=original ...`, or a bare module, which
gives all its names. List only what a real library needs, and say which.
"""

PATHS: dict[str, list[str]] = {
    # Keras 3
    "__internal__": [
        "thalweg._engine.core.composite: CompositeTensor",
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
    "python.eager.context": ["thalweg._alias.helpers: async_wait context", "thalweg: executing_eagerly"],
    "python.framework.config": ["thalweg._alias.helpers: is_op_determinism_enabled"],
    "python.framework.tensor_util": ["thalweg: constant_value=get_static_value is_tf_type=is_tensor"],
    "python.ops.linalg.sparse.sparse_csr_matrix_ops": [],
    "python.ops.math_ops": ["thalweg.math"],
    "python.trackable.data_structures": [
        "thalweg._engine.core.trackable: ListWrapper _DictWrapper=DictWrapper _TupleWrapper=TupleWrapper"
    ],
    # The homes of the classes in `disguises.py`
    "python.data.ops.dataset_ops": ["thalweg.data._base: DatasetV2=Base"],
    "python.framework.sparse_tensor": ["thalweg: SparseTensor SparseTensorSpec"],
    "python.framework.tensor": ["thalweg: Tensor TensorSpec"],
    "python.ops.ragged.ragged_tensor": ["thalweg: RaggedTensor RaggedTensorSpec"],
}
