"""Finds the equations in plain text, and computes their sides exactly."""

import ast
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from pipeline.strategy.reading.verdicts import Unreadable, Wrong

CONSTANT = -1
LARGEST_BITS = 4096
MOST_TERMS = 300  # on one side

Linear = dict[int, Fraction]  # the coefficient of each variable x1, x2..., and the term CONSTANT

_ATOM = r"(?<!\w)\d++(?:\.\d++|_\d++)?(?![^\Wx])|(?<![^\W\d])x\d++(?!\w)"
_TERM = rf"(?:[-+(] ?){{0,20}}+(?:{_ATOM})(?: ?\))*+"
# "2x1", "(1/2) x1", "2(3+4)" and "2 (x1 + 1)" are products, and "= 15 (1)" is not.
_IMPLIED_TIMES = r" ?(?=x\d)|(?: (?=[^)]{0,80}x\d))?(?=\([-+*/^\dx. (]{1,80}\))"
_SIDE = rf"{_TERM}(?:(?: ?(?://|[-+*/^%]|mod) ?|{_IMPLIED_TIMES}){_TERM})*+"
_CHAIN = re.compile(rf"{_SIDE}(?: ?= ?{_SIDE})*+")
_BETWEEN_VALUES = re.compile(r"(= ?-?[\d./()]{1,40}) (?=x\d{1,9} ?=)")  # "x1 = 2 x2 = 3" is two equations
_CUT_BEFORE = re.compile(r"[-+*/^] ?\Z")
_CUT_AFTER = re.compile(r" ?[-+*/^] ?(?:[^\Wa]\b|\w*\d)")  # by a letter that stands for a number
_LABEL = re.compile(r"\b(?:base|column|digit|eq|equation|index|place|position|row) ?\Z", re.IGNORECASE)
_TOO_LARGE = "It computes a number far larger than any that the problem needs."


class Side(NamedTuple):
    text: str  # without spaces
    value: Linear

    @property
    def number(self) -> Fraction:
        """Its value, if it has no variables."""
        return self.value.get(CONSTANT, Fraction(0))

    @property
    def variables(self) -> set[int]:
        return self.value.keys() - {CONSTANT}

    @property
    def is_lone(self) -> bool:
        """Whether it is one number, with no arithmetic."""
        return re.fullmatch(r"[-+(]{0,3}[\d.]+\)?", self.text) is not None


class Chain(NamedTuple):
    """Two or more sides with equals signs between them."""

    text: str
    start: int
    end: int
    sides: list[Side]


def chains(text: str) -> Iterator[Chain]:
    """Yield each equation. A side that words cut short, as in "carry + 2 + 3 = 6", is left out."""
    for found in _CHAIN.finditer(_BETWEEN_VALUES.sub(r"\1;", text)):
        if "=" not in found[0]:
            continue
        # The parentheses of a remark may open before the first side, and close after the last.
        first, *_, last = found[0].split("=")
        opened = "(" * (first.count("(") - first.count(")"))
        closed = ")" * (last.count(")") - last.count("("))
        start = found.start() + len(opened) * first.startswith(opened)
        end = found.end() - len(closed) * last.endswith(closed)
        written, before = text[start:end].replace(" ", "").split("="), text[max(0, start - 12) : start]
        is_label = _LABEL.search(before) and "x" not in first
        if is_label or _CUT_BEFORE.search(before) or re.match(r"\+.*[-+*/]", first):
            del written[0]
        if _CUT_AFTER.match(text, end):
            del written[-1]
        if len(sides := [Side(side, value) for side in written if (value := _computed(side))]) > 1:
            yield Chain(text[start:end], start, end, sides)


def combined(first: Linear, second: Linear, weight: Fraction | int) -> Linear:
    """Return first + weight * second."""
    return first | {key: _bounded(first.get(key, 0) + weight * term) for key, term in second.items()}


def _bounded(value: Fraction) -> Fraction:
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > LARGEST_BITS:
        raise Wrong(_TOO_LARGE)
    return value


def _computed(side: str) -> Linear | None:
    """Return the value of a side, or None unless it is whole. It is parsed, and never run."""
    pieces = re.split(r"(x\d+|[\d._]+)", side.replace("mod", "%"))
    if len(atoms := pieces[1::2]) > MOST_TERMS or len(re.findall(r"[-+(]", side)) > MOST_TERMS:
        raise Unreadable("It holds an equation that is too long to check.")
    pieces[1::2] = (f"(v{place})" for place in range(len(atoms)))
    source = "".join(pieces).replace(")(", ")*(").replace("^", "**")

    def value(node: ast.expr) -> Linear:
        match node:
            case ast.Name(name):
                atom = atoms[int(name[1:])]
                return {int(atom[1:]): Fraction(1)} if atom[0] == "x" else {CONSTANT: _number(atom)}
            case ast.UnaryOp(sign, operand):
                return combined({}, value(operand), -1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, operator, right):
                return _applied(operator, value(left), value(right))
        raise SyntaxError

    try:
        return value(ast.parse(source, mode="eval").body)
    except SyntaxError:
        return None
    except ZeroDivisionError:
        raise Wrong("It divides by zero.") from None


def _applied(operator: ast.operator, left: Linear, right: Linear) -> Linear:
    """Return the result of one operation. Raises Unreadable unless that is linear in the variables."""
    first, second = (side[CONSTANT] if side.keys() == {CONSTANT} else None for side in (left, right))
    match operator:
        case ast.Add() | ast.Sub():
            return combined(left, right, 1 if isinstance(operator, ast.Add) else -1)
        case ast.Mult() if first is not None:
            return combined({}, right, first)
        case ast.Mult() | ast.Div() if second is not None:
            return combined({}, left, second if isinstance(operator, ast.Mult) else 1 / second)
        case ast.FloorDiv() | ast.Mod() if first is not None and second is not None:
            return {CONSTANT: Fraction(divmod(first, second)[isinstance(operator, ast.Mod)])}
        case ast.Pow() if first is not None and second is not None and second.denominator == 1:
            if abs(second) * max(abs(first.numerator), first.denominator).bit_length() > LARGEST_BITS:
                raise Wrong(_TOO_LARGE)
            return {CONSTANT: first ** int(second)}
    raise Unreadable("It holds an equation that is not linear, and cannot be checked.")


def _number(text: str) -> Fraction:
    digits, _, base = text.partition("_")
    try:
        return Fraction(digits if "." in digits else int(digits, int(base or 10)))
    except ValueError:
        raise Wrong(f"{text} is not a number in base {base}.") from None
