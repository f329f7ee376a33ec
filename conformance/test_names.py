"""Each name that a namespace lists is one of TensorFlow's."""

import operator

import tensorflow

from scripts.write_coverage import public_modules

OUR_OWN = {
    "tf.compat.v1.IndexedSlicesValue",
    "tf.compat.v1.debugging.verify_tensor_all_finite",
    "tf.experimental.register_graph_pass",
    "tf.experimental.register_numpy_op",
    "tf.experimental.register_op",
    "tf.experimental.rewrite_graph",
    "tf.experimental.unregister_graph_pass",
    "tf.install",
    "tf.profiler.experimental.kernel_times",
}


def exists(path):
    try:
        operator.attrgetter(path.removeprefix("tf."))(tensorflow)
    except AttributeError:
        return False
    return True


def current(path):
    """`tf.compat.v1` has all the current names too."""
    return path.replace(".compat.v1.spectral", ".signal").replace(".compat.v1", "").replace(".compat.v2", "")


def test_listed_names_exist_in_tensorflow():
    names = {f"{path}.{name}" for path, members in public_modules() for name in members}
    unknown = {name for name in names if not exists(name) and not exists(current(name))}
    assert set(map(current, unknown)) == set(map(current, OUR_OWN))
