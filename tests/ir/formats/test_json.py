import json as plain

import pytest

from quantsat.ir.core import MAX_NESTING, Operation, Value
from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.formats import json
from quantsat.ir.types import F32
from quantsat.ir.verify import verify
from tests.ir.shorthand import build, wire

EVERY_FIELD = {
    "version": 1,
    "ops": [
        {
            "name": "func.func",
            "properties": {"sym_name": '"f"', "function_type": "(f32) -> f32"},
            "attributes": {"my.note": "unit"},
            "regions": [
                {
                    "blocks": [
                        {
                            "arguments": [{"id": "x", "type": "f32", "location": "a.py:1"}],
                            "ops": [{"name": "cf.br", "successors": ["first"]}],
                        },
                        {"label": "second", "ops": [{"name": "func.return", "operands": ["y/0"]}]},
                        {
                            "label": "first",
                            "ops": [
                                {
                                    "name": "my.op",
                                    "operands": ["x", "x"],
                                    "results": [{"id": "y/0", "type": "f32"}],
                                    "regions": [{}, {"blocks": [{}]}],
                                    "location": "modèle.py:12",
                                },
                                {"name": "cf.br", "successors": ["second"]},
                            ],
                        },
                    ]
                }
            ],
        }
    ],
    "resources": {"weights": {"data": "AAECAw==", "alignment": 4}},
}


def nest(depth):
    before, after = '{"name": "my.nest", "regions": [{"blocks": [{"ops": [', "]}]}]}"
    return '{"ops": [' + before * depth + '{"name": "my.leaf"}' + after * depth + "]}"


def test_every_field_survives_with_uses_ahead_of_definitions():
    module = json.read(plain.dumps(EVERY_FIELD))
    verify(module)
    assert plain.loads(json.write(module)) == EVERY_FIELD
    assert bytes(module.resources["weights"].data) == bytes(range(4))


def test_new_values_get_ids_that_no_kept_value_has():
    module = build("""
        func @f(%1: f32)
          %0 = arith.negf %1 : f32
          func.return
    """)
    entry = module.body.first.regions[0].blocks[0]
    for _ in range(2):
        entry.prepend(Operation("my.new", results=[Value(F32)]))
    json.write(module)
    assert [op.result.id for op in entry if op.results] == ["2", "3", "0"]


def test_ids_may_repeat_across_functions_and_initializers():
    body = "\n  %x = my.op : f32\n  util.return\n"
    module = build(f"util @f(){body}util @g(){body}util.initializer{body}util.initializer{body}")
    assert len(list(json.read(json.write(module)).walk())) == 12


def test_a_blob_comes_from_the_resolver():
    text = plain.dumps({"resources": {"w": {"blob": "a" * 64}}})
    assert json.read(text, {"a" * 64: b"bytes"}.get).resources["w"].data == b"bytes"


@pytest.mark.parametrize(
    ("text", "message", "location"),
    [
        ('{"ops": [', "invalid JSON.*too early", "line 1, column 10"),
        ('{"ops":\r\n  [,]}', "invalid JSON: invalid character at ',]}'", "line 2, column 4"),
        (b'{"ops": [{"name": "\xe9"}]}', "Invalid UTF-8", None),
        ("[]", "Expected `object`, got `array`", None),
        ('{"version": 2}', "version 1, not 2", "version"),
        ('{"ops": [{"name": "a.b", "operand": []}]}', "unknown field `operand`", "ops.0"),
        (
            '{"ops": [{"name": "a.b", "attributes": {"m": "", "n": 1, "o": 1}}]}',
            "`str`",
            "ops.0.attributes.n",
        ),
        ('{"ops": [{"name": "\udc80"}]}', "not Unicode", None),
        ('{"ops": [{"name": "a.b", "operands": ["x"], "location": "m:3"}]}', "undefined", "m:3"),
        ('{"resources": {"w": {}}}', "exactly one", "resources.w"),
        ('{"resources": {"w": {"data": "é"}}}', "base64", "resources.w"),
        ('{"resources": {"w": {"blob": "../secret"}}}', "regex", "resources.w.blob"),
        (f'{{"resources": {{"w": {{"blob": "{"0" * 64}"}}}}}}', "only a service", "resources.w"),
    ],
)
def test_bad_json_names_cause_and_place(text, message, location):
    with pytest.raises(InputError, match=message) as caught:
        json.read(text)
    assert caught.value.location == location


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%x = my.op : f32", "repeats the id 'x'"),
        ("my.nest\n    %x = my.op : f32", "repeats the id 'x'"),
        ("%y = my.op : tensor<4x>", "gives 'y' an invalid type"),
        ("my.op %outer", "undefined value 'outer'"),
        ("cf.br ^nowhere", "'nowhere', which is no block"),
        ("cf.br ^a\n  ^a\n  cf.br ^a\n  ^a\n  cf.br ^a", "two blocks labelled 'a'"),
    ],
)
def test_bad_names_are_refused(body, message):
    with pytest.raises(InputError, match=message):
        json.read(plain.dumps(wire(f"%outer = my.op : f32\nfunc @f(%x: f32)\n  {body}")))


def test_nesting_up_to_the_limit_works():
    assert plain.loads(json.write(json.read(nest(MAX_NESTING))))["ops"]


@pytest.mark.parametrize("depth", [MAX_NESTING + 1, 100, 10_000])
def test_deeper_nesting_is_refused(depth):
    with pytest.raises(LimitError, match=str(MAX_NESTING)):
        json.read(nest(depth))
