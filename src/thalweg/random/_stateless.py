"""Draws that are decided entirely by `seed`, a pair of integers."""

from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.streams import AUTO_SELECT
from thalweg.random._algorithms import number_of
from thalweg.random._scaling import Draw, around, between, gamma_with_rate, index_dtype

KEYED_OPS = {
    "uniform": "StatelessRandomUniformV2",
    "normal": "StatelessRandomNormalV2",
    "truncated": "StatelessTruncatedNormalV2",
    "integers": "StatelessRandomUniformIntV2",
    "bits": "StatelessRandomUniformFullIntV2",
}
_THIRD_SEED = 498247692  # what TensorFlow puts before a pair, to make the three words of a cipher's key


def _key(seed: Any, alg: Any) -> tuple[Any, ...]:
    if isinstance(seed, Tensor) and seed.dtype.is_unsigned:
        seed = raw.Cast(seed, DstT=dtypes.int64)
    return *raw.StatelessRandomGetKeyCounter(seed), AUTO_SELECT if alg is None else number_of(alg)


def _drawing(shape: Any, seed: Any, name: str | None, alg: Any) -> Draw:
    return keyed_drawing(shape, _key(seed, alg), name)


def keyed_drawing(shape: Any, key: tuple[Any, ...], name: str | None) -> Draw:
    """Draws from a key, a counter and an algorithm."""
    return lambda kind, *bounds, **attrs: getattr(raw, KEYED_OPS[kind])(shape, *key, *bounds, name=name, **attrs)


def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """Like `uniform`, but decided by the seed. Integers whose bounds are both None have every bit random."""
    return between(_drawing(shape, seed, name, alg), minval, maxval, dtype)


def stateless_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """Like `normal`, but decided by the seed."""
    return around(_drawing(shape, seed, name, alg), "normal", mean, stddev, dtype)


def stateless_truncated_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """Like `truncated_normal`, but decided by the seed."""
    return around(_drawing(shape, seed, name, alg), "truncated", mean, stddev, dtype)


def stateless_parameterized_truncated_normal(
    shape: Any,
    seed: Any,
    means: Any = 0.0,
    stddevs: Any = 1.0,
    minvals: Any = -2.0,
    maxvals: Any = 2.0,
    name: str | None = None,
) -> Tensor:
    """Normal numbers between bounds, of which one may be infinite. `shape` ends with the parameters' common shape."""
    return raw.StatelessParameterizedTruncatedNormal(shape, seed, means, stddevs, minvals, maxvals, name=name)


def stateless_gamma(
    shape: Any, seed: Any, alpha: Any, beta: Any = None, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """Like `gamma`, but decided by the seed, and `shape` ends with the parameters' common shape."""
    key = _key(seed, None)
    return gamma_with_rate(lambda a: raw.StatelessRandomGammaV3(shape, *key, a, name=name), alpha, beta, dtype)


def stateless_poisson(shape: Any, seed: Any, lam: Any, dtype: Any = dtypes.int32, name: str | None = None) -> Tensor:
    """Like `poisson`, but decided by the seed, and `shape` ends with the shape of `lam`."""
    return raw.StatelessRandomPoisson(shape, seed, lam, dtype=dtype, name=name)


def trials(counts: Any, probs: Any) -> tuple[Tensor, Tensor]:
    """A binomial's parameters as tensors. Python numbers take the dtype of the other, or else float32."""
    hint = first_dtype([probs, counts])
    probs = convert_to_tensor(probs, dtype_hint=hint or dtypes.float32)
    return convert_to_tensor(counts, dtype_hint=probs.dtype), probs


def stateless_binomial(
    shape: Any, seed: Any, counts: Any, probs: Any, output_dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """How many of `counts` trials succeed, each with chance `probs`. `shape` ends with their common shape."""
    return raw.StatelessRandomBinomial(shape, seed, *trials(counts, probs), dtype=output_dtype, name=name)


def stateless_categorical(
    logits: Any, num_samples: Any, seed: Any, dtype: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """Like `categorical`, but decided by the seed."""
    return raw.StatelessMultinomial(logits, num_samples, seed, output_dtype=index_dtype(dtype), name=name)


def stateless_shuffle(value: Any, seed: Any, alg: Any = "auto_select", name: str | None = None) -> Tensor:
    """Like `shuffle`, but decided by the seed."""
    return raw.StatelessShuffle(value, *_key(seed, alg), name=name)


def split(seed: Any, num: Any = 2, alg: Any = "auto_select") -> Tensor:
    """A matrix whose `num` rows are new seeds, with streams that are independent of each other."""
    seed = convert_to_tensor(seed)
    return _drawing([num, 2], seed, None, alg)("bits", dtype=seed.dtype)


def fold_in(seed: Any, data: Any, alg: Any = "auto_select") -> Tensor:
    """A new seed, from a seed and an integer such as a step's number."""
    data = convert_to_tensor(data)
    return raw.Pack([stateless_uniform([], seed, None, None, data.dtype, alg=alg), data])


def random_index_shuffle(index: Any, seed: Any, max_index: Any, rounds: int = 4, name: str | None = None) -> Tensor:
    """Like `tf.random.experimental.index_shuffle`, with seeds of three integers and a choice of the cipher's rounds."""
    return raw.RandomIndexShuffle(index, seed, max_index, rounds=rounds, name=name)


def index_shuffle(index: Any, seed: Any, max_index: Any) -> Tensor:
    """Where an index goes in a permutation of [0, max_index], which is never built. Each may be one of a batch."""
    seed = convert_to_tensor(seed)
    third = raw.ZerosLike(seed[..., :1]) + _THIRD_SEED
    return random_index_shuffle(index, raw.ConcatV2([third, seed], -1), max_index)
