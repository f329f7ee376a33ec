"""Datasets from lists and variants, and what can be asked of one."""

from __future__ import annotations

from typing import Any

from thalweg._engine.base import settings
from thalweg._engine.core.context import context
from thalweg._engine.core.tensor import Tensor
from thalweg.data._dataset import Dataset
from thalweg.data._elements import Layout, normalised
from thalweg.data._functions import call, count


def from_list(elements: list[Any], name: str | None = None) -> Dataset:
    """A dataset of these elements, which have one structure but may differ in shape."""
    if not isinstance(elements, list) or not elements:
        raise ValueError("from_list takes a list with at least one element.")
    elements = list(map(normalised, elements))
    layouts = list(map(Layout.of, elements))
    common = layouts[0]
    for layout in {x.key: x for x in layouts}.values():
        common = common.joined(layout, "The elements must have one structure, and the same dtypes")
    tensors = [x for layout, element in zip(layouts, elements) for x in layout.encode(element)]
    return Dataset._made("ListDataset", [tensors], common, name)


def to_variant(dataset: Dataset) -> Tensor:
    """The scalar that stands for a dataset in ops."""
    return dataset._variant_tensor


def from_variant(variant: Tensor, structure: Any) -> Dataset:
    """The dataset that a scalar stands for, whose elements have the spec `structure`."""
    return Dataset._of(variant, Layout(structure))


def get_structure(dataset_or_iterator: Any) -> Any:
    """Its `element_spec`."""
    if not hasattr(dataset_or_iterator, "element_spec"):
        raise TypeError(f"get_structure takes a dataset or an iterator, not {dataset_or_iterator!r}.")
    return dataset_or_iterator.element_spec


def at(dataset: Dataset, index: Any) -> Any:
    """The element at an index, of a dataset whose cardinality is known. A shuffle has the same order in each call."""
    layout = dataset._layout
    return layout.decode(call("GetElementAtIndex", [dataset._variant_tensor, count(index)], layout))


def enable_debug_mode() -> None:
    """Makes the datasets that are built from now on call their functions eagerly, and use no threads."""
    if context.graph is not None:
        raise ValueError("enable_debug_mode works only eagerly.")
    settings.PROCESS.debug_datasets = True
