"""`thalweg.install()`, and the modules that it serves."""

from tests.alias.processes import run_code, write_files


def test_refuses_once_tensorflow_is_imported(tmp_path):
    write_files(tmp_path, {"tensorflow/__init__.py": ""})
    assert "already imported" in run_code(tmp_path, "import tensorflow, thalweg; thalweg.install()", status=1).stderr


def test_walking_the_names_neither_installs_it_nor_loads_keras(tmp_path):
    code = """
        import inspect, sys
        import thalweg
        from thalweg import *
        from thalweg.__internal__.tracking import Trackable

        for module in (thalweg, thalweg.compat.v1, thalweg.compat.v2):
            inspect.getmembers(module)
        assert thalweg.__internal__.tracking.Trackable is Trackable
        assert not hasattr(thalweg.compat.v1, "optimizers")
        assert not {"keras", "tensorflow"} & sys.modules.keys()
        assert thalweg.Tensor.__module__.startswith("thalweg._engine")
    """
    run_code(tmp_path, code)


def test_first_hour(tmp_path):
    code = """
        import importlib, importlib.util, logging, pickle, sys
        import thalweg

        thalweg.install()
        thalweg.install()
        import tensorflow as tf

        assert not {"numpy", "google.protobuf"} & sys.modules.keys()
        assert importlib.util.find_spec("tensorflow").name == "tensorflow" and importlib.reload(tf) is tf
        assert importlib.util.find_spec("tensorflow.contrib") is None and not hasattr(tf, "Session")

        import tensorflow.compat.v1 as v1
        from tensorflow.nn import relu

        assert relu is thalweg.nn.relu and tf.__internal__ is thalweg.__internal__ is v1.__internal__
        assert tf.__version__ == tf.version.VERSION == v1.__version__ != thalweg.__version__

        logging.getLogger("tensorflow").setLevel(logging.ERROR)
        assert tf.get_logger().getEffectiveLevel() == v1.logging.get_verbosity() == v1.logging.ERROR

        from tensorflow.core.example.example_pb2 import Example
        from tensorflow.core.framework import graph_pb2, summary_pb2, types_pb2
        from tensorflow.core.protobuf import config_pb2, saved_model_pb2

        assert (Example, graph_pb2.GraphDef) == (tf.train.Example, v1.GraphDef)
        assert (summary_pb2.HistogramProto, config_pb2.ConfigProto) == (v1.HistogramProto, v1.ConfigProto)
        assert types_pb2.DataType.Name(types_pb2.DT_HALF) == "DT_HALF" and saved_model_pb2.SavedModel.DESCRIPTOR

        from thalweg._alias.finder import PRIVATE

        for path in PRIVATE:
            module = importlib.import_module(f"tensorflow.{path}")
            for name in dir(module):
                getattr(module, name)
        assert "keras" not in sys.modules
        with open("tensor", "wb") as file:
            pickle.dump(tf.constant(7), file)
    """
    run_code(tmp_path, code)
    run_code(tmp_path, "import pickle; assert pickle.load(open('tensor', 'rb')) == 7")
