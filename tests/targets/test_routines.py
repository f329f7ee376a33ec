import numpy as np
import pytest

from thalweg._engine.base.errors import BadOperand
from thalweg._engine.routines.routine import Read, routine, threads
from thalweg._engine.targets.language import Type


@routine
def scaled_running_sums(f, x, sums, factor, *, backwards):
    with f.items() as row:
        total = f.variable(0, x.type)
        with f.range(x.shape[1] - 1, -1, -1) if backwards else f.range(0, x.shape[1]) as i:
            total.set(total.get() + x[row, i])
            sums[row, i] = total.get() * factor.to(x.type)


@routine
def copy_from(f, x, result, start):
    def move(i, lanes):
        result[i] = x.vector(start + i, lanes)

    f.sweep(result.shape[0], f.machine.lanes(x.type), move)


@routine
def sum_along(f, x, result, row, down, count):
    with f.walk(0, count, lambda i: [Read(x, (row + i * down, i), 2)]) as (pair,):
        result[0] = result.vector(0, 2) + pair


@routine
def first_words(f, strings, words):
    with f.items() as i:
        text = strings.string(i)
        f.fail_if(text.shape[0].equals(0), "string {} is empty", i)
        words[i] = text.word(0, Type("u", 32))


@routine
def note_threads(f, seen):
    with f.items() as i:
        seen[i] = f.thread


@pytest.mark.parametrize("shape", [(3, 5), (0, 4), (4, 0), (700, 900)])
def test_rows_in_either_direction(shape):
    x = np.random.default_rng(0).integers(-9, 9, shape[::-1]).astype(np.float32).T
    sums = np.empty(shape, np.float32)
    scaled_running_sums(x, sums, 0.5, backwards=False, items=len(x), cycles=4 * shape[1])
    np.testing.assert_array_equal(sums, x.cumsum(1) / 2)
    scaled_running_sums(x, sums, 2, backwards=True, items=len(x), cycles=4 * shape[1])
    np.testing.assert_array_equal(sums, x[:, ::-1].cumsum(1)[:, ::-1] * 2)


def test_no_access_leaves_its_array(vector_bits):
    x, result = np.arange(40, dtype=np.int32), np.empty(35, np.int32)
    copy_from(x, result, 5)
    np.testing.assert_array_equal(result, x[5:])
    for start in (6, 30, -1, 2**63 - 1, -(2**63)):
        with pytest.raises(BadOperand, match="out of range"):
            copy_from(x, result, start)


def test_no_walk_leaves_its_array():
    x, result = np.arange(20.0).reshape(4, 5), np.zeros(2)
    sum_along(x, result, 99, 1, 0)
    sum_along(x, result, 3, -1, 4)
    np.testing.assert_array_equal(result, [x[::-1].trace(), x[::-1].trace(1)])
    for row, down, count in [(4, -1, 2), (2, -1, 4), (0, 0, 5), (0, 2, 3)]:
        with pytest.raises(BadOperand, match="out of range"):
            sum_along(x, result, row, down, count)


def test_strings_are_read_in_place():
    words = np.empty(2, np.uint32)
    first_words(np.array([b"\1\0\0\0", b"\0\1\0\0 and more"], object), words, items=2)
    assert words.tolist() == [1, 256]
    for second, cause in ((b"abc", "out of range"), (b"", "string 1 is empty"), ("text", "not a string")):
        with pytest.raises(BadOperand, match=cause):
            first_words(np.array([b"abcd", second], object), words, items=2)


def test_each_item_runs_on_a_numbered_thread():
    seen = np.full(1000, -1)
    note_threads(seen, items=1000, cycles=10**6)
    assert 0 <= seen.min() <= seen.max() < threads()
