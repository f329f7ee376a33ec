import pytest
from google.protobuf import text_format

import thalweg as tf
from thalweg._engine.formats import schemas
from thalweg._engine.functional.importer import inline
from thalweg._engine.functional.library import Library


def node(name, op, *inputs, **attrs):
    """A NodeDef, with each attribute in protobuf's text format."""
    parsed = {key: text_format.Parse(text, schemas.message("AttrValue")()) for key, text in attrs.items()}
    return {"name": name, "op": op, "input": inputs, "attr": parsed}


def call(name, callee, *inputs):
    return node(name, "StatefulPartitionedCall", *inputs, f=f"func {{ name: '{callee}' }}")


def function(name, result, *nodes, effects=(), **parameters):
    """A FunctionDef of `x` and any other parameters, which returns `y`."""
    inputs = [{"name": key, "type": dtype} for key, dtype in {"x": "DT_FLOAT", **parameters}.items()]
    signature = {"name": name, "input_arg": inputs, "output_arg": [{"name": "y", "type": "DT_FLOAT"}]}
    return {"signature": signature, "node_def": nodes, "ret": {"y": result}, "control_ret": {x: x for x in effects}}


def run(*functions, arguments=(3.0,)):
    library = Library(schemas.message("FunctionDefLibrary")(function=functions), "made.pb", None)
    (result,) = inline(library, "main", [tf.convert_to_tensor(x) for x in arguments])
    return result.numpy()


def test_long_chain_in_reverse_order():
    chain = [node(f"n{i}", "AddV2", f"n{i - 1}:z:0" if i else "x", "x") for i in range(3000)]
    assert run(function("main", "n2999:z:0", *reversed(chain))) == 3 * 3001


def test_calls_are_inlined():
    square = function("square", "a:z:0", node("a", "Mul", "x", "x"))
    assert run(square, function("main", "b:y:0", call("a", "square", "x"), node("b", "square", "a:output:0"))) == 81


def test_lists_of_inputs_and_outputs():
    pair = node("pair", "IdentityN", "x", "a:z:0", T="list { type: [DT_FLOAT, DT_FLOAT] }")
    total = node("total", "AddN", "pair:output:1", "pair:output:1", "x", N="i: 3", T="type: DT_FLOAT")
    assert run(function("main", "total:sum:0", node("a", "Mul", "x", "x"), pair, total)) == 21


@pytest.mark.parametrize(("edges", "read"), [((), 9), (("^read",), 1)], ids=["file order", "control edge"])
def test_order_of_effects(edges, read):
    nodes = [
        node("write", "AssignVariableOp", "v", "late:z:0", *edges),
        node("read", "ReadVariableOp", "v", dtype="type: DT_FLOAT"),
        node("late", "Mul", "x", "x"),
        node("unneeded", "AssignVariableOp", "v", "x"),
    ]
    variable = tf.Variable(1.0)
    main = function("main", "read:value:0", *nodes, effects=["write"], v="DT_RESOURCE")
    assert (run(main, arguments=(3.0, variable.handle)), variable.numpy()) == (read, 9)


def test_missing_ops_are_listed_together_if_needed():
    inner = function("inner", "a:y:0", node("a", "Frob", "x"), node("unneeded", "Spare", "x"))
    branch = function("branch", "a:y:0", node("a", "Twiddle", "x"))
    main = function(
        "main", "b:y:0", call("a", "inner", "x"), node("b", "Choose", "a:output:0", then="func { name: 'branch' }")
    )
    with pytest.raises(tf.errors.UnimplementedError, match=r"made\.pb needs: Choose, Frob, Twiddle\.$"):
        run(inner, branch, main)


def test_only_private_attributes_are_ignored():
    assert run(function("main", "a:z:0", node("a", "Mul", "x", "x", _output_shapes="list { shape { dim {} } }"))) == 9
    with pytest.raises(tf.errors.UnimplementedError, match=r"'saturate'.*node 'a'"):
        run(function("main", "a:z:0", node("a", "Mul", "x", "x", saturate="b: true")))


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([], "refers to 'a'"),
        ([node("a", "Identity", "x", "^ghost")], "node 'a'.*refers to 'ghost'"),
        ([node("a", "Identity", "b:z:1"), node("b", "Mul", "x", "x")], "tensor 'b:z:1'"),
        ([node("a", "Identity", "b:output:0"), node("b", "Identity", "a:output:0")], "cycle"),
        ([node("a", "Identity", "x")] * 2, "same name"),
        ([node("a", "Identity", "x", "x")], "2 inputs don't fit"),
        ([node("a", "Const")], "needs the attributes"),
        ([call("a", "ghost", "x")], "'ghost'.*not defined"),
        ([call("a", "other")], "takes 1 tensors, but is given 0"),
        ([call("a", "back", "x")], "main calls back calls main"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_functions(nodes, cause):
    others = function("other", "x"), function("back", "a:output:0", call("a", "main", "x"))
    with pytest.raises(ValueError, match=cause) as caught:
        run(function("main", "a:output:0", *nodes), *others)
    assert "made.pb" in str(caught.value)


def test_calls_nested_too_deeply():
    nested = [function(f"f{i}" if i else "main", "a:output:0", call("a", f"f{i + 1}", "x")) for i in range(2000)]
    with pytest.raises(ValueError, match="nested calls"):
        run(*nested)
