import json
import os
import sys
import unittest

import numpy as np
import pytest

import thalweg as tf


class Fixtures(tf.test.TestCase):
    def tearDown(self):
        tf.random.set_seed(None)

    def test_each_test_is_seeded(self):
        first = tf.random.normal([2]), np.random.rand()
        self.setUp()
        self.assertAllEqual(first, (tf.random.normal([2]), np.random.rand()))

    def test_evaluate_takes_nests_of_composites_eagerly_and_in_graphs(self):
        def check():
            x = tf.constant([0, 7])
            found = self.evaluate({"a": (x, None), "b": tf.sparse.from_dense(x), "c": tf.ragged.constant([[1], []])})
            assert (found["a"][0].tolist(), found["a"][1], found["b"].values.tolist()) == ([0, 7], None, [7])
            assert found["c"].to_list() == [[1], []]

        check()
        with tf.Graph().as_default():
            check()
            variable = tf.Variable(2.0)
            self.evaluate(variable.initializer)
            with self.test_session() as session:
                assert session.run(variable) == 2
            self.assertAllClose(variable * 2, 4)
            with self.session(), self.assertRaisesOpError("initiali"):
                self.evaluate(variable)

    def test_files_and_captured_streams(self):
        folder = self.create_tempdir()
        file = folder.create_file("a/b.txt", "é")
        file.write_text("!", "a")
        assert (os.listdir(folder), file.read_text(), self.create_tempfile().read_bytes()) == (["a"], "é!", b"")
        with self.captureWritesToStream(sys.__stderr__) as captured:
            print("heard", file=sys.__stderr__)
        assert captured.contents() == "heard\n"

    def test_messages_are_compared_field_by_field(self):
        self.assertProtoEqualsVersion("", tf.Graph().as_graph_def())
        self.assertProtoEquals("f: 1.001", tf.compat.v1.AttrValue(f=1), relative_tolerance=0.01)
        for text, account in [("dim {size: 3}", "/dim/0/size should be 3, but is 2"), ("", "/dim is unexpected")]:
            with pytest.raises(AssertionError, match=account):
                self.assertProtoEquals(text, tf.TensorShape([2]).as_proto())

    def test_a_failure_lists_the_elements(self):
        with pytest.raises(AssertionError, match=r"a\['k'\] .* 1 of 2 elements fail:\n  \[1\]: 2.0 and 3 : why"):
            self.assertAllClose({"k": tf.constant([1.0, 2.0])}, {"k": [1, 3]}, msg="why")


def test_threads_skips_and_folders_end_as_they_should():
    folders = []

    class Inner(tf.test.TestCase):
        def test_error_in_thread(self):
            thread = self.checkedThread(int, ["x"])
            thread.start()
            thread.join()

        def test_forgotten_thread(self):
            self.checkedThread(int).start()

        @tf.test.disable_with_predicate(lambda: True, "not today")
        def test_skipped(self):
            self.fail()

        def test_folder(self):
            folders.append(self.get_temp_dir())

    unittest.defaultTestLoader.loadTestsFromTestCase(Inner).run(result := unittest.TestResult())
    tf.random.set_seed(None)
    assert (result.testsRun, len(result.failures), len(result.skipped), result.errors) == (4, 2, 1, [])
    assert not os.path.exists(folders[0])


def test_main_runs_the_chosen_benchmarks(capsys):
    class Sums(tf.test.Benchmark):
        def benchmark_small(self):
            with tf.Graph().as_default(), tf.compat.v1.Session(config=tf.test.benchmark_config()) as session:
                self.run_op_benchmark(session, tf.add(1, 2), min_iters=3)

        def benchmark_large(self):
            raise AssertionError

    tf.test.main(["program", "--benchmark_filter=Sums.*small"])
    entry = json.loads(capsys.readouterr().out)
    assert (entry["name"], entry["iters"]) == ("Sums.benchmark_small", 3) and entry["wall_time"] > 0
