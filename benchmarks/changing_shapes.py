"""What symbolic sizes cost: one function called with 50 sizes, beside a function compiled for just one of them.

Run it as `python -m benchmarks.changing_shapes`.
"""

import statistics

import thalweg as tf
from benchmarks import answers, measure
from benchmarks.training import tensorflow_api, workloads
from thalweg._engine.targets.cpu import jit

# name: (the workload of a size, the axis of its inputs that changes, the sizes)
CASES = {
    "cnn, batch": (lambda size: workloads.cnn(batch=size), 0, range(1, 51)),
    "mlp, batch": (lambda size: workloads.mlp(batch=size), 0, range(2, 252, 5)),
    "lstm, length": (lambda size: workloads.lstm(steps=size), 0, range(1, 51)),
}


def compare(make, axis, sizes):
    """How many regions the general function compiles, and its time over the fixed one's at every seventh size."""
    first = make(sizes[0])
    layers = {name: [tf.Variable(array) for array in arrays] for name, arrays in first.layers.items()}

    def gradients(x, y):
        with tf.GradientTape() as tape:
            loss = first.loss(tensorflow_api.Ops(tf), layers, x, y)
        return loss, *tf.nest.flatten(tape.gradient(loss, layers))

    shape = [None if i == axis else size for i, size in enumerate(first.inputs.shape)]
    general = tf.function(gradients, [tf.TensorSpec(shape), tf.TensorSpec([None], tf.int32)])
    arguments = [(tf.constant(workload.inputs), tf.constant(workload.targets)) for workload in map(make, sizes)]
    loads, load = [], jit.load
    jit.load = lambda source, machine, exports: loads.append(exports) or load(source, machine, exports)
    for pair in arguments:
        general(*pair)
    jit.load, ratios = load, []
    for pair in arguments[::7]:
        fixed = tf.function(gradients)
        if not answers.all_agree(answers.digest(*general(*pair)), answers.digest(*fixed(*pair))):
            raise SystemExit("The two functions disagree.")
        times = [measure.median_seconds(lambda f=f, pair=pair: f(*pair)) for f in (general, fixed)]
        ratios.append(times[0] / times[1])
    return loads.count(["region"]), ratios


if __name__ == "__main__":
    print("| | compilations | time over fixed: mean | worst |\n| --- | --: | --: | --: |")
    for name, case in CASES.items():
        compilations, ratios = compare(*case)
        print(f"| {name} | {compilations} | {statistics.geometric_mean(ratios):.2f}x | {max(ratios):.2f}x |")
