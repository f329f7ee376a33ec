"""MultiWorkerMirroredStrategy. Slow jobs, and those that are killed, are in integration/test_mpi.py."""

import json

import pytest

import thalweg as tf
from tests.distribute.launching import check_program

CLUSTER = {"cluster": {"worker": ["localhost:1", "localhost:2"]}, "task": {"type": "worker", "index": 1}}


def test_two_workers(tmp_path):
    check_program(2, "basics", tmp_path)


def test_alone_it_is_one_replica():
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    with strategy.scope():
        weight = tf.Variable(2.0)
    assert strategy.num_replicas_in_sync == 1
    assert float(strategy.reduce("SUM", strategy.run(lambda: weight * 3), None)) == 6


def test_a_cluster_without_mpi_is_told_the_command(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", json.dumps(CLUSTER))
    with pytest.raises(RuntimeError, match="mpiexec -n 2 -hosts localhost,localhost python"):
        tf.distribute.MultiWorkerMirroredStrategy()


@pytest.mark.parametrize(
    ("name", "value"),
    [("TF_CONFIG", "[1"), ("TF_CONFIG", "[]"), ("THALWEG_WORKER_TIMEOUT", "soon"), ("THALWEG_WORKER_TIMEOUT", "-1")],
)
def test_bad_settings_are_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=name):
        tf.distribute.MultiWorkerMirroredStrategy()


def test_resolvers(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", json.dumps(CLUSTER))
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver(rpc_layer="grpc")
    assert (resolver.task_type, resolver.task_id, resolver.master()) == ("worker", 1, "grpc://localhost:2")
    simple = tf.distribute.cluster_resolver.SimpleClusterResolver(resolver.cluster_spec(), "main")
    assert (simple.master(), simple.master("worker", 0)) == ("main", "localhost:1")


def test_strict_placement():
    tf.config.set_soft_device_placement(False)
    try:
        with tf.device("/cpu:0"), pytest.raises(tf.errors.InvalidArgumentError, match="gpu:0"):
            tf.device("/gpu:0")
        with pytest.raises(tf.errors.InvalidArgumentError, match="gpu:0"):
            tf.distribute.OneDeviceStrategy("/gpu:0").run(lambda: None)
        assert not tf.distribute.has_strategy()
    finally:
        tf.config.set_soft_device_placement(True)


def test_async_scope():
    with pytest.raises(tf.errors.OutOfRangeError), tf.experimental.async_scope():
        assert not tf.config.experimental.get_synchronous_execution()
        iter(tf.data.Dataset.range(0)).get_next()
    tf.experimental.async_clear_error()
    assert tf.config.experimental.get_synchronous_execution()
