"""Losses that score only the true classes and a sample of the others."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.shapes import shape_of
from thalweg.nn._casts import cast_like
from thalweg.nn._embeddings import Table
from thalweg.nn._losses import sigmoid_cross_entropy_with_logits, softmax_cross_entropy_with_logits
from thalweg.random import log_uniform_candidate_sampler
from thalweg.random._seeds import op_seeds


def compute_accidental_hits(
    true_classes: Any, sampled_candidates: Any, num_true: int, seed: int | None = None, name: str | None = None
) -> Any:
    """For each true class that was also sampled: its row, its place among the candidates, and the lowest float32."""
    return raw.ComputeAccidentalHits(true_classes, sampled_candidates, num_true=num_true, name=name, **op_seeds(seed))


def _scored(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int,
    sampled_values: Any,
    remove_hits: bool,
    seed: int | None,
    strategy: str,
) -> tuple[Tensor, Tensor]:
    """Targets and logits for the true classes and then the sampled ones, corrected for how often each is sampled."""
    labels, x = raw.Cast(labels, DstT=dtypes.int64), convert_to_tensor(inputs)
    labels = raw.Reshape(labels, [shape_of(x)[0], num_true])
    if sampled_values is None:
        sampled_values = log_uniform_candidate_sampler(labels, num_true, num_sampled, True, num_classes, seed)
    sampled, true_counts, sampled_counts = map(raw.StopGradient, sampled_values)
    sampled, weights, biases = cast_like(sampled, labels), Table(weights, strategy), Table(biases, strategy)

    def offsets(classes: Tensor, counts: Tensor) -> Tensor:
        return cast_like(biases.lookup(classes), x) - raw.Log(cast_like(counts, x))

    true = raw.Sum(raw.ExpandDims(x, 1) * cast_like(weights.lookup(labels), x), 2) + offsets(labels, true_counts)
    others = raw.MatMul(x, cast_like(weights.lookup(sampled), x), transpose_b=True) + offsets(sampled, sampled_counts)
    if remove_hits:
        others = raw.SelectV2(raw.Any(raw.Equal(raw.ExpandDims(labels, 2), sampled), 1), x.dtype.min, others)
    return raw.ConcatV2([raw.OnesLike(true) / num_true, raw.ZerosLike(others)], 1), raw.ConcatV2([true, others], 1)


def contrastive(*arguments: Any, name: str | None) -> Tensor:
    """`nce_loss`, from the arguments of `_scored`."""
    return raw.Sum(sigmoid_cross_entropy_with_logits(*_scored(*arguments)), 1, name=name)


def sampled_softmax(*arguments: Any, name: str | None) -> Tensor:
    """`sampled_softmax_loss`, from the arguments of `_scored`."""
    return softmax_cross_entropy_with_logits(*_scored(*arguments), name=name)


def nce_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    name: str = "nce_loss",
) -> Tensor:
    """Noise-contrastive estimation: the logistic loss of telling each row's true classes from sampled ones.

    `weights` and `biases` have a row for each class, and may be lists of shards. `sampled_values` is the result of a
    candidate sampler; the default, log-uniform, suits classes in order of falling frequency.
    """
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits
    return contrastive(weights, biases, labels, inputs, *sampling, None, "div", name=name)


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    seed: int | None = None,
    name: str = "sampled_softmax_loss",
) -> Tensor:
    """Softmax cross-entropy over the true classes and sampled ones. The arguments are like those of `nce_loss`."""
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits
    return sampled_softmax(weights, biases, labels, inputs, *sampling, seed, "div", name=name)
