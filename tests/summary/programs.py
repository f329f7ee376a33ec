"""Programs that write summaries to a folder, on Thalweg or TensorFlow."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

NOISE = np.random.default_rng(0).normal(size=(4, 6, 5, 3)).astype(np.float32)


def events_in(tf, folder):
    paths = sorted(Path(folder).glob("events.out.tfevents.*"))
    return [event for path in paths for event in tf.compat.v1.train.summary_iterator(str(path))]


def unpacked(data):
    """A PNG file's pixels, since equal ones may be compressed differently. Other bytes stay as they are."""
    return Image.open(io.BytesIO(data)).tobytes() if data.startswith(b"\x89PNG") else data


def unpack_images(summary):
    for value in summary.value:
        if value.HasField("image"):
            value.image.encoded_image_string = unpacked(value.image.encoded_image_string)
    return summary


def every_kind(tf, x, step):
    tf.summary.scalar("loss", tf.reduce_max(x), step, description="*Lower* is better")
    tf.summary.histogram("weights", x, step)
    tf.summary.image("pictures", x, step, max_outputs=2)
    tf.summary.audio("sounds", x[:, 0], 8000, step)
    tf.summary.text("table", tf.as_string(tf.shape(x)), step)
    with tf.name_scope("layer"):
        tf.summary.scalar("odd name: é", 3, step)
        tf.summary.scalar("odd name: é", True, step + 10)
    return tf.summary.write("plain", x[:, 0, 0], step)


def eagerly(tf, folder):
    with tf.summary.create_file_writer(folder).as_default():
        for step in range(2):
            assert every_kind(tf, tf.constant(NOISE * (step + 1)), step)


def in_function(tf, folder):
    step, writer = tf.Variable(0, dtype=tf.int64), tf.summary.create_file_writer(folder)

    @tf.function(input_signature=[tf.TensorSpec([None, None, 5, 3])])
    def train(x):
        with writer.as_default(), tf.summary.record_if(lambda: step % 2 == 0):
            written = every_kind(tf, x, step)
        step.assign_add(1)
        return written

    assert [bool(train(NOISE[:size])) for size in (4, 3, 1, 2, 0)] == [True, False, True, False, True]


def awkward_data(tf, folder):
    samples = [[], [2.5] * 3, 7, [[1, 2], [2, 9]], [0, 1, np.inf], [1, np.nan, 2], [-np.inf, 0], [True, False]]
    with tf.summary.create_file_writer(folder).as_default(step=3):
        for index, data in enumerate(samples):
            for buckets in (4, 1, 0, -1, tf.constant(2)):
                tf.summary.histogram(f"{index}/{int(buckets)}", data, buckets=buckets)
        for channels in range(1, 5):
            tf.summary.image(f"{channels}", np.arange(6 * channels, dtype=np.uint8).reshape(1, 2, 3, channels))
        tf.summary.image("doubles", NOISE.astype(np.float64))
        tf.summary.image("none", NOISE, max_outputs=0)
        tf.summary.audio("silence", NOISE[0], 100, max_outputs=0)
        tf.summary.text("", "unnamed")
        tf.summary.scalar("variable", tf.Variable(2.0))


def defaults(tf, folder):
    assert not tf.summary.scalar("no writer", 1, 0) and not tf.summary.should_record_summaries()
    with tf.summary.create_file_writer(folder).as_default(step=5):
        tf.summary.scalar("x", 1)
        with tf.summary.record_if(False):
            assert not tf.summary.scalar("skipped", 1)
        with tf.summary.create_noop_writer().as_default():
            tf.summary.scalar("beside a noop writer", 1)
        tf.summary.experimental.set_step(6)
        summary = tf.compat.v1.Summary(value=[{"tag": "raw", "simple_value": 2}])
        tf.summary.experimental.write_raw_pb(summary.SerializeToString())
        with tf.name_scope("outer"):
            assert tf.compat.v1.summary.scalar("older", 4, family="family") == b""
    assert tf.summary.experimental.get_step() is None


def in_session(tf, folder):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32)
        for _ in range(2):
            v1.summary.scalar("a loss", tf.reduce_max(x))
        with tf.name_scope("layer"):
            v1.summary.histogram("weights", x, family="family")
        v1.summary.image("pictures", x, 2)
        v1.summary.audio("sounds", x[0], 8000)
        v1.summary.text("note", tf.constant("Hello"))
        v1.summary.tensor_summary("plain", x[0, 0], "About", display_name="Plain")
        v1.summary.scalar("apart", 1.0, collections=["others"])
        with v1.summary.FileWriter(folder) as writer:
            writer.add_session_log(v1.SessionLog(status=v1.SessionLog.START))
            for step in range(2):
                writer.add_summary(session.run(v1.summary.merge_all(), {x: NOISE + step}), step)


def newer_writer_in_session(tf, folder):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        step, writer = v1.placeholder(tf.int64, []), tf.summary.create_file_writer(folder)
        with writer.as_default():
            tf.summary.scalar("always", step, step)
            with tf.summary.record_if(step > 0):
                tf.summary.scalar("later", step, step)
            v1.summary.initialize()
        for value in range(2):
            session.run(v1.summary.all_v2_summary_ops(), {step: value})
        session.run(writer.close())


PROGRAMS = [eagerly, in_function, awkward_data, defaults, in_session, newer_writer_in_session]
