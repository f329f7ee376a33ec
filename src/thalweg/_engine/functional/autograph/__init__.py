"""AutoGraph: turns Python control flow on symbolic tensors into If and While ops.

Statements stay where they are, in the user's own frame, and ask a `Frame` whether to run:

    if x > 0:           if flow__.branch(0, x > 0):
        y = 1               y = 1
    else:               if flow__.otherwise(0):
        y = 2               y = 2
                        flow__.merge(0)

For a Python condition the answers are Python's, and nothing else happens. For a tensor both are yes: each block is
traced into a graph of its own, and `merge` points the variables that changed at the op's outputs. A loop's body is
likewise run once. `break`, `continue` and `return` really jump unless that would leave such a graph. Then the jump is
recorded, and guards skip the statements that it would have skipped.

Once for each code object: `bytecode` (is there anything to do?), `source`, `guards`, `liveness`, `rewrite`.
While tracing: `frame`, over `branches`, `loops`, `state`, `iterables` and `overloads`. `conversion` joins the two.
"""

from thalweg._engine.functional.autograph.conversion import convert
