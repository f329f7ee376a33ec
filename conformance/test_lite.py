"""`tf.lite.Interpreter` against LiteRT."""

import pytest
from ai_edge_litert import interpreter as litert

import thalweg as tf
from tests.lite.cases import CASES
from tests.lite.models import assert_same, run

_ONLY_IN_XNNPACK = ("Convolution2DTransposeBias", "MaxUnpooling2D")


def _reference(content, delegated=False):
    kernels = litert.OpResolverType["AUTO" if delegated else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"]
    return litert.Interpreter(model_content=content, experimental_op_resolver_type=kernels)


@pytest.mark.parametrize("name", CASES)
def test_op(name):
    content, feeds = CASES[name]
    expected = run(_reference(content, name.startswith(_ONLY_IN_XNNPACK)), feeds, times=2)
    assert_same(run(tf.lite.Interpreter(model_content=content), feeds, times=2), expected)
