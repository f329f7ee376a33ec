"""The private paths that people's own scripts often import for public things. `private_paths.py` explains the form."""

_V1 = "thalweg.compat.v1"

PATHS: dict[str, list[str]] = {
    "python.client.device_lib": ["thalweg._alias.helpers: list_local_devices"],
    "python.client.session": [f"{_V1}: InteractiveSession Session"],
    "python.data": ["thalweg.data"],
    "python.eager.def_function": ["thalweg: function"],
    "python.framework.constant_op": ["thalweg: constant"],
    "python.framework.dtypes": ["thalweg.dtypes"],
    "python.framework.errors": ["thalweg.errors"],
    "python.framework.errors_impl": ["thalweg.errors"],
    "python.framework.convert_to_constants": [f"{_V1}._freezing: convert_variables_to_constants_v2=freeze_function"],
    "python.framework.graph_util": [f"{_V1}.graph_util"],
    "python.framework.ops": [
        "thalweg._engine.core.tensor: EagerTensor",
        f"{_V1}: Graph GraphKeys Operation RegisterGradient add_to_collection control_dependencies convert_to_tensor",
        f"{_V1}: device disable_eager_execution enable_eager_execution executing_eagerly_outside_functions",
        f"{_V1}: get_collection get_default_graph init_scope name_scope reset_default_graph",
    ],
    "python.framework.tensor_shape": [f"{_V1}: Dimension TensorShape dimension_value"],
    "python.framework.tensor_spec": ["thalweg: TensorSpec"],
    "python.framework.tensor_util": ["thalweg: MakeNdarray=make_ndarray make_tensor_proto"],
    "python.lib.io.file_io": [
        "thalweg.io.gfile: FileIO=GFile delete_file=remove delete_recursively=rmtree file_exists=exists",
        "thalweg.io.gfile: get_matching_files=glob is_directory=isdir list_directory=listdir",
        "thalweg.io.gfile: recursive_create_dir=makedirs",
    ],
    "python.ops.array_ops": [_V1],
    "python.ops.nn": [f"{_V1}.nn"],
    "python.ops.nn_ops": [f"{_V1}.nn"],
    "python.ops.numpy_ops.np_config": [
        "thalweg.experimental.numpy: enable_numpy_behavior=experimental_enable_numpy_behavior"
    ],
    "python.ops.variables": [f"{_V1}: global_variables global_variables_initializer", "thalweg: Variable"],
    "python.platform.gfile": [f"{_V1}.gfile"],
    "python.saved_model.signature_constants": [f"{_V1}.saved_model.signature_constants"],
    "python.saved_model.tag_constants": [f"{_V1}.saved_model.tag_constants"],
    "python.summary.summary_iterator": [f"{_V1}.train: summary_iterator"],
    "python.training.py_checkpoint_reader": [f"{_V1}.train: NewCheckpointReader"],
    "python.util.nest": ["thalweg.nest"],
}
