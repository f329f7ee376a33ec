"""Which package `tf.keras` is, and what is said when there is none."""

import pytest

from tests.alias.processes import run_code, write_files

LOAD = "import thalweg; thalweg.keras"


def test_every_spelling_gives_the_real_keras(tmp_path):
    code = """
        from thalweg.keras.layers import Dense
        import keras, thalweg
        import tensorflow as tf
        import tensorflow.compat.v1.keras.backend
        import tensorflow.compat.v2.keras.utils
        from tensorflow import keras as imported
        from tensorflow.keras.optimizers.schedules import CosineDecay
        from tensorflow.keras.preprocessing.text import Tokenizer

        assert imported is tf.keras is thalweg.keras is tf.compat.v1.keras is tf.compat.v2.keras
        assert Dense is keras.layers.Dense and CosineDecay is keras.optimizers.schedules.CosineDecay
        for name in ("initializers", "losses", "metrics", "optimizers"):
            assert getattr(tf, name) is getattr(tf.compat.v2, name) is getattr(tf.keras, name)
        assert tf.compat.v1.losses is not tf.losses
        assert not {"keras", "optimizers"} & {*dir(thalweg), *dir(tf.compat.v1), *dir(tf.compat.v2)}
        assert isinstance(Dense(1)(tf.ones((1, 2))), thalweg.Tensor)
    """
    run_code(tmp_path, code)


def test_legacy_keras_is_chosen_by_the_environment(tmp_path):
    write_files(tmp_path, {f"tf_keras/api/_{api}/keras/__init__.py": f"API = {api!r}" for api in ("v1", "v2")})
    code = "import thalweg as tf; print(tf.keras.API, tf.compat.v1.keras.API, tf.compat.v2.keras.API)"
    assert run_code(tmp_path, code, TF_USE_LEGACY_KERAS="1").stdout.split() == ["v2", "v1", "v2"]


@pytest.mark.parametrize(("package", "legacy"), [("keras", "0"), ("tf_keras", "True")])
def test_an_absent_package_is_named(tmp_path, package, legacy):
    code = f"import sys; sys.modules[{package!r}] = None; {LOAD}"
    assert f"needs the package {package}" in run_code(tmp_path, code, status=1, TF_USE_LEGACY_KERAS=legacy).stderr


def test_an_absent_backend_is_explained(tmp_path):
    code = f"import sys; sys.modules['jax'] = None; {LOAD}"
    assert "KERAS_BACKEND=tensorflow" in run_code(tmp_path, code, status=1, KERAS_BACKEND="jax").stderr


def test_another_backend_is_warned_of(tmp_path):
    files = {"__init__.py": "from . import _tf_keras, config", "config.py": "def backend(): return 'jax'"}
    write_files(tmp_path / "keras", files | {"_tf_keras.py": "import keras"})
    assert "tf.keras runs on jax" in run_code(tmp_path, LOAD).stderr


def test_an_old_keras_is_refused(tmp_path):
    write_files(tmp_path, {"keras/__init__.py": ""})
    assert "needs Keras 3" in run_code(tmp_path, LOAD, status=1).stderr
