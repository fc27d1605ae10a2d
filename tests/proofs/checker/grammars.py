"""The grammars of generated programs, and the definitions that those programs use.

A grammar maps each nonterminal to its forms, which `;` separates, and in which `<name>` is a nonterminal. The
forms before `||` end the recursion. Each variable of `PARAMETERS` that a program mentions is a parameter.
"""

PRELUDE = """
import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from icontract import ensure, require
from numpy.typing import NDArray

from provenn_spec import Bools, FloatRows, Floats, Int32s, Ints, claim, decreases, ghost, invariant

TABLE = [3, -1, 2]
ROWS = [[1, 2], [], [0]]
LIMITS = (2, 5)
SCALE = 3

class Point(NamedTuple):
    row: int
    weight: float = 0.5

def shift(value, offset=2, *, factor=1):
    return (value + offset) * factor

def get_first(items=TABLE):
    return items[0]

def push(items, value):
    items.append(value)
    return len(items)

def get_same(items):
    return items

def find_index(items, value):
    for index, item in enumerate(items):
        if item == value:
            return index
    return None

def add_up_to(count):
    decreases(lambda: count)
    return 0 if count <= 0 else count + add_up_to(count - 1)

def add_items(items):
    return items[0] + add_items(items[1:]) if items else 0

def is_even(count):
    return True if count == 0 else is_odd(count - 1)

def is_odd(count):
    return False if count == 0 else is_even(count - 1)

def count_down(count):
    return [count] + count_down(count - 1) if count > 0 else []

def increment_from(items, start):
    if start < len(items):
        items[start] += 1
        increment_from(items, start + 1)

def apply_twice(function, value):
    return function(function(value))

@require(lambda value: value >= -1)
@ensure(lambda value, result: result >= value)
def double(value: int) -> int:
    return 2 * value

def clamp(value, upper):
    if value < 0:
        return 0
    return value if value < upper else upper

def swap(items, first, second):
    items[first], items[second] = items[second], items[first]
"""

PARAMETERS = {
    **{"a": "int", "b": "int", "p": "bool", "x": "float", "y": "float", "q": "Fraction"},
    **{"xs": "list[int]", "ys": "list[int]", "fs": "list[float]", "grid": "list[list[int]]"},
    **{
        "maybe": "int | None",
        "number": "int | float",
        "maybe_xs": "list[int] | None",
        "seq": "Sequence[int]",
    },
    **{"optionals": "list[int | None]", "sequences": "list[Sequence[int]]"},
    **{"pair": "tuple[int, float]", "point": "Point", "ts": "tuple[int, ...]"},
    **{"pairs": "list[tuple[int, int]]", "vector": "NDArray[np.float64]", "other": "NDArray[np.float64]"},
    **{"counts": "NDArray[np.int64]", "matrix": "np.ndarray[tuple[int, int], np.dtype[np.float64]]"},
    **{
        "us": "Floats",
        "vs": "Floats",
        "ks": "Ints",
        "narrow": "Int32s",
        "flags": "Bools",
        "rows": "FloatRows",
    },
}

COMMON_GRAMMAR = {
    "small": "0; 1; 2; 3; -1; -2",
    "order": "<; <=; ==; !=; >; >=",
    "extremum": "min; max",
    "update": "+=; -=; *=",
    "float_literal": "0.0; 1.0; -2.5; 0.1; 0.5; 3.0; 1e308; 5e-324; math.inf; -math.inf; math.nan",
    "int_name": "a; b; c",
    "float_name": "x; y",
}

PYTHON_GRAMMAR = COMMON_GRAMMAR | {
    "index": "0; 0; -1; 1; -2; a % 2 || 0; -1; <int> % 2; <int>; <bool>",
    "slice": ":; 1:; :-1; ::-1; ::2 || <int>:; :<int>; <int>:<int>; <int>:<int>:2; <int>:<int>:-1; <int>::-2",
    "range": (
        "range(3); range(a % 4); range(len(<list_name>)) || range(<int> % 5); range(<small>, <int> % 6); "
        "range(<int> % 6, <small>, -1); range(<small>, <int> % 7, 2); range(<int> % 7, -2, -3); "
        "reversed(range(<int> % 4)); reversed(range(1, <int> % 8, 3))"
    ),
    "iterable": (
        "<list>; <range> || <list>; <list>; <range>; <tuple>; <sequence>; reversed(<list>); <int_array>"
    ),
    "pair_iterable": (
        "enumerate(<list>); pairs || enumerate(<iterable>, <small>); zip(<iterable>, <iterable>); "
        "pairwise(<list>[:]); <pair_list>; zip(<list>, <list>, strict=True)"
    ),
    "item": (
        "v; v * v; v + a || v - <int>; <int> // v; (v if <bool> else <int>); <list>[v]; <extremum>(v, <int>)"
    ),
    "test": "v > 0; v % 2; v != a || v <order> <int>; v in <list>; <bool>; 6 // v > 1; v > 0 and <bool>",
    "int": (
        "<int_name>; <int_name>; <small>; <small>; len(<list>); SCALE || (<int> + <int>); (<int> - <int>); "
        "(<int> * <int>); (<int> // (<int> or 2)); (<int> % (<int> or -3)); (<int> // <int>); (-<int>); "
        "(~int(<int>)); (<int> & 6); (<int> | 5); (<int> ^ 3); (<int> << <int> % 4); (<int> >> <small>); "
        "(<int>) ** 2; (<small>) ** (<int> % 4); abs(<int>); <extremum>(<int>, <int>); <extremum>(<list>); "
        "divmod(<int>, <int> or 3)[<index>]; <extremum>(<iterable>, default=<int>); "
        "<extremum>((<item> for v in <iterable> if <test>), default=0); sum(<iterable>); sum(<list>, <int>); "
        "sum(<item> for v in <iterable>); sum(<test> for v in <list> if <test>); "
        "sum(v * w for v, w in <pair_iterable>); (<int> if <bool> else <int>); (<int> and <int>); "
        "(<int> or <int>); (<bool> + <int>); int(<bool>); <list>[<index>]; <list>[<index>]; "
        "<list>.count(<int>); <list>.index(<int>); LIMITS[<index>]; int(<float>); math.floor(<mixed>); "
        "math.floor(<int>); math.ceil(<fraction>); int(<fraction>); <nested>[<index>][<index>]; "
        "len(<nested>); <tuple>[<index>]; len(<tuple>); <sequence>[<index>]; len(<sequence>); <record>[0]; "
        "point.row; (<optional> or <int>); (0 if maybe is None else maybe); <pair_list>[<index>][<index>]; "
        "<int_array>[<small>]; int(<int_array>.sum()); len(<array>); <matrix>.shape[1]; <matrix>.size; "
        "<call>; <call>; <call>"
    ),
    "call": (
        "shift(a); get_first() || shift(<int>, factor=<small>); shift(offset=<int>, value=<int>); "
        "get_first(<list>); add_up_to(<int> % 4); add_items(<list>); double(<int>); "
        "apply_twice(lambda v: <item>, <int>); inner(<int>); apply_twice(shift, <int>); "
        "(lambda v, w=<int>: <item> + w)(<int>); inner(<int>, <int>)"
    ),
    "bool": (
        "p; a <order> b; True; False || (<int> <order> <int>); (<int> <order> <int> <order> <int>); "
        "(not <bool>); (<bool> and <bool>); (<bool> or <bool>); (bool(<bool>) ^ bool(<bool>)); "
        "(bool(<bool>) & p); (not <list>); bool(<int>); (<int> in <iterable>); (<int> not in <list>); "
        "(<list> <order> <list>); (<list_name> is <list>); all(<test> for v in <iterable>); "
        "any(<test> for v in <iterable> if <test>); any(<list>); all(<iterable>); "
        "all(v <order> w for v, w in <pair_iterable>); any(v == w for v in <list> for w in <iterable>); "
        "(sorted(<list>) == <list>); (sorted(<list>) <order> sorted(<list>)); (<float> <order> <float>); "
        "(<float> <order> <int>); (<fraction> <order> <float>); (<int> <order> <fraction>); "
        "math.isnan(<float>); math.isinf(<float>); math.isfinite(<float>); (<float> in <float_list>); "
        "(<float_list> <order> <float_list>); (<tuple> <order> <tuple>); (<sequence> == <list>); "
        "(<sequence> == <tuple>); isinstance(<sequence>, tuple); (<optional> is None); "
        "(<optional> == <int>); isinstance(<mixed>, int); (<mixed> <order> <mixed>); "
        "(<record> <order> <record>); (<nested> <order> <nested>); (<list> in <nested>); "
        "((<int>, <int>) in <pair_list>); is_even(<call> % 4); (<float> in <array>); bool(np.isnan(<float>))"
    ),
    "float": (
        "<float_name>; <float_name>; <float_literal> || (<float> + <float>); (<float> - <int>); "
        "(<float> * <float>); (<float> / <float>); (<int> / (<int> or 3)); (-<float>); abs(<float>); "
        "float(<int>); <extremum>(<float>, <float>); math.sqrt(abs(<float>)); math.fabs(<float>); "
        "math.nextafter(<float>, <float>); (<float>) ** 2; math.pow(abs(<float>), 1.5); "
        "(<float> if <bool> else <float>); (<float> or <float>); <float_list>[<index>]; "
        "<extremum>(<float_list>); sum(<float_list>); float(<fraction>); (<fraction> + <float>); "
        "<record>[1]; point.weight; <array>[<small>]; <array>[<small>]; <array>.<extremum>(); "
        "<matrix>[<small>, <small>]; <matrix>[0][-1]; float(<array>[0]); sum(<array>); (<mixed> * 1.5); "
        "<extremum>(<array>)"
    ),
    "fraction": (
        "q; q; Fraction(1, 3); Fraction(a) || (<fraction> + <fraction>); (<fraction> * <int>); "
        "(<int> - <fraction>); (<fraction> / <fraction>); Fraction(<int>, <int>); Fraction(<float>); "
        "abs(<fraction>); (-<fraction>); (<fraction>) ** 2; <extremum>(<fraction>, <fraction>); "
        "sum(v * q for v in <list> if <test>)"
    ),
    "mixed": (
        "number; number; a; p || (<int> if <bool> else <float>); <extremum>(<mixed>, <float>); "
        "(<mixed> + <mixed>); abs(<mixed>); (<bool> or <int>); (-<mixed>); <extremum>(<bool>, <int>); "
        "[<int>, <float>, <bool>][<index>]; (<mixed> * <fraction>)"
    ),
    "optional": (
        "maybe; maybe; None || (<int> if <bool> else None); find_index(<list>, <int>); "
        "(<optional> and <int>); <extremum>(<list>, default=None); [None, <int>][<index>]; "
        "optionals[<index>]; optionals[0]"
    ),
    "list_name": "xs; xs; ys; zs",
    "list": (
        "<list_name>; <list_name>; <list_name>; <list_name>; [a, 1]; TABLE[:] || <list>[<slice>]; "
        "(<list> + <list>); (<list> * (<int> % 3)); (<list> * min(<int>, 2)); [<int>, <int>]; "
        "[*<iterable>, <int>]; list(<iterable>); sorted(<list>); <list>.copy(); "
        "sorted(<iterable>, reverse=bool(<bool>)); [<item> for v in <iterable>]; "
        "[<item> for v in <iterable> if <test>]; [v + w for v, w in <pair_iterable>]; "
        "[v * w for v in <list> if <test> for w in <range>]; (<list> if <bool> else <list>); "
        "(<list> or <list>); get_same(<list>); <nested>[<index>]; [v for row in <nested> for v in row]; "
        "[sum(row) for row in <nested>]; count_down(<call> % 3); <int_array>.tolist(); "
        "(maybe_xs or [<optional> or 0])"
    ),
    "float_list": (
        "fs; fs; [x, 1.0] || <float_list>[<slice>]; (<float_list> + <float_list>); sorted(<float_list>); "
        "[v * <float> for v in <float_list>]; [v for v in <float_list> if v <order> <float>]; "
        "<array>.tolist(); ([<float>] * 2)"
    ),
    "nested": (
        "grid; grid; table || <nested>[<slice>]; [<list>, <list>]; ([<list>] * 2); "
        "[[0] * 2 for _ in <range>]; [row[<slice>] for row in <nested>]; [row for row in <nested> if row]; "
        "(<nested> + <nested>); [list(row) for row in ROWS]"
    ),
    "tuple": (
        "ts; ts; (a, b); () || tuple(<iterable>); <tuple>[<slice>]; (<tuple> + <tuple>); (<int>,); "
        "(<tuple> * 2); (<tuple> if <bool> else <tuple>); tuple(<item> for v in <iterable>); divmod(<int>, 3)"
    ),
    "sequence": (
        "seq; seq; sequences[0] || <sequence>[<slice>]; (<sequence> + <sequence>); "
        "(<sequence> if <bool> else <list>); (<sequence> * 2)"
    ),
    "record": (
        "pair; point || Point(<int>); Point(weight=<float>, row=<int>); (<int>, <float>); "
        "<extremum>(<record>, <record>)"
    ),
    "pair_list": (
        "pairs || list(<pair_iterable>); sorted(<pair_list>); <pair_list>[<slice>]; "
        "[<extremum>(<pair_list>)]; [(w, v) for v, w in <pair_iterable> if <test>]; "
        "sorted(<pair_list>, reverse=True)"
    ),
    "array_name": "vector; vector; other",
    "array": (
        "<array_name> || <array>[<slice>]; <array>[<slice>]; <array>.copy(); <matrix>[<small>]; "
        "<matrix>[:, <small>]; np.zeros(<int> % 4); np.full(2, <float>); np.zeros_like(<array>); "
        "(<array> if <bool> else <array>); np.ones(3)"
    ),
    "int_array": (
        "counts || <int_array>[<slice>]; <int_array>.copy(); np.zeros(3, dtype=np.int64); np.full(2, <int>)"
    ),
    "matrix": (
        "matrix || <matrix>[<slice>]; <matrix>[<slice>, <slice>]; <matrix>.copy(); np.ones((2, <int> % 3))"
    ),
    "result": (
        "<int>; <int>; <bool>; <list>; <float>; <fraction>; <mixed>; <optional>; <float_list>; <nested>; "
        "<tuple>; <sequence>; <record>; <pair_list>; <array>; <int_array>; <matrix>; <matrix>.tolist(); "
        "<call>"
    ),
    "statement": (
        "<int_name> = <int>; <int_name> <update> <int>; c += <int>; p = <bool>; a, b = b, <int>; "
        "<list_name> = <list>; <list_name>[<index>] = int(<int>); <list_name>[<index>] <update> int(<int>); "
        "<list_name>.append(int(<int>)); <list_name>.extend(<list>); <list_name> += <list>; "
        "<list_name>.insert(<int>, a % 5); c = <list_name>.pop(); "
        "c += <list_name>.pop(<index>) + len(<list_name>); <list_name>.reverse(); <list_name>.sort(); "
        "<list_name>.sort(reverse=bool(<bool>)); del <list_name>[<index>]; del <list_name>[<int>:<int>]; "
        "<list_name>[<int>:<int>] = <list>; xs, ys = ys, xs; xs[0], ys[-1] = ys[-1], xs[0]; a, b = <list>; "
        "c = len(xs) + push(<list_name>, 1) + xs[-1]; c = sum(xs + [push(ys, 2)] + xs); a = xs[a % 2] = 1; "
        "b = (c := <int>) + c; assert <bool> or a; claim(lambda: <bool>); history = ghost(lambda: <list>); "
        "ghost(lambda: <int>); <float_name> = <float>; <float_name> <update> <float>; q = <fraction>; "
        "number = <mixed>; maybe = <optional>; fs.append(float(<float>)); fs[<index>] = float(<float>); "
        "<nested>[<index>].append(1); grid[<index>][<index>] = int(<int>); table[<index>][<index>] += 1; "
        "grid.append(<list>); table.append(<list>); grid[<index>] = <list>; <list_name> = <nested>.pop(); "
        "table = <nested>; ts += <tuple>; ts = <tuple>; seq = <sequence>; a, x = <record>; pair = <record>; "
        "pairs.append((a % 3, 1)); pairs.sort(); <nested>.append([]); <list_name> += <iterable>; "
        "optionals[<index>] = <optional>; <array>[<small>] = <float>; "
        "<array_name>[<small>] <update> <float>; <array>[<slice>] = <float>; <array>.fill(<float>); "
        "other = <array>; <matrix>[<small>, <small>] = <float>; <matrix>[<slice>, 0] = <int>; "
        "<int_array>[<small>] = <int>; counts[<small>] <update> <int>; "
        "increment_from(<list_name>, <call> % 2); "
        "other = np.empty(2)\nother[<small>] = <float>\nx = other[0]\nother[:] = x "
        "|| if <bool>:<block>; if <bool>:<block>\nelse:<block>; "
        "if <bool>:<block>\nelif <int>:<block>\nelse:<block>; if <bool>:\n    return <result>; "
        "if <bool> and a > 1:\n    raise ValueError; "
        "if <bool>:\n    late = <int>\nif <bool>:\n    c += late; for <int_name> in <iterable>:<loop>; "
        "for b in <iterable>:<loop>\nelse:<block>; for a, b in <pair_iterable>:<loop>; "
        "for step in <range>:\n    c += step<loop>\nc += step; for zs in <nested>:<loop>; "
        "for x in <float_list>:<loop>; for y in <array>:<loop>; for other in <matrix>:<loop>; "
        "fuel = 3\nwhile fuel > 0 and <bool>:\n    decreases(lambda: fuel)\n    fuel -= 1<loop>; "
        "fuel = 0\nwhile (fuel := fuel + 1) < 4:<loop>\nelse:<block>; "
        "for b in <range>:\n    invariant(lambda: <bool>)<loop>; "
        "if maybe is not None:\n    c += maybe + (<optional> or 0)<block>"
    ),
}

# The initial values of the locals that a program mentions. Each may mention those that follow it.
PYTHON_LOCALS = {
    "inner": "def inner(v, w=a):\n    return v * c + w + len(xs)",
    "table": (
        "table = [[a, 1], [2]]; table = [[0, 1]] * 2; table = [zs, xs]; table = [[v, 0] for v in range(2)]"
    ),
    "zs": "zs = [1, a]; zs = xs; zs = xs[:]; zs = []; zs = [0] * 3; zs = [v for v in xs if v]",
    "c": "c = 0; c = 1; c = a",
}

# A program uses the core nonterminals and a few of these groups, so that their forms meet often.
PYTHON_FEATURES = [
    "float float_name float_list",
    "float float_name fraction mixed",
    "optional",
    "nested",
    "tuple sequence",
    "float float_name record pair_list",
    "float float_name array array_name matrix",
    "int_array",
    "call",
]

KERNEL_GRAMMAR = COMMON_GRAMMAR | {
    "index": "0; 1; 0; -1; a % 2 || <int> % 2; clamp(<int>, 1); <int> & 1; <int>",
    "range": (
        "range(len(<array_name>)); range(3) || range(<int> % 5); range(1, <int> % 7, 2); "
        "range(<int> % 4, -1, -1)"
    ),
    "int": (
        "<int_name>; <int_name>; <small>; len(<array_name>); ks[<index>]; narrow[<index>] "
        "|| (<int> + <int>); (<int> - <int>); (<int> * <int>); (<int> // (<int> or 2)); "
        "(<int> % (<int> or -3)); (-<int>); abs(<int>); (<int> & 6); (<int> | 5); (<int> << <int> % 4); "
        "(<int> >> 1); (<int>) ** 2; <extremum>(<int>, <int>); (<int> if <bool> else <int>); "
        "(<bool> + <int>); int(<bool>); int(<float>); math.floor(<float>); clamp(<int>, <int>); "
        "len(rows[0]); SCALE; LIMITS[1]; (narrow[0] * narrow[1]); len(<array>); divmod(<int>, 3)[1]"
    ),
    "bool": (
        "p; a <order> b; flags[<index>] || (<int> <order> <int>); (<float> <order> <float>); "
        "(<float> <order> <int>); (not <bool>); (<bool> and <bool>); (<bool> or <bool>); (<bool> ^ <bool>); "
        "math.isnan(<float>); math.isfinite(<float>); (<int> <order> <int> <order> <int>); "
        "((<float>, <int>) <order> (<float>, <int>))"
    ),
    "float": (
        "<float_name>; <float_literal>; <array_name>[<index>]; rows[<index>][<index>] "
        "|| (<float> + <float>); (<float> - <int>); (<float> * <float>); (<float> / <float>); "
        "(<int> / (<int> or 3)); (-<float>); abs(<float>); float(<int>); <extremum>(<float>, <float>); "
        "math.sqrt(abs(<float>)); (<float>) ** 2; math.pow(abs(<float>), 1.5); "
        "(<float> if <bool> else <float>); (<float> if <bool> else <int>); <extremum>(<float>, <int>); "
        "<array>[<index>]; clamp(<float>, <float>)"
    ),
    "array_name": "us; us; vs",
    "array": "<array_name>; rows[<index>] || <array>[1:]; <array>[:<int>]; <array>[<int>:<int>]",
    "result": "<int>; <float>; <bool>",
    "statement": (
        "<int_name> = <int>; <int_name> <update> <int>; c += <int>; p = <bool>; a, b = b, <int>; "
        "<float_name> = <float>; <float_name> <update> <float>; x = <int>; <array>[<index>] = <float>; "
        "<array_name>[<index>] <update> <float>; <array_name>[<index>] = <int>; ks[<index>] = <int>; "
        "narrow[<index>] = <int>; narrow[<index>] <update> <int>; flags[<index>] = <bool>; "
        "rows[<index>][<index>] = <float>; swap(<array>, 0, 1); swap(ks, <int> % 2, 0); "
        "claim(lambda: <bool>); <array_name>[<int>:] = <float> "
        "|| if <bool>:<block>; if <bool>:<block>\nelse:<block>; for <int_name> in <range>:<loop>; "
        "for y in <array>:<loop>; for b, y in enumerate(<array>):<loop>; "
        "for b in <range>:\n    invariant(lambda: <bool>)<loop>; "
        "fuel = 3\nwhile fuel > 0 and <bool>:\n    fuel -= 1<loop>"
    ),
}
