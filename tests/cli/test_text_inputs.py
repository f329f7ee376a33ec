"""CSV and JSON as people save them."""

from pathlib import Path

import numpy as np
import pytest

import thalweg as tf
from tests.cli.models import freeze, save

ROWS = [[1.5, -2, 3000], [4, 5.25, 6]]


def written(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    specs = {"unit_price": tf.TensorSpec([None]), "id": tf.TensorSpec([None, 1], tf.int64)}
    specs["city"] = tf.TensorSpec([None], tf.string)
    return save(tmp_path_factory.mktemp("named"), lambda **inputs: inputs, **specs)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", "1.5,-2,3000\n4,5.25,6", ""),
        ("a.csv", "\ufeff1.5,-2,3000\r\n\r\n,,\r\n4,5.25,6\r\n  \r\n", ""),
        ("a.csv", "1,5;\N{MINUS SIGN}2;3000;\r4;5,25;6;\r", ""),
        ("a.csv", '"1,5",-2,3000\n4, "5,25",6\n', ""),
        ("a.txt", "1.5e+00 -2 3e3\n4   5.25 6\n", ""),
        ("a.tsv", "label\tPixel 2\tpixel0\tpixel1\nu\t3000\t1.5\t-2\nv\t6\t4\t5.25\n", ""),
        ("a.csv", ",0,1,2\n0,1.5,-2,3000\n1,4,5.25,6\n", ""),
        ("a.csv", "0,1,2\n1.5,-2,3000\n4,5.25,6\n", "--header"),
        ("a.csv", "sep=;\nA report\n\nC ; b;A;note\n3000;-2;1.5;\n6;5.25;4;x\n", "--columns a,b,c"),
        ("a.csv", "1.5,-2,3000\n4,5.25,6".encode("utf-16"), "--encoding utf-16"),
        ("a.json", "\ufeff[[1.5, -2, 3000],\r\n [4, 5.25, 6]]", ""),
        ("a.json", '{"X": [[1.5, -2, 3000], [4, "5.25", 6]], "other": 1}', ""),
        ("a.json", '{"instances": [[1.5, -2, 3000], [4, 5.25, 6]]}', ""),
        ("a.json", '{"n": 2, "rows": [{"x": [1.5, -2, 3000]}, {"x": [4, 5.25, 6]}]}', ""),
        ("a.jsonl", '{"x": [1.5, -2, 3000]}\n\n{"id": 7, "x": [4, 5.25, 6]}\n', ""),
        ("a.jsonl", "[1.5, -2, 3000]\n[4, 5.25, 6]\n", ""),
        ("a.json", '[{"a": 1.5, "b": -2, "c": 3000}, {"c": 6, "b": 5.25, "a": 4}]', "--columns a,b,c"),
        ("a.json", '{"c": [3000, 6], "a": [1.5, 4], "b": [-2, 5.25]}', "--columns x=a,b,c"),
        ("a.json", '{"x0": {"0": 1.5, "1": 4}, "x1": {"0": -2, "1": 5.25}, "x2": {"0": 3000, "1": 6}}', ""),
    ],
)
def test_the_clean_files_result(name, content, options, vectors, predict):
    assert predict(vectors, written(name, content), *options.split()) == {"y": ROWS}


@pytest.mark.parametrize(
    ("name", "content", "parts"),
    [
        ("a.csv", "b,a,c\n1,2,3\n", ["line 1", "--columns 'b,a,c'"]),
        ("a.csv", "0,1,2\n1,2,3\n", ["line 1", "--header"]),
        ("a.csv", "1,n/a,3\n1,2,3\n", ["line 1", "'n/a'"]),
        ("a.csv", "1,2,3\n\n4,5 kg,6\n", ["line 3, column 2", "'5 kg'", "no unit"]),
        ("a.csv", "1,2,3\n4,,6\n", ["line 2, column 2", "Fill it in"]),
        ("a.csv", "1,2,3\n4,5_0,6\n", ["line 2, column 2", "'5_0'"]),
        ("a.csv", "1,2,3\n4,5\n", ["line 2", "2 cells"]),
        ("a.csv", "1,2,3\n4,5,25,6\n", ["line 2", "--decimal comma"]),
        ("a.csv", "1,2,3,4\n", ["row of 4 values", "[?, 3]"]),
        ("a.csv", "1;2;3\n4;1,234;6\n", ["line 2", "'1,234'", "--decimal comma"]),
        ("a.csv", "1;2;3\n4;1.234;6\n", ["line 2", "'1.234'", "--decimal point"]),
        ("a.csv", "1.234;2;3\n4;5,5;6\n", ["line 1", "'1.234'", "thousands"]),
        ("a.csv", '1.5,2,3\n4,"1,234",6\n', ["line 2", "'1,234'", "thousands"]),
        ("a.csv", "1,2,1e39\n", ["'1e39'", "float32"]),
        ("a.csv", "n,x0,x1,x2\na,1,2,3\nTotal,1,2,3\n", ["line 3", "'Total'"]),
        ("a.csv", 'x0,x1,x2\n1,"2,3\n', ["line 2", "Close each quoted cell"]),
        ("a.csv", b"1,2,3\n\xe9,2,3\n", ["0xe9", "--encoding"]),
        ("a.csv", "\n\n", ["empty"]),
        ("a.csv", "x0,x1,x2\n", ["no rows"]),
        ("a.json", "[[1, 2, 3],\n [4, 5, 6],\n]", ["column", "trailing commas"]),
        ("a.json", "[[1, 2, 3],\n [4, null, 6]]", ["row 2", "null"]),
        ("a.json", "[[1, 2, 3],\n [4, 5]]", ["row 2", "[2]", "[3]"]),
        ("a.jsonl", '{"x": [1, 2, 3]}\n{"z": [1, 2, 3]}', ["line 2", "'z'", "'x'"]),
        ("a.json", '{"x": [1, 2, 3], "x": [4, 5, 6]}', ["'x' is there twice"]),
        ("a.json", '{"x0": [1, 2], "x1": [1], "x2": [1, 2]}', ["'x1'", "same rows"]),
        ("a.json", "[]", ["no rows"]),
        ("a.json", "[" * 100_000, ["recursion"]),
        ("a.json", "[1, 2, 3]\n[4, 5, 6]", ["line 2", ".jsonl"]),
        ("a.jsonl", "[\n[1, 2, 3]\n]", ["line 1", "one on each line"]),
        ("a.jsonl", '{"x": 1}\n{"x": 2}\n{"x": 3}', ["line 1", "row of 1 value"]),
        ("a.xlsx", "PK", [".csv"]),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_message_names_the_cause(name, content, parts, vectors, refusal):
    message = refusal("predict", vectors, written(name, content))
    assert [part for part in [name, *parts] if part not in message] == [], message


def test_one_column_of_decimal_commas(tmp_path, predict, refusal):
    model, name = freeze(tmp_path / "g", tf.identity, x=tf.TensorSpec([None])), written("a.csv", "1,5\n2,25\n")
    assert "one number or two" in refusal("predict", model, name)
    assert predict(model, name, "--decimal", "comma") == {"y": [1.5, 2.25]}
    assert predict(model, name, "--decimal", "point") == {"y": [[1, 5], [2, 25]]}


def test_a_total_that_may_be_data_is_pointed_out(named, thalweg):
    status, _, err = thalweg("predict", named, written("a.csv", "city,id,unit_price\na,1,2\nTotal,1,2\n"))
    assert (status, "line 3: 'Total'" in err) == (0, True)


def test_the_decimal_mark_can_be_given(vectors, predict):
    assert predict(vectors, written("a.csv", "1,250;2;3"), "--decimal", "comma") == {"y": [[1.25, 2, 3]]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'City ,extra, ID,Unit Price\n"Köln, Süd",x,9007199254740993,0.5\n 007,,2.0,1\n'),
        ("a.csv", "unit_price;id;city\n0,5;9007199254740993;Köln, Süd\n1;2;007\n"),
        ("a.json", '{"id": [9007199254740993, 2], "unit-price": [0.5, 1], "city": ["Köln, Süd", {"b64": "MDA3"}]}'),
        ("a.jsonl", '{"id":9007199254740993,"unit_price":0.5,"city":"Köln, Süd"}\n{"city":"007","id":2,"unitPrice":1}'),
    ],
)
def test_columns_go_to_inputs_by_name(name, content, named, predict):
    expected = {"city": ["Köln, Süd", "007"], "id": [[2**53 + 1], [2]], "unit_price": [0.5, 1]}
    assert predict(named, written(name, content)) == expected


def test_columns_that_do_not_fit_their_inputs(named, refusal):
    assert "'2.5' is not a whole number" in refusal("predict", named, written("a.csv", "id,city,unit_price\n2.5,a,1"))
    assert "could each be 'id'" in refusal("predict", named, written("a.csv", "Id,ID,city,unit_price\n1,2,a,1"))
    assert "5 is not text" in refusal("predict", named, written("a.json", '[{"id": 1, "city": 5, "unit_price": 1}]'))


def test_the_line_is_right_far_into_a_file(vectors, refusal):
    assert "line 30001, column 3: 'x'" in refusal("predict", vectors, written("a.csv", "1,2,3\n" * 30_000 + "1,2,x"))
    assert "line 30001," in refusal("predict", vectors, written("a.jsonl", "[1,2,3]\n" * 30_000 + "[1,2]"))


def test_an_empty_cell_of_one_column_keeps_its_row(tmp_path, thalweg, predict, refusal):
    texts = freeze(tmp_path / "t", tf.identity, x=tf.TensorSpec([None], tf.string))
    assert predict(texts, written("a.csv", 'x\na\n""\nb\n \n')) == {"y": ["a", "", "b"]}
    numbers = freeze(tmp_path / "n", tf.identity, x=tf.TensorSpec([None]))
    assert "line 3" in refusal("predict", numbers, written("a.csv", 'x\n1\n""\n2\n'))
    assert "line 3, with no result" in thalweg("predict", numbers, written("a.csv", "x\n1\n\n2\n")).err
    assert thalweg("predict", numbers, written("a.csv", "\nx\n1\n2\n\n")).err == ""


def test_a_wide_row_is_not_taken_for_several_examples(tmp_path, vectors, predict, refusal):
    assert "--shape" in refusal("predict", vectors, written("a.csv", "1,2,3,4,5,6\n"))
    assert predict(vectors, "a.csv", "--shape", "x=2,3") == {"y": [[[1, 2, 3], [4, 5, 6]]]}
    texts = freeze(tmp_path / "t", tf.identity, x=tf.TensorSpec([None], tf.string))
    assert "row of 2 values" in refusal("predict", texts, written("a.txt", "Well, no\n"), "--no-header")


def test_inputs_of_similar_names_never_share_a_column(tmp_path, predict, refusal):
    model = save(tmp_path / "m", lambda **x: x, a_11=tf.TensorSpec([None]), a1_1=tf.TensorSpec([None]))
    assert predict(model, written("a.csv", "a_11,a1_1\n1,2\n")) == {"a_11": [1], "a1_1": [2]}
    np.savez("a.npz", a_11=[1.0])
    for name in ("a.npz", written("a.csv", "a_11,b\n1,2\n"), written("a.json", '[{"a_11": 1}]')):
        assert "'a_11' could be for the input" in refusal("predict", model, name)
    assert predict(model, "a.csv", "--columns", "a1_1=a_11") == {"a_11": [1], "a1_1": [1]}


def test_the_delimiter_can_be_given(tmp_path, predict, refusal):
    texts = freeze(tmp_path / "t", tf.identity, x=tf.TensorSpec([None], tf.string))
    assert "--delimiter" in refusal("predict", texts, written("a.csv", "x\nDrama|War\nCrime|Noir\n"))
    assert predict(texts, "a.csv", "--delimiter", "comma") == {"y": ["Drama|War", "Crime|Noir"]}
    assert predict(texts, written("a.txt", "Well, no\n"), "--no-header", "--delimiter", "tab") == {"y": ["Well, no"]}
