import pytest

from tests.compiler.random_programs import check


@pytest.mark.parametrize("seed", range(60))
def test_eager_interpreted_and_compiled_agree(seed, vector_bits_by_turns):
    check(seed)
