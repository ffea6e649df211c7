"""Templates from the network: what they can do, and what they cannot."""

import json
import time
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vedette_gateway.intake.sources.templates import MAX_RESULT_CHARACTERS, Template, TemplateError

CONTENT = {"t": 21.46, "on": True, "none": None, "flags": 6, "a b": {"c": [1, 2]}, "text": "x" * 9000}


def render(text, content=CONTENT):
    return Template(text).render(json.dumps(content), content)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ value_json.t | is_defined }}", "21.46"),
        ("{{ value_json['a b'].c[1] }}", "2"),
        ("{{ value_json.t | float(0) | round(1) }}", "21.5"),
        ("{{ (float(value_json.t) * 10) | int }}", "214"),
        ("{{ '%.1f' | format(value_json.t) }}", "21.5"),
        ("{{ value_json.on }} {{ value_json.none }}", "True None"),
        ("{% set t = value_json.t %}{% if t > 20 %}ON{% elif t %}OFF{% endif %}", "ON"),
        ("{{ iif(value_json.flags | bitwise_and(2), 'ON', 'OFF') }}", "ON"),
        ("{{ value_json.get('t') if value_json.x is not defined }}", "21.46"),
        ("{{ value.split(',')[0].replace('{', '') | lower }}", '"t": 21.46'),
        ("{{ value_json.x | default('') }}", None),
        ("{{ value_json.x | is_defined }}", None),
        ("{{ value_json.t if value_json.flags == 7 else this.state }}", None),
    ],
)
def test_what_devices_announce(text, expected):
    assert render(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "{{ value_json.x | float(0) }}",
        "{{ value_json.none | int(0) }}",
        "{{ value_json.x | default(0) }}",
        "{% if value_json.leak %}ON{% else %}OFF{% endif %}",
    ],
)
def test_a_missing_value_never_becomes_zero_or_dry(text):
    assert render(text) is None


@pytest.mark.parametrize(
    "text",
    [
        "{% for x in value %}{{ x }}{% endfor %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% include 'x' %}",
        "{{ range(9) }}",
        "{{ value | center(999999999) }}",
        "{{ value.ljust(999999999) }}",
        "{{ '{0.__class__}'.format(value) }}",
        "{{ value.__class__.__mro__ }}",
        "{{ float.__globals__ }}",
        "{{ 'x' * 999999999 }}",
        "{{ '%999999999d' % 1 }}",
        "{{ '%999999999d' | format(1) }}",
        "{{ '%999999999d' is divisibleby 1 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ value | replace('x', value) }}",
        "{% set a = value %}" + "{% set a = a ~ a %}" * 40 + "{{ a | length }}",
        "{% set a = [value] %}" + "{% set a = [a, a] %}" * 40 + "{{ a }}",
        "{% set a = 99 %}" + "{% set a = a * a %}" * 40 + "{{ a }}",
        "{% set float = value.ljust %}{{ float(999999999) }}",
        "{{ " + "(" * 900 + "1" + ")" * 900 + " }}",
        "{{ value }}" * 200,
        "{{ value }}" * 20,
    ],
    ids=lambda text: text[:40],
)
def test_no_loop_escape_or_large_result(text):
    began = time.process_time()
    with suppress(TemplateError):
        assert render(text) is None
    assert time.process_time() - began < 1


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from(
            [*"()[],.|~*+-/%1 ", "value", "value_json", "text", "float", "round", "'a'", "9999", " if ", "set"]
        ),
        max_size=9,
    )
)
def test_any_expression_is_refused_or_gives_a_short_text(parts):
    with suppress(TemplateError):
        assert len(render("{{ " + "".join(parts) + " }}") or "") <= MAX_RESULT_CHARACTERS
