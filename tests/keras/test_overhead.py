"""What Keras's loops make Thalweg do again, counted: programs, native calls and objects."""

from tests.alias.processes import run_code


def test_later_calls_make_no_programs_and_keep_no_objects(tmp_path):
    code = """
        import gc
        import threading
        import thalweg
        thalweg.install()
        import keras
        import numpy as np
        from thalweg._engine.core.graph import Operation
        from thalweg._engine.runtime.program import Program
        from thalweg._engine.targets.cpu.pool import Pool

        def calls_of(cls, name):
            calls, method = [], getattr(cls, name)
            setattr(cls, name, lambda *arguments: (calls.append(None), method(*arguments))[1])
            return calls

        def operations():
            gc.collect()
            for thread in threading.enumerate():
                if thread.name == "thalweg-data":  # it may still hold the stages of a dead iterator
                    thread.join()
            gc.collect()
            return sum(type(x) is Operation for x in gc.get_objects())

        layers = keras.layers
        model = keras.Sequential([keras.Input((4,)), layers.Embedding(9, 2), layers.Flatten(), layers.Dropout(0.1)])
        model.compile(keras.optimizers.AdamW(clipnorm=1.0), "sparse_categorical_crossentropy", metrics=["accuracy"])
        x, y = np.ones((24, 4), "float32"), np.ones(24, "int32")

        def use():
            model.fit(x, y, batch_size=4, shuffle=False, verbose=0)
            model.predict(x[:1], verbose=0)

        use()
        programs, native_calls, before = calls_of(Program, "__init__"), calls_of(Pool, "run"), operations()
        for _ in range(5):
            use()
        print(len(programs), len(native_calls), operations() - before)
    """
    assert run_code(tmp_path, code).stdout.split() == ["0", str(5 * 6), "0"]
