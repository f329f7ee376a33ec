import pytest

from tests.autograph import random_programs


@pytest.mark.parametrize("seed", range(40))
def test_python_values_keep_pythons_meaning(seed):
    random_programs.check_on_python_values(seed)


@pytest.mark.parametrize("seed", range(50))
def test_tensors_give_pythons_results(seed):
    random_programs.check_on_tensors(seed)
