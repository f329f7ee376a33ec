import pytest

import thalweg
from tests.autodiff import programs


@pytest.mark.parametrize(("name", "mode", "calls"), programs.cases())
def test_program(name, mode, calls):
    programs.assert_close(programs.run(thalweg, name, mode, calls), programs.PROGRAMS[name][1])
