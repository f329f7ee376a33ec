"""Other people's libraries, unmodified, on Thalweg. `make test-libraries` installs them."""

import operator
import socket
import wave

import numpy as np
import pytest

import thalweg

thalweg.install()

import tensorflow as tf  # noqa: E402

# The libraries have many deprecation warnings of their own, so they are imported inside the tests.
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module", autouse=True)
def offline(tmp_path_factory):
    """Refuses every connection and name look-up, and fails even if a library swallows the refusal."""
    attempts = []

    def refuse(*args, **kwargs):
        attempts.append(args)
        raise OSError("These tests must not use the network.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERAS_HOME", str(tmp_path_factory.mktemp("keras")))
        for owner, name in (socket.socket, "connect"), (socket.socket, "connect_ex"), (socket, "getaddrinfo"):
            patch.setattr(owner, name, refuse)
        yield
    assert not attempts


def write_melody(path, pitches, seconds, rest, rate=22050):
    """A WAV file of plucked notes, each followed by a rest."""
    time = np.arange(int(seconds * rate)) / rate
    envelope = np.minimum(time / 0.01, 1) * np.exp(-2 * time) * np.minimum((seconds - time) / 0.02, 1)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        for pitch in pitches:
            phase = 2 * np.pi * 440 * 2 ** ((pitch - 69) / 12) * time
            tone = envelope * sum(np.sin(k * phase) / k**2 for k in range(1, 5))
            file.writeframes(np.pad(tone * 16000, (0, int(rest * rate))).astype("<i2").tobytes())


def test_basic_pitch_transcribes_a_melody(tmp_path):
    import basic_pitch
    import pretty_midi
    from basic_pitch import inference

    pitches = [60, 64, 67, 72, 55, 62, 69, 48]
    write_melody(tmp_path / "melody.wav", pitches, seconds=0.5, rest=0.25)
    model = inference.Model(basic_pitch.ICASSP_2022_MODEL_PATH)
    assert model.model_type is model.MODEL_TYPES.TENSORFLOW
    inference.predict_and_save([tmp_path / "melody.wav"], tmp_path, True, False, False, False, model)

    (instrument,) = pretty_midi.PrettyMIDI(str(tmp_path / "melody_basic_pitch.mid")).instruments
    notes = sorted(instrument.notes, key=lambda note: note.start)
    assert [note.pitch for note in notes] == pitches
    np.testing.assert_allclose([note.start for note in notes], 0.75 * np.arange(8), atol=0.04)
    np.testing.assert_allclose([note.end - note.start for note in notes], 0.5, atol=0.08)


def swatch(number):
    image = np.random.default_rng(number).integers(0, 256, (6, 5, 3), np.uint8)
    return {
        "number": number,
        "image": image,
        "label": number % 2,
        "text": f"swatch № {number}",
        "tags": [number] * (number % 3),
    }


@pytest.fixture(scope="module")
def tfds():
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True  # its only switch for look-ups in cloud storage
    return tfds


@pytest.fixture(scope="module")
def swatches(tfds, tmp_path_factory):
    """The builder of a set that has been written."""

    class Swatches(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {
                "number": np.int64,
                "image": tfds.features.Image(shape=(6, 5, 3)),
                "label": tfds.features.ClassLabel(names=["even", "odd"]),
                "text": tfds.features.Text(),
                "tags": tfds.features.Sequence(np.int32),
            }
            features = tfds.features.FeaturesDict(features)
            return tfds.core.DatasetInfo(builder=self, features=features, supervised_keys=("image", "label"))

        def _split_generators(self, dl_manager):
            return {"train": self._generate_examples(range(20)), "test": self._generate_examples(range(20, 26))}

        def _generate_examples(self, numbers):
            return ((number, swatch(number)) for number in numbers)

    builder = Swatches(data_dir=tmp_path_factory.mktemp("tfds"))
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False, num_shards=2))
    return builder


def numbers(dataset):
    return [int(example["number"]) for example in dataset]


def test_datasets_reads_back_every_feature(tfds, swatches):
    splits = tfds.builder_from_directory(swatches.data_dir).as_dataset()
    assert {name: sorted(numbers(split)) for name, split in splits.items()} == {
        "train": [*range(20)],
        "test": [*range(20, 26)],
    }
    assert len(splits["train"]) == 20
    assert splits["train"].element_spec["image"] == tf.TensorSpec((6, 5, 3), tf.uint8)
    for example in tfds.as_numpy(splits["train"]):
        np.testing.assert_equal(example | {"text": example["text"].decode()}, swatch(int(example["number"])))


def test_datasets_slices_and_shuffles_splits(tfds, swatches):
    head, tail, joined = map(numbers, swatches.as_dataset(split=["train[:25%]", "train[25%:]", "train[:2]+test"]))
    assert (len(head), len(joined)) == (5, 8)
    assert sorted(head + tail) == [*range(20)]
    config = tfds.ReadConfig(shuffle_seed=1, add_tfds_id=True)
    shuffled = swatches.as_dataset(split="train", shuffle_files=True, read_config=config)
    assert len({example["tfds_id"].numpy() for example in shuffled}) == 20


def test_datasets_loads_batches_by_name(tfds, swatches):
    options = {"data_dir": swatches.data_dir_root, "download": False, "try_gcs": False, "split": "test"}
    batches = tfds.load("swatches", as_supervised=True, batch_size=4, **options)
    assert [(images.shape, labels.shape) for images, labels in batches] == [((4, 6, 5, 3), (4,)), ((2, 6, 5, 3), (2,))]
    assert tfds.load("swatches", batch_size=-1, **options)["tags"].shape == (6, 2)
    encoded = tfds.load("swatches", decoders={"image": tfds.decode.SkipDecoding()}, **options)
    assert next(iter(encoded))["image"].numpy().startswith(b"\x89PNG")


def test_datasets_reads_a_folder_of_images(tfds, tmp_path):
    for number, label in enumerate(["even", "odd"]):
        png = tf.io.encode_png(swatch(number)["image"])
        tf.io.write_file(str(tmp_path / "train" / label / "swatch.png"), png)
    pairs = list(tfds.ImageFolder(str(tmp_path)).as_dataset(split="train", as_supervised=True))
    assert len(pairs) == 2
    for image, label in pairs:
        np.testing.assert_array_equal(image, swatch(int(label))["image"])


RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(32, 4)).astype(np.float32)
IMAGES = RANDOM.normal(size=(32, 8, 8, 1)).astype(np.float32)
TOKENS = RANDOM.integers(0, 10, (32, 5))
WORDS = tf.constant([["a b"], ["b c d"], ["d"], ["z a"]] * 8)
LABELS = (ROWS.sum(1) > 0).astype(np.int32)


@pytest.fixture
def keras():
    """Keras 2, with its names and seeds reset."""
    import tf_keras

    tf_keras.backend.clear_session()
    tf_keras.utils.set_random_seed(1)
    yield tf_keras
    tf_keras.mixed_precision.set_global_policy("float32")


def dense(keras):
    hidden = keras.layers.Dense(8, "relu", input_shape=(4,), kernel_regularizer="l2")
    return keras.Sequential([hidden, keras.layers.Dropout(0.25), keras.layers.Dense(2, "softmax")]), ROWS


def convolutional(keras):
    layers, images = keras.layers, keras.Input((8, 8, 1))
    x = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(4, 3, padding="same")(images)))
    x = layers.MaxPool2D()(layers.Add()([x, layers.DepthwiseConv2D(3, padding="same")(x)]))
    return keras.Model(images, layers.Dense(2, "softmax")(layers.Flatten()(x))), IMAGES


def recurrent(keras):
    layers = keras.layers
    stack = [layers.Embedding(10, 4, mask_zero=True), layers.LSTM(3, return_sequences=True), layers.GRU(3)]
    return keras.Sequential([*stack, layers.Dense(2, "softmax")]), TOKENS


def with_ops(keras):
    """Plain ops and operators on symbolic inputs become layers."""
    rows = keras.Input((4,))
    x = tf.nn.relu(keras.layers.Dense(4)(rows)) * 2 + 1 - rows / 3
    parts = [-x[:, :2], tf.reduce_sum(1 - x, axis=1, keepdims=True), tf.reshape(x[:, :, None], [tf.shape(x)[0], 4])]
    return keras.Model(rows, keras.layers.Dense(2, "softmax")(tf.concat(parts, -1))), ROWS


def with_text(keras):
    (words := keras.layers.TextVectorization(output_sequence_length=3)).adapt(WORDS)
    stack = [words, keras.layers.Embedding(9, 2), keras.layers.Flatten(), keras.layers.Dense(2, "softmax")]
    return keras.Sequential([keras.Input((1,), dtype="string"), *stack]), WORDS


def subclassed(keras):
    """Its layers reach their containers after those became attributes."""

    class Stack(keras.Model):
        def __init__(self):
            super().__init__()
            self.blocks, self.heads = [], {}
            self.blocks.extend(keras.layers.Dense(units) for units in (3, 4))
            self.heads["class"] = keras.layers.Dense(2, "softmax")

        def call(self, x, training=False):
            for block in self.blocks:
                x = block(x)
            return self.heads["class"](x)

    return Stack(), ROWS


def fit(model, x, optimizer="adam", **options):
    model.compile(optimizer, "sparse_categorical_crossentropy", ["accuracy"], **options)
    return model.fit(x, LABELS, batch_size=16, epochs=2, shuffle=False, verbose=0).history["loss"]


def assert_same_answers(model, other, x):
    np.testing.assert_allclose(other.predict(x, verbose=0), model.predict(x, verbose=0), atol=1e-5)


# The losses are those on TensorFlow 2.22.1. A name with no suffix is a SavedModel.
@pytest.mark.parametrize(
    ("build", "losses", "files"),
    [
        (dense, [0.96277, 0.95028], ["model.h5", "model.keras", "model"]),
        (convolutional, [0.89274, 0.86772], ["model.h5", "model"]),
        (recurrent, [0.69236, 0.69083], ["model.h5"]),
        (with_ops, [1.85165, 1.81743], ["model.h5", "model.keras", "model"]),
        (with_text, [0.69728, 0.69627], ["model.keras", "model"]),
        (subclassed, [0.84487, 0.83619], ["model"]),
    ],
)
def test_keras_2_trains_and_saves(keras, tmp_path, build, losses, files):
    model, x = build(keras)
    np.testing.assert_allclose(fit(model, x), losses, rtol=1e-3)
    for name in files:
        model.save(path := str(tmp_path / name))
        assert_same_answers(model, keras.models.load_model(path), x)


def test_keras_2_loads_into_the_users_class(keras, tmp_path):
    model, x = subclassed(keras)
    fit(model, x)
    model.save(tmp_path / "model")
    loaded = keras.models.load_model(tmp_path / "model", {"Stack": type(model)})
    assert type(loaded) is type(model)
    assert_same_answers(model, loaded, x)


@pytest.mark.parametrize("optimizer", ["Adam", "legacy.Adam", "legacy.RMSprop"])
def test_keras_2_resumes_from_a_checkpoint(keras, tmp_path, optimizer):
    (model, x), (resumed, _) = subclassed(keras), subclassed(keras)
    make = operator.attrgetter(optimizer)(keras.optimizers)
    fit(model, x, make(0.05))
    model.save_weights(tmp_path / "weights")
    resumed.compile(make(0.05), model.loss)
    resumed.load_weights(tf.train.latest_checkpoint(tmp_path))
    for each in model, resumed:
        each.train_on_batch(x, LABELS)
    assert_same_answers(model, resumed, x)


@pytest.mark.parametrize(
    ("policy", "options"),
    [("mixed_float16", {}), ("float32", {"steps_per_execution": 2}), ("float32", {"run_eagerly": True})],
)
def test_keras_2_options_keep_the_losses(keras, policy, options):
    keras.mixed_precision.set_global_policy(policy)
    np.testing.assert_allclose(fit(*convolutional(keras), **options), [0.89274, 0.86772], rtol=2e-2)


def test_keras_2_takes_generators_and_ragged_tensors(keras):
    model, x = dense(keras)
    np.testing.assert_allclose(model.predict((x[i : i + 8] for i in (0, 8)), verbose=0), model(x[:16]), atol=1e-6)
    labels = tf.ragged.constant([[1, 0], [1]])
    logits = tf.ragged.constant([[[1.0, 2.0], [3.0, 1.0]], [[0.0, 1.0]]], ragged_rank=1)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)(labels, logits)
    np.testing.assert_allclose(loss, np.log1p(np.exp([-1, -2, -1])).mean(), rtol=1e-5)


@pytest.fixture
def hub_module(keras, tmp_path):
    """A model, and the folder that it is saved in."""
    model = keras.Sequential([keras.layers.Dense(3, input_shape=(4,)), keras.layers.BatchNormalization(name="out")])
    model.save(folder := str(tmp_path / "module"))
    return model, folder


def test_hub_loads_a_local_model(hub_module):
    import tensorflow_hub as hub

    model, folder = hub_module
    np.testing.assert_allclose(hub.load(folder)(ROWS), model(ROWS), atol=1e-6)
    layer = hub.KerasLayer(folder, signature="serving_default", output_key="out")
    np.testing.assert_allclose(layer(ROWS), model(ROWS), atol=1e-6)


@pytest.mark.parametrize("trainable", [False, True])
def test_hub_layer_is_fine_tuned_only_if_asked(keras, hub_module, tmp_path, trainable):
    import tensorflow_hub as hub

    layer = hub.KerasLayer(hub_module[1], trainable=trainable)
    model, before = keras.Sequential([layer, keras.layers.Dense(2, "softmax")]), layer.get_weights()
    fit(model, ROWS)
    changed = [not np.array_equal(old, new) for old, new in zip(before, layer.get_weights())]
    assert (changed[0], changed[-1]) == (trainable, trainable)  # the kernel, and the moving variance
    model.save(tmp_path / "tuned.h5")
    assert_same_answers(model, keras.models.load_model(tmp_path / "tuned.h5", {"KerasLayer": hub.KerasLayer}), ROWS)
