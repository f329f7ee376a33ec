import pickle

import pytest

from thalweg._engine.base import errors

CODED = errors._CodedError.__subclasses__()


def test_each_failure_code_has_one_class():
    assert sorted(cls(None, None, "").error_code for cls in CODED) == list(range(1, 17))


def test_str_follows_the_message():
    error = errors.NotFoundError("node", "op", "gone")
    error.message += " for good"
    assert (str(error), error.node_def, error.op) == ("gone for good", "node", "op")


@pytest.mark.parametrize("error", [errors.OpError(None, None, "m", 7), errors.DataLossError("n", None, "m", {"a": 1})])
def test_pickling_keeps_everything(error):
    error.add_note("while testing")
    copy = pickle.loads(pickle.dumps(error))
    assert type(copy) is type(error)
    assert vars(copy) == vars(error)
