"""Keras 2's share of the tables in `private_paths.py`, which explains their form."""

_HERE = "thalweg._alias.keras2"
_ABSENT, _HELPERS, _HOOKS = f"{_HERE}.absent", f"{_HERE}.helpers", f"{_HERE}.hooks"

PATHS: dict[str, list[str]] = {
    "__internal__": [
        "contextlib: load_context=nullcontext",  # its options are for SavedModels alone
        "thalweg: get_name_scope=get_current_name_scope",
        f"{_HOOKS}: register_call_context_function=never_called register_clear_session_function=never_called",
        f"{_HOOKS}: register_get_session_function=never_called register_load_model_function=never_called",
    ],
    "__internal__.autograph": [f"{_HELPERS}: control_status_ctx tf_convert"],
    "__internal__.decorator": [f"{_HERE}.decorators: make_decorator unwrap"],
    "__internal__.dispatch": [f"{_HERE}.dispatch: GlobalOpDispatcher OpDispatcher add_dispatch_support"],
    "__internal__.distribute": [f"{_ABSENT}: ShardedVariable", "contextlib: variable_sync_on_read_context=nullcontext"],
    "__internal__.feature_column": [f"{_ABSENT}: StateManager"],
    "__internal__.function": [f"{_HERE}.saved_models: Function"],
    "__internal__.mixed_precision": [f"{_HOOKS}: register_loss_scale_wrapper=never_called"],
    "__internal__.nest": [f"{_HERE}.nests"],
    "__internal__.ops": [f"{_HELPERS}: broadcast_weights is_resource_variable"],
    "__internal__.saved_model": [f"{_HERE}.saved_models: decode_proto load_partial parse_saved_model"],
    "__internal__.saved_model.load": [
        "builtins: registered_identifiers=tuple",
        f"{_HOOKS}: VersionedTypeRegistration=never_called register_revived_type=never_called",
    ],
    "__internal__.tracking": [
        f"{_ABSENT}: CheckpointInitialValueCallable",
        f"{_HERE}.tracking: DelegatingTrackableMixin ObjectGraphView sticky_attribute_assignment",
        f"{_HOOKS}: register_session_provider=never_called",
        "thalweg._engine.core.trackable: wrap=as_trackable",
    ],
    "__internal__.train": [
        f"{_HELPERS}: update_checkpoint_state",
        f"{_HOOKS}: is_mixed_precision_graph_rewrite_enabled=never set_using_mixed_precision_policy=never_called",
    ],
    "__operators__": [f"{_HERE}.operators"],
    "experimental.dtensor": [f"{_ABSENT}: DTensorDataset DVariable"],
    "python.data.ops.from_generator_op": [f"{_ABSENT}: _GeneratorDataset"],
    "python.data.ops.from_sparse_tensor_slices_op": [f"{_ABSENT}: _SparseTensorSliceDataset"],
    "python.data.ops.from_tensor_slices_op": [f"{_ABSENT}: _TensorSliceDataset"],
    "python.data.ops.from_tensors_op": [f"{_ABSENT}: _TensorDataset"],
    "python.data.ops.range_op": [f"{_ABSENT}: _RangeDataset"],
    "python.data.util.structure": ["thalweg: NoneTensorSpec"],
    "python.eager.backprop": ["thalweg: GradientTape"],
    "python.eager.context": [f"{_HELPERS}: get_device_name", "thalweg.compat.v1: get_config=ConfigProto"],
    "python.framework.ops": [
        f"{_HELPERS}: convert_to_tensor_or_composite",
        "thalweg.compat.v1: name_scope_v1=name_scope",
    ],
    "python.framework.smart_cond": ["thalweg._alias.helpers: smart_cond"],
    "python.framework.test_util": [f"{_HOOKS}: disable_cudnn_autotune=unchanged"],
    "python.framework.type_spec": ["thalweg: TypeSpec type_spec_from_value"],
    "python.ops.control_flow_ops": [f"{_HOOKS}: get_enclosing_xla_context=never"],
    "python.ops.init_ops": [
        "thalweg.compat.v1.initializers: Constant=constant GlorotNormal=glorot_normal GlorotUniform=glorot_uniform",
        "thalweg.compat.v1.initializers: Identity=identity Ones=ones Orthogonal=orthogonal Zeros=zeros",
        "thalweg.compat.v1.initializers: VarianceScaling=variance_scaling",
    ],
    "python.ops.lookup_ops": ["thalweg.lookup._table: LookupInterface=Table"],
    "python.ops.ragged.ragged_map_ops": [f"{_HELPERS}: map_fn=map_ragged"],
    "python.ops.ragged.ragged_util": [f"{_HELPERS}: assert_splits_match"],
    "python.ops.resource_variable_ops": ["thalweg: BaseResourceVariable=Variable ResourceVariable=Variable"],
    "python.platform.tf_logging": ["thalweg.compat.v1.logging"],
    "python.pywrap_tfe": ["builtins: TF_ListPluggablePhysicalDevices=list"],
    "python.saved_model.model_utils.mode_keys": [f"{_HELPERS}: KerasModeKeys"],
    "python.saved_model.save": [f"{_HERE}.saved_models: save_and_return_nodes"],
    "python.tf2": ["thalweg.compat.v1: enabled=executing_eagerly_outside_functions"],
    "python.trackable.base": ["thalweg._engine.core.trackable"],
    "python.trackable.data_structures": [f"{_HERE}.tracking: NoDependency"],
    "python.trackable.resource": ["thalweg.saved_model._objects: RestoredResource"],
    "python.util.compat": ["thalweg.compat"],
    "python.util.deprecation": [f"{_HOOKS}: deprecated=marking deprecated_endpoints=marking"],
    "python.util.dispatch": [f"{_HERE}.dispatch: add_dispatch_support dispatch_for_types"],
    "python.util.tf_contextlib": ["contextlib: contextmanager"],
    "python.util.tf_export": [
        f"{_HERE}.symbols: get_canonical_name_for_symbol get_symbol_from_name keras_export tf_export"
    ],
    "python.util.tf_inspect": [f"{_HERE}.decorators: getfullargspec"],
    "tools.docs.doc_controls": [
        f"{_HOOKS}: do_not_doc_inheritable=unchanged do_not_generate_docs=unchanged",
        f"{_HOOKS}: doc_in_current_and_subclasses=unchanged for_subclass_implementers=unchanged",
    ],
    # Imported always, and used only for what Thalweg lacks: sharding, DTensor and the layers of TensorFlow 1.
    "python.distribute.distribute_utils": [],
    "python.distribute.input_ops": [],
    "python.ops.gen_resource_variable_ops": [],
    "python.ops.variable_scope": [],
    # Only for the tests and scopes that every `fit` passes through
    "python.distribute.coordinator": [f"{_ABSENT}: RemoteValue"],
}

_STRATEGIES = f"{_ABSENT}: CentralStorageStrategy MultiWorkerMirroredStrategy ParameterServerStrategy TPUStrategy"
ADDITIONS: dict[str, list[str]] = {
    "thalweg._engine.core.graph:Graph": [f"{_HERE}.methods: _get_control_flow_context=no_context"],
    "thalweg._engine.core.graph:FuncGraph": [f"{_HERE}.methods: outer_graph"],
    "thalweg._engine.core.sparse_tensor:SparseTensor": [f"{_HERE}.methods: _type_spec=type_spec"],
    "thalweg._engine.core.trackable:Trackable": [
        f"{_HERE}.methods: _add_variable_with_custom_getter=add_variable _make_restored_slot=slot_maker",
        f"{_HERE}.methods: _maybe_initialize_trackable=ready _no_dependency=no_dependency",
        f"{_HERE}.methods: _setattr_tracking=setattr_tracking _self_unconditional_dependency_names=dependency_names",
    ],
    "thalweg._engine.core.variable:Variable": [f"{_HERE}.methods: _handle_name=handle_name _shared_name=shared_name"],
    "thalweg._engine.core.spec:TypeSpec": [
        f"{_HERE}.methods: _with_tensor_ranks_only=with_ranks_only _without_tensor_names=unnamed"
    ],
    "thalweg.distribute": [f"{_ABSENT}: ParameterServerStrategy"],
    "thalweg.distribute._extended:StrategyExtended": [f"{_HERE}.methods: should_checkpoint=IS_CHIEF"],
    "thalweg.distribute._strategy:Strategy": [f"{_HERE}.methods: _should_use_with_coordinator=COORDINATED"],
    "thalweg.distribute.experimental": [_STRATEGIES, "thalweg._alias.tensorflow.python.distribute: coordinator"],
    "thalweg.ragged._tensor:RaggedTensor": [f"{_HERE}.methods: _type_spec=type_spec"],
    "thalweg.saved_model._functions:RestoredFunction": [f"{_HERE}.methods: function_spec"],
}
