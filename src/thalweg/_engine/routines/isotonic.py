"""Isotonic regression, by pooling adjacent violators."""

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import FLOAT64, INT32


@routine
def fit_decreasing(f: Routine, x: Elements, sums: Elements, starts: Elements, y: Elements, segments: Elements) -> None:
    """Each row becomes runs of their means. A thread keeps a stack of runs in its row of `sums` and `starts`."""
    me = f.thread
    with f.items() as row:
        depth = f.variable(0)
        with f.range(0, x.shape[1]) as i:
            total, start = f.variable(x[row, i].to(FLOAT64)), f.variable(i)
            with f.repeat() as leave_if:
                top = depth.get() - 1
                leave_if(top < 0)
                mean = total.get() / (i + 1 - start.get()).to(FLOAT64)
                leave_if(~(sums[me, top] / (start.get() - starts[me, top]).to(FLOAT64) < mean))
                total.set(total.get() + sums[me, top])
                start.set(starts[me, top])
                depth.set(top)
            sums[me, depth.get()], starts[me, depth.get()] = total.get(), start.get()
            depth.set(depth.get() + 1)
        starts[me, depth.get()] = x.shape[1]
        with f.range(0, depth.get()) as run:
            first, end = starts[me, run], starts[me, run + 1]
            mean = (sums[me, run] / (end - first).to(FLOAT64)).to(y.type)
            with f.range(first, end) as i:
                y[row, i], segments[row, i] = mean, run.to(INT32)
