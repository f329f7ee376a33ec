"""SavedModels exported by Keras on real TensorFlow, each with two inputs and TensorFlow's logits for them.

`python -m benchmarks.exports` makes those that are missing. Only `export` needs TensorFlow: `recorded` and `check`
need NumPy alone.
"""

from pathlib import Path

import numpy as np

from benchmarks import answers

MODELS = Path(__file__).resolve().parent.parent / "build" / "models"
RECORD = "recorded.npz"


def export(name, root=MODELS):
    """The folder of the SavedModel `name`, which is made if it is missing."""
    folder = Path(root, name)
    if (folder / RECORD).exists():
        return folder

    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    model, inputs = BUILDERS[name](keras, rng)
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
    """Two inputs, each a batch of one, and TensorFlow's logits for each."""
    with np.load(Path(folder, RECORD)) as record:
        return record["inputs"], record["logits"]


def check(folder, outputs):
    """Whether `outputs`, one for each recorded input, match their own logits and not the other input's."""
    _, logits = recorded(folder)
    return answers.all_agree(outputs, logits) and not any(map(answers.agree, outputs, logits[::-1]))


def _images(rng, count):
    """Noise over coloured blocks. Noise alone would look alike in every image once pooled."""
    blocks = rng.uniform(-0.5, 0.5, (count, 7, 7, 3)).repeat(32, axis=1).repeat(32, axis=2)
    return (blocks + rng.uniform(-0.5, 0.5, blocks.shape)).astype(np.float32)


def _application(keras, rng, architecture):
    model = architecture(
        weights=None, classifier_activation=None, input_tensor=keras.Input((224, 224, 3), name="inputs")
    )
    # With their initial statistics the batch norms let the signal die away. At momentum 0, one batch sets them.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model([_images(rng, 16)], training=True)
    return model, _images(rng, 2)[:, None]


def _encoder(keras, rng, depth=4, width=256, heads=4, hidden=1024, tokens=128, classes=10):
    layers = keras.layers
    x = inputs = keras.Input((tokens, width), name="inputs")
    for _ in range(depth):
        h = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(heads, width // heads)(h, h)
        h = layers.LayerNormalization()(x)
        x = x + layers.Dense(width)(layers.Dense(hidden, activation="gelu")(h))
    logits = layers.Dense(classes)(layers.GlobalAveragePooling1D()(x))
    return keras.Model(inputs, logits), rng.standard_normal((2, 1, tokens, width), np.float32)


def _gru(keras, rng, depth=2, features=64, width=128, steps=100, classes=10):
    x = inputs = keras.Input((steps, features), name="inputs")
    for layer in range(depth):
        x = keras.layers.GRU(width, return_sequences=layer < depth - 1)(x)
    logits = keras.layers.Dense(classes)(x)
    return keras.Model(inputs, logits), rng.standard_normal((2, 1, steps, features), np.float32)


BUILDERS = {
    "mobilenet_v2": lambda keras, rng: _application(keras, rng, keras.applications.MobileNetV2),
    "resnet50": lambda keras, rng: _application(keras, rng, keras.applications.ResNet50),
    "encoder": _encoder,
    "gru": _gru,
}

if __name__ == "__main__":
    for model_name in BUILDERS:
        print(export(model_name))
