"""Turns V1 control flow, in which tensors are live or dead, into While and If nodes that hold their own bodies.

A loop is a frame: all that lies between its Enter and Exit nodes. Once each frame is one node, the graph has no cycle,
and every tensor is live under a set of (predicate, side) pairs that the Switch nodes before it decide. A Merge that
removes the last pair ends a conditional. Both steps work from the outside in, and recurse on the bodies that they cut
out. Exit and Merge nodes keep their names. Tensors are spelled `node:index` throughout.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from thalweg._engine.base import dtypes
from thalweg._engine.core import registry
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.functional.library import Body, Node, ordered, producer

Condition = frozenset[tuple[str, bool]]
_ALWAYS: Condition = frozenset()
INPUTS_NEEDED = {"Switch": 2, "Merge": 1, "Enter": 1, "Exit": 1, "NextIteration": 1, "LoopCond": 1}


def kind(node: Node) -> str:
    """The node's op, whether or not it is the variant for reference types."""
    return node.op.removeprefix("Ref")


def structure(nodes: list[Node]) -> list[Node]:
    """The nodes in an order in which they can be built, with no V1 control flow among them."""
    nodes = _in_order(nodes)
    if any(kind(node) == "Enter" for node in nodes):
        nodes = _in_order(_collapse_frames(nodes))
    if any(kind(node) == "Merge" for node in nodes):
        nodes = _in_order(_Conditionals(nodes).collapse())
    return nodes


def _in_order(nodes: list[Node]) -> list[Node]:
    forward = {node.name for node in nodes if kind(node) != "NextIteration"}
    return ordered(nodes, {node.name: forward.intersection(node.needs) for node in nodes})


class _Cut:
    """What some tensors need from a region. `aliases` gives the tensor that stands for each output of a Switch."""

    def __init__(self, region: Sequence[Node], aliases: Mapping[str, str], results: Sequence[str]) -> None:
        inside, needed = {node.name: node for node in region}, {}
        self.results = [aliases.get(x, x) for x in results]
        self.after: list[str] = []  # the nodes outside that it waits for
        waiting = list(map(producer, self.results))
        while waiting:
            if (name := waiting.pop()) in inside and name not in needed:
                node = inside[name]
                after = [producer(aliases.get(f"{other}:0", other)) for other in node.after]
                needed[name] = node._replace(inputs=[aliases.get(x, x) for x in node.inputs], after=after)
                self.after += [other for other in after if other not in inside]
                waiting += needed[name].needs
        self.nodes = [needed[node.name] for node in region if node.name in needed]
        used = [*(x for node in self.nodes for x in node.inputs), *self.results]
        self.inputs = [x for x in used if producer(x) not in inside]

    def body(self, parameters: Sequence[str], origin: str) -> Body:
        return Body([(x, None) for x in parameters], structure(self.nodes), [("", x) for x in self.results], origin)


def _aliases(switches: Sequence[Node]) -> dict[str, str]:
    return {f"{node.name}:{side}": node.inputs[0] for node in switches for side in (0, 1)}


def _refused(node: Node, reason: str) -> Node:
    return node._replace(inputs=[], after=(), problem=f"Thalweg can't run {node.origin}: {reason}.")


def _collapse_frames(nodes: list[Node]) -> list[Node]:
    frames: dict[bytes, list[tuple[Node, int]]] = defaultdict(list)  # the outermost ones: each node, with its depth
    paths: dict[str, tuple[bytes, ...]] = {}  # the frames around each node's outputs
    for node in nodes:
        path = max((paths.get(name, ()) for name in node.needs), key=len, default=())
        if kind(node) == "Enter":
            path += (node.attrs.get("frame_name", b""),)
        if path:
            frames[path[0]].append((node, len(path)))
        paths[node.name] = path[:-1] if kind(node) == "Exit" else path
    inside = {node.name for members in frames.values() for node, _ in members}
    loops = {members[-1][0].name: _loop(name.decode(errors="replace"), members) for name, members in frames.items()}
    return [new for node in nodes for new in (loops.get(node.name, ()) if node.name in inside else (node,))]


def _loop(frame: str, members: list[tuple[Node, int]]) -> list[Node]:
    """A While node for a frame, and its Exit nodes as identities."""
    own: dict[str, dict[str, Node]] = defaultdict(dict)
    for node, depth in members:
        if depth == 1:
            own[kind(node)][node.name] = node
    enters, steps = own["Enter"], own["NextIteration"]
    if len(own["LoopCond"]) != 1:
        return [_refused(node, f"its loop has {len(own['LoopCond'])} LoopCond nodes") for node in own["Exit"].values()]
    (test,) = own["LoopCond"].values()
    variables, starts, updates = [], [], []
    for merge in own["Merge"].values():
        if not steps.keys().isdisjoint(merge.needs):
            start, update = (
                min(merge.inputs, key=lambda x: producer(x) in steps),
                max(merge.inputs, key=lambda x: producer(x) in steps),
            )
            if len(merge.inputs) != 2 or producer(start) not in enters:
                raise Malformed(f"the loop's Merge {merge.name!r} doesn't join an Enter with a NextIteration")
            variables.append(f"{merge.name}:0")
            starts.append(start)
            updates.append(update)
    switches = [node for node in own["Switch"].values() if node.inputs[1] == f"{test.name}:0"]
    aliases = _aliases(switches)
    edges = {*enters, *own["Exit"], *map(producer, variables), *(node.name for node in switches)}
    region = [
        node._replace(op="Identity", attrs={}, proto=None) if node is test or node.name in steps else node
        for node, _ in members
        if node.name not in edges
    ]
    cond, body = _Cut(region, aliases, [f"{test.name}:0"]), _Cut(region, aliases, updates)
    constants = [x for x in dict.fromkeys(cond.inputs + body.inputs) if x not in variables]
    body.results += constants
    origin = f"the loop {frame!r} around {test.origin}"
    loop = Node(
        f"{test.name}/While",
        "While",
        [enters[producer(x)].inputs[0] if producer(x) in enters else x for x in starts + constants],
        {"cond": cond.body(variables + constants, origin), "body": body.body(variables + constants, origin)},
        origin,
        [
            name
            for node in enters.values()
            for name in (node.needs if node.name in cond.after + body.after else node.after)
        ],
    )
    outputs = {x: f"{loop.name}:{index}" for index, x in enumerate(variables)}
    exits = [(node, outputs.get(aliases.get(node.inputs[0], ""))) for node in own["Exit"].values()]
    return [loop] + [
        Node(node.name, "Identity", [output], {}, node.origin) if output else _refused(node, "it isn't a loop variable")
        for node, output in exits
    ]


class _Conditionals:
    """The outermost conditionals among ordered nodes that have no frames."""

    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = {node.name: node for node in nodes}
        self._conditions: dict[str, Condition] = {}  # under which each node runs
        self._ends: dict[
            str, tuple[str, str, str]
        ] = {}  # each outermost Merge's predicate, and its false and true inputs
        self._upstream: dict[str, int] = {}  # the outermost Merges before each node, and itself, as bits
        for node in nodes:
            bits = 0
            for name in node.needs:
                bits |= self._upstream.get(name, 0)
            self._conditions[node.name] = self._merge(node) if kind(node) == "Merge" else self._joint(node)
            self._upstream[node.name] = bits | (node.name in self._ends) << len(self._ends)

    def _predicate(self, switch: Node) -> str:
        tensor = switch.inputs[1]
        while (node := self._nodes.get(producer(tensor))) and node.op == "Identity" and not node.after:
            tensor = node.inputs[0]
        return tensor

    def _live(self, tensor: str) -> Condition:
        node = self._nodes.get(producer(tensor))
        if node is None:
            return _ALWAYS
        if kind(node) == "Switch":
            return self._conditions[node.name] | {(self._predicate(node), tensor.endswith(":1"))}
        return self._conditions[node.name]

    def _joint(self, node: Node) -> Condition:
        return _ALWAYS.union(*map(self._live, node.inputs), *(self._conditions.get(x, _ALWAYS) for x in node.after))

    def _merge(self, node: Node) -> Condition:
        sides = list(map(self._live, node.inputs))
        common = frozenset.intersection(*sides)
        if len(sides) == 2 and not common:
            for predicate, side in sides[0]:
                if (predicate, not side) in sides[1] and not self._live(predicate):
                    self._ends[node.name] = predicate, node.inputs[side], node.inputs[not side]
        return common

    def _cuts(self, merges: Sequence[str]) -> tuple[_Cut, _Cut]:
        """The false and true branches of some Merges that have one predicate."""
        ends = [self._ends[name] for name in merges]
        seen, waiting = {}, [producer(x) for end in ends for x in end[1:]]
        switches = []
        while waiting:
            if (name := waiting.pop()) not in seen and name in self._nodes:
                seen[name] = node = self._nodes[name]
                if self._conditions[name]:
                    waiting += node.needs
                elif kind(node) == "Switch" and self._predicate(node) == ends[0][0]:
                    switches.append(node)
        region, aliases = (
            [node for name, node in self._nodes.items() if name in seen and self._conditions[name]],
            _aliases(switches),
        )
        return _Cut(region, aliases, [end[1] for end in ends]), _Cut(region, aliases, [end[2] for end in ends])

    def _groups(self) -> list[list[str]]:
        """Merges whose branches share nodes belong together, unless one needs another, as a gradient does."""
        sharing: list[tuple[str, set[str], list[str]]] = []
        for name, (predicate, *_) in self._ends.items():
            nodes, merges = {node.name for cut in self._cuts([name]) for node in cut.nodes}, [name]
            for other in [group for group in sharing if group[0] == predicate and not nodes.isdisjoint(group[1])]:
                sharing.remove(other)
                nodes, merges = nodes | other[1], other[2] + merges
            sharing.append((predicate, nodes, merges))
        bits = {name: 2 << index for index, name in enumerate(self._ends)}
        groups: dict[tuple[int, int], list[str]] = defaultdict(list)
        for index, (_, _, merges) in enumerate(sharing):
            own = sum(bits[name] for name in merges)
            independent = all(self._upstream[name] & own == bits[name] for name in merges)
            for name in merges:
                groups[index, 0 if independent else self._upstream[name].bit_count()].append(name)
        return sorted(groups.values(), key=lambda merges: self._upstream[merges[0]].bit_count())

    def collapse(self) -> list[Node]:
        """The nodes that always run, with If nodes for the rest."""
        replaced: dict[str, list[Node]] = {}
        taken: set[str] = set()
        for merges in self._groups():
            cuts = self._cuts(merges)
            stateful = {node.name for cut in cuts for node in cut.nodes if _must_run_once(node)}
            if shared := stateful & taken:
                reason = f"it uses {min(shared)!r}, which has state and belongs to an earlier conditional"
                replaced |= {name: [_refused(self._nodes[name], reason)] for name in merges}
            else:
                replaced |= self._conditional(merges, *cuts)
                taken |= stateful
        kept = []
        for name, node in self._nodes.items():
            if name in replaced:
                kept += replaced[name]
            elif not self._conditions[name] and kind(node) == "Merge":
                kept.append(_refused(node, "it doesn't join the two sides of one predicate"))
            elif not self._conditions[name] and kind(node) != "Switch":
                kept.append(node)
        switches = {name: node.needs for name, node in self._nodes.items() if kind(node) == "Switch"}
        return [node._replace(after=[x for name in node.after for x in switches.get(name, [name])]) for node in kept]

    def _conditional(self, merges: Sequence[str], false: _Cut, true: _Cut) -> dict[str, list[Node]]:
        predicate, origin = self._ends[merges[0]][0], f"the conditional before {self._nodes[merges[0]].origin}"
        inputs = list(dict.fromkeys(true.inputs + false.inputs))
        branches = {"then_branch": true.body(inputs, origin), "else_branch": false.body(inputs, origin)}
        choice = Node(f"{merges[0]}/If", "If", [predicate, *inputs], branches, origin, true.after + false.after)
        replaced = {}
        for index, name in enumerate(merges):
            merge, true_input = self._nodes[name], self._ends[name][2]
            negated = Node(f"{name}/not", "LogicalNot", [predicate], {}, origin)
            second_is_true = merge.inputs[1] == true_input
            taken = Node(
                f"{name}/index",
                "Cast",
                [predicate if second_is_true else f"{name}/not:0"],
                {"DstT": dtypes.int32},
                origin,
            )
            outputs = [f"{choice.name}:{index}", f"{taken.name}:0"]
            after = [other for other in merge.after if not self._conditions.get(other)]
            joined = Node(name, "IdentityN", outputs, {"T": (None, None)}, merge.origin, after)
            replaced[name] = [choice] * (index == 0) + [negated] * (not second_is_true) + [taken, joined]
        return replaced


def _must_run_once(node: Node) -> bool:
    """Whether a second copy of the node would change the results."""
    bodies = [value for value in node.attrs.values() if isinstance(value, Body)]
    if bodies:
        return any(_must_run_once(inner) for body in bodies for inner in body.nodes)
    op = registry.find(node.op)
    return op is not None and bool(
        op.state or op.effects or node.op.startswith(("Assign", "ResourceApply", "ResourceScatter"))
    )
