"""The options of `tf.saved_model.save`."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping
from typing import Any

import thalweg


class VariablePolicy(enum.Enum):
    """What a SavedModel records of where its variables are. A distributed variable is saved as one value."""

    NONE = None
    SAVE_VARIABLE_DEVICES = "save_variable_devices"
    EXPAND_DISTRIBUTED_VARIABLES = "expand_distributed_variables"


class SaveOptions:
    """How to save a SavedModel."""

    __slots__ = (  # so that a misspelt option is an error
        "experimental_custom_gradients", "experimental_debug_stripper", "experimental_image_format",
        "experimental_io_device", "experimental_sharding_callback", "experimental_skip_saver",
        "experimental_variable_policy", "extra_tags", "function_aliases", "namespace_whitelist", "save_debug_info",
    )  # fmt: skip

    def __init__(
        self,
        namespace_whitelist: list[str] | None = None,
        save_debug_info: bool = False,
        function_aliases: Mapping[str, Any] | None = None,
        experimental_debug_stripper: bool = False,
        experimental_io_device: str | None = None,
        experimental_variable_policy: VariablePolicy | str | None = None,
        experimental_custom_gradients: bool = True,
        experimental_image_format: bool = False,
        experimental_skip_saver: bool = False,
        experimental_sharding_callback: Any = None,
        extra_tags: Iterable[str] | None = None,
    ) -> None:
        """There is one device, so `experimental_io_device` has no effect.

        Args:
            namespace_whitelist: if given, the only namespaces that ops named like `Namespace>Op` may have.
            save_debug_info: also writes the source line that made each op.
            function_aliases: names for tf.functions, concrete functions or lists of the latter, for tools to find.
            experimental_debug_stripper: leaves out assertions, prints and checks of numerics.
            experimental_io_device: the device that writes the files.
            experimental_variable_policy: a `VariablePolicy`. Any but the default records the variables' devices.
            experimental_custom_gradients: if false, custom gradients are not saved, and can't be used after loading.
            experimental_image_format: not supported.
            experimental_skip_saver: leaves out the ops through which a Session restores the variables.
            experimental_sharding_callback: a `tf.train.experimental.ShardingCallback` for the variables' files.
            extra_tags: the graph's tags, besides "serve".
        """
        if not isinstance(namespace_whitelist, list | None):
            raise TypeError(f"namespace_whitelist must be a list of strings, not {namespace_whitelist!r}.")
        if not all(isinstance(namespace, str) for namespace in namespace_whitelist or ()):
            raise ValueError(f"namespace_whitelist must hold only strings, but is {namespace_whitelist!r}.")
        if experimental_image_format:
            raise ValueError("Thalweg doesn't support experimental_image_format.")
        policy = experimental_variable_policy
        self.namespace_whitelist = namespace_whitelist
        self.save_debug_info = save_debug_info
        self.function_aliases = function_aliases or {}
        self.experimental_debug_stripper = experimental_debug_stripper
        self.experimental_io_device = experimental_io_device
        self.experimental_variable_policy = VariablePolicy(policy.lower() if isinstance(policy, str) else policy)
        self.experimental_custom_gradients = experimental_custom_gradients
        self.experimental_image_format = experimental_image_format
        self.experimental_skip_saver = experimental_skip_saver
        self.experimental_sharding_callback = experimental_sharding_callback
        self.extra_tags = extra_tags
        self._checkpoint_options()  # which checks them

    def _checkpoint_options(self) -> Any:
        return thalweg.train.CheckpointOptions(experimental_sharding_callback=self.experimental_sharding_callback)
