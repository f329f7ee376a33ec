"""Random chains of stages. Blocks, threads and checkpoints must change neither the elements nor where errors come."""

import random

import pytest

import thalweg as tf
from tests.data.pipelines import build

# Each takes and gives int64 scalars. `a` and `b` are small positive numbers.
STEPS = """
{d}.map(lambda x: x * 3 + 1)
{d}.map(lambda x: x * 3 + 1, {a})
{d}.map(lambda x: x + 0 // (x % 11))
{d}.map(lambda x: x + tf.random.uniform([], 0, 9, tf.int64, seed=1), 2)
{d}.filter(lambda x: tf.not_equal(x % 3, 1))
{d}.filter(lambda x: 20 // (x % 13) < 9)
{d}.take_while(lambda x: x % 97 < 95)
{d}.ignore_errors()
{d}.shuffle({a} * {b}, seed={b})
{d}.batch({a}).unbatch()
{d}.batch({a}, True).rebatch({b}).map(tf.reduce_sum)
{d}.map(lambda x: tf.range(x % 3) + x).padded_batch({a}).map(tf.reduce_sum)
{d}.window({a}, {b}).flat_map(lambda w: w.take(2))
{d}.interleave(lambda x: R(x, x + x % 3), {a}, {b})
{d}.interleave(lambda x: R(x, x + x % 3), {a}, {b}, {a})
{d}.group_by_window(lambda x: x % 3, lambda key, w: w, {a})
{d}.take({a} * 9)
{d}.skip({a})
{d}.shard(2, {a} % 2)
{d}.repeat(2)
{d}.cache()
{d}.unique()
{d}.prefetch({a})
{d}.concatenate(R({a}))
R({a}).concatenate({d})
D.zip({d}, R(999).batch({a})).map(lambda x, y: x + y[0])
D.choose_from_datasets([{d}, R({a})], R(2).repeat(30), False)
""".strip().splitlines()


def outcomes(iterator, count):
    found = []
    for _ in range(count):
        try:
            found.append(int(next(iterator)))
        except StopIteration:
            found.append(None)
        except tf.errors.InvalidArgumentError:
            found.append("error")
    return found


@pytest.mark.parametrize("seed", range(40))
def test_every_way_of_running_agrees(seed):
    generator = random.Random(seed)
    text = generator.choice(["R({})", "D.from_tensor_slices(tf.range({}, dtype=tf.int64))"]).format(seed % 40 + 9)
    for step in generator.choices(STEPS, k=5):
        text = step.format(d=text, a=generator.randint(1, 5), b=generator.randint(1, 5))
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = options.autotune.enabled = False
    want = outcomes(iter(build(tf, text).with_options(options)), 100)

    original, resumed = iter(build(tf, text)), iter(build(tf, text))
    position = generator.randrange(101 - want.count(None))
    assert outcomes(original, position) == want[:position], text
    resumed._restore_from_tensors(original._serialize_to_tensors())
    assert outcomes(original, 100 - position) == outcomes(resumed, 100 - position) == want[position:], text
