"""`s3://` against a MinIO server on loopback. `make test-s3` installs one, and names it in the variable MINIO."""

import contextlib
import os
import secrets
import socket
import subprocess
import time
import urllib.request

import numpy as np
import pytest
import s3fs

import thalweg
from tests.io.storage import *  # noqa: F403
from thalweg._engine.formats import files

# The server stops when this process's pipe closes, which it does even on kill -9.
SERVE = 'trap "" INT TERM HUP; "$@" </dev/null & read -r _; kill -9 $!; wait'


def bound_socket():
    (unused := socket.socket()).bind(("127.0.0.1", 0))
    return unused, f"127.0.0.1:{unused.getsockname()[1]}"


@contextlib.contextmanager
def minio(folder, user, password):
    placeholder, address = bound_socket()
    placeholder.close()
    environment = {"HOME": str(folder), "MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password}
    environment |= dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
    command = ["/bin/sh", "-c", SERVE, "sh", os.environ["MINIO"], "server", "--quiet", "--address", address, "data"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=folder, env=environment):
        deadline = time.monotonic() + 60
        while not is_ready(address):
            assert time.monotonic() < deadline, "MinIO didn't start"
            time.sleep(0.1)
        yield address


def is_ready(address):
    try:
        with urllib.request.urlopen(f"http://{address}/minio/health/cluster", timeout=5):
            return True
    except OSError:
        return False


@pytest.fixture(scope="session", autouse=True)
def server(tmp_path_factory):
    """Starts the server, and leaves in the environment no other endpoint, key or proxy."""
    user, password = secrets.token_hex(8), secrets.token_hex(16)
    dead_end, nowhere = bound_socket()
    with dead_end, pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith(("AWS_", "S3_", "FSSPEC_")) or name.upper().endswith("_PROXY"):
                patch.delenv(name)
        with minio(tmp_path_factory.mktemp("minio"), user, password) as address:
            for name, value in {
                "S3_ENDPOINT": address,
                "S3_USE_HTTPS": "0",
                "AWS_ENDPOINT_URL": f"http://{nowhere}",  # S3_ENDPOINT must win, and if it doesn't, AWS isn't called
                "AWS_ACCESS_KEY_ID": user,
                "AWS_SECRET_ACCESS_KEY": password,
                "AWS_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_CONFIG_FILE": os.devnull,
                "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            }.items():
                patch.setenv(name, value)
            (client := s3fs.S3FileSystem(endpoint_url=f"http://{address}", use_listings_cache=False)).mkdir("bucket")
            yield client


@pytest.fixture
def tf():
    return thalweg


@pytest.fixture
def root():
    files.make_directories(path := f"s3://bucket/{secrets.token_hex(4)}")
    return path


@pytest.fixture
def reconnecting(monkeypatch):
    """Lets a test change variables, which a client reads only once."""
    s3fs.S3FileSystem.clear_instance_cache()
    yield monkeypatch
    s3fs.S3FileSystem.clear_instance_cache()


def test_the_standard_variable_names_an_endpoint_too(root, reconnecting):
    reconnecting.setenv("AWS_ENDPOINT_URL", f"http://{os.environ['S3_ENDPOINT']}")
    reconnecting.delenv("S3_ENDPOINT")
    assert files.is_directory(root)


def test_a_wrong_key_is_not_taken_for_a_missing_file(tf, root, reconnecting):
    reconnecting.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(tf.errors.PermissionDeniedError):
        tf.io.gfile.exists(f"{root}/f")


def test_a_missing_bucket_is_not_made(tf):
    for make in (tf.io.gfile.makedirs, lambda path: tf.io.write_file(path, "x")):
        with pytest.raises(tf.errors.NotFoundError):
            make("s3://mistyped/f")
    assert not tf.io.gfile.exists("s3://mistyped") and tf.io.gfile.isdir("s3://bucket")


def test_changes_by_others_are_seen(tf, root, server):
    assert tf.io.gfile.listdir(root) == []
    server.pipe_file(f"{root}/d/f", b"x")
    assert tf.io.gfile.glob(f"{root}/*/*") == [f"{root}/d/f"]


def test_a_replacement_is_one_upload(root):
    files.write(path := f"{root}/f", b"old")
    with pytest.raises(KeyError), files.replacing(path) as file:
        file.write(bytes(20 << 20))
        file.flush()
        raise KeyError
    assert files.read(path) == b"old" and list(files.list_directory(root)) == ["f"]


def test_a_file_of_several_parts(tf, root):
    data = np.random.default_rng(0).bytes(20 << 20)
    with tf.io.gfile.GFile(path := f"{root}/f", "wb") as file:
        for start in range(0, len(data), 3 << 20):
            file.write(data[start : start + (3 << 20)])
    assert files.read(path) == data
    with files.open_file(path) as file:
        assert file.read_range(7 << 20, 10 << 20).tobytes() == data[7 << 20 : 17 << 20]


def test_a_dataset_of_records(tf, root):
    for shard in "ab":
        with tf.io.TFRecordWriter(f"{root}/{shard}.gz", "GZIP") as writer:
            writer.write(shard)
    dataset = tf.data.TFRecordDataset(tf.data.Dataset.list_files(f"{root}/*.gz", shuffle=False), "GZIP")
    assert list(dataset.as_numpy_iterator()) == [b"a", b"b"]


def test_checkpoints(tf, root):
    weights = tf.Variable([0.0, 0.0])
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(weights=weights), root, max_to_keep=2)
    for _ in range(3):
        weights.assign_add([1.0, 2.0])
        manager.save()
    assert tf.io.gfile.glob(f"{root}/*.index") == [f"{root}/ckpt-2.index", f"{root}/ckpt-3.index"]
    restored = tf.Variable([0.0, 0.0])
    tf.train.Checkpoint(weights=restored).restore(tf.train.latest_checkpoint(root)).assert_consumed()
    assert restored.numpy().tolist() == [3, 6]


def test_saved_models(tf, root):
    tf.io.write_file(words := f"{root}/words.txt", "a\nb\n")
    model = tf.Module()
    model.scale = tf.Variable(0, dtype=tf.int64)
    model.table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(words, tf.string, -2, tf.int64, -1), -1)
    model.f = tf.function(lambda x: model.table.lookup(x) * model.scale, [tf.TensorSpec([], tf.string)])
    for scale in (2, 3):  # the second replaces the first
        model.scale.assign(scale)
        tf.saved_model.save(model, f"{root}/model")
    tf.io.gfile.remove(words)
    assert tf.saved_model.load(f"{root}/model").f(tf.constant("b")) == 3
    assert tf.io.gfile.listdir(root) == ["model"]
