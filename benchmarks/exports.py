"""SavedModels exported by Keras on real TensorFlow, each with two inputs and TensorFlow's logits for them.

`python -m benchmarks.exports` makes those that are missing. Only `build` and `export` need TensorFlow: `recorded`
and `check` need NumPy alone.
"""

from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks import answers, models
from benchmarks.untuned import inference as untuned

MODELS = Path(__file__).resolve().parent.parent / "build" / "models"
RECORD = "recorded.npz"
BUILDERS = {
    "mobilenet_v2": partial(models.application, architecture="MobileNetV2"),
    "resnet50": partial(models.application, architecture="ResNet50"),
    "encoder": models.encoder,
    "gru": models.gru,
}


@cache
def build(name):
    """The Keras model `name` and two inputs for it, which are the same in every process."""
    import keras

    keras.utils.set_random_seed(0)
    return (BUILDERS | untuned.BUILDERS)[name](keras, np.random.default_rng(0))


def export(name, root=MODELS):
    """The folder of the SavedModel `name`, which is made if it is missing."""
    folder = Path(root, name)
    if (folder / RECORD).exists():
        return folder

    import tensorflow as tf

    model, inputs = build(name)
    model.export(str(folder), verbose=False)
    serve = load(tf, folder)
    logits = np.stack([serve(x) for x in inputs])
    if answers.agree(*logits):
        raise ValueError(f"{name} gives the same answer for both inputs, so checking it would prove nothing")
    # Written last, as the mark of a finished export.
    np.savez(folder / RECORD, inputs=inputs, logits=logits)
    return folder


def load(tf, folder, jit_compile=None):
    """The SavedModel's default signature as a function from one array to another, run by the module `tf`."""
    model = tf.saved_model.load(str(folder))

    def serve(x):
        return model.signatures["serving_default"](inputs=x)["output_0"]

    call = tf.function(serve, jit_compile=True) if jit_compile else serve
    return lambda x: call(tf.constant(x)).numpy()


def recorded(folder):
    """Two inputs, each a batch, and TensorFlow's logits for each."""
    with np.load(Path(folder, RECORD)) as record:
        return record["inputs"], record["logits"]


def check(folder, outputs):
    """Whether `outputs`, one for each recorded input, match their own logits and not the other input's."""
    _, logits = recorded(folder)
    return answers.all_agree(outputs, logits) and not any(map(answers.agree, outputs, logits[::-1]))


if __name__ == "__main__":
    for model_name in BUILDERS:
        print(export(model_name))
