"""What cards, copies, editors and other programs do to a file. Each harm takes its bytes and a generator."""

import json
import re
import struct

_NUMBER = re.compile(rb"-?\d+(?:\.\d+)?")
_WORDS = b"nan inf -inf 1e308 -1e308 1e-320 0 -1 0.5 99999999999 4000000000 x null [] {} true \xff".split()
_WORDS += [b"", b'"', b'"x"', b"\0", b"\n", b"\r", b"9" * 400]
_FIELDS = [b"\0" * 8, b"\xff" * 8, b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0\0\0\x10", b"\0\0", b"\xff\xff"]
_FIELDS += [struct.pack("<d", value) for value in (float("nan"), float("inf"), 1e300, -1.0)]
_VALUES = [None, True, 0, -1, 0.5, 1e308, 10**30, float("nan"), float("inf"), "", "x", [], [[]], [1], {}]


def _place(data, rng):
    """Headers hold the counts and the offsets, so they get half of the harm."""
    return rng.randrange(min(len(data), rng.choice((400, len(data)))) or 1)


def cut_off(data, rng):
    return data[: _place(data, rng)]


def zeroed_to_the_end(data, rng):
    return cut_off(data, rng).ljust(len(data), b"\0")


def bit_flipped(data, rng):
    at = _place(data, rng)
    return data[:at] + bytes(byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1]) + data[at + 1 :]


def field_overwritten(data, rng):
    at, field = _place(data, rng), rng.choice(_FIELDS)
    return data[:at] + field + data[at + len(field) :]


def line_dropped_or_doubled(data, rng):
    lines = data.split(b"\n")
    at = rng.randrange(len(lines))
    return b"\n".join(lines[:at] + [lines[at]] * rng.choice((0, 2)) + lines[at + 1 :])


def number_replaced(data, rng):
    found = _NUMBER.search(data, _place(data, rng))
    return data[: found.start()] + rng.choice(_WORDS) + data[found.end() :] if found else data


def value_replaced(data, rng):
    """In JSON, any value at any depth becomes one of another type."""
    try:
        holder = root = [json.loads(data)]
    except ValueError:
        return number_replaced(data, rng)
    key = 0
    while isinstance(inner := holder[key], list | dict) and inner and rng.random() < 0.85:
        holder, key = inner, rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
    holder[key] = rng.choice(_VALUES)
    return json.dumps(root[0]).encode()


_HARMS = [cut_off, zeroed_to_the_end, line_dropped_or_doubled]
_HARMS += 2 * [bit_flipped, field_overwritten, number_replaced, value_replaced]


def damaged(data, rng):
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        data = rng.choice(_HARMS)(data, rng)
    return data
