"""Bit-vector terms. A truth value is a term of one bit, and a float is its bits.

Terms that are built alike are one object, and each constructor normalises. A narrow operation and its
emulation in a wider word therefore mostly end as the same term, which no solver need look into.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, reduce
from weakref import WeakValueDictionary
from zlib import crc32


class UnmodelledError(Exception):
    """Why something has no meaning here, or would be too large."""


def signed(bits: int, width: int) -> int:
    return bits - (bits >> width - 1 << width)


FOLDS: dict[str, Callable[[int, int, int], int]] = {
    "add": lambda a, b, width: a + b,
    "sub": lambda a, b, width: a - b,
    "mul": lambda a, b, width: a * b,
    "and": lambda a, b, width: a & b,
    "or": lambda a, b, width: a | b,
    "xor": lambda a, b, width: a ^ b,
    "udiv": lambda a, b, width: a // b if b else 0,
    "urem": lambda a, b, width: a % b if b else a,
    "shl": lambda a, b, width: a << min(b, width),
    "lshr": lambda a, b, width: a >> min(b, width),
    "ashr": lambda a, b, width: signed(a, width) >> min(b, width),
    "eq": lambda a, b, width: a == b,
    "ult": lambda a, b, width: a < b,
    "slt": lambda a, b, width: signed(a, width) < signed(b, width),
}
"""The operations on two terms of one width. All are total."""

_TESTS = ("eq", "ult", "slt")
_BITWISE = ("and", "or", "xor")
_COMMUTATIVE = ("add", "mul", "eq", *_BITWISE)


def _method(op: str) -> Callable[["Term", "Term | int"], "Term"]:
    return lambda a, b: combine(op, a, b if isinstance(b, Term) else constant(b, a.width))


class Term:
    """`op` is one of `FOLDS`, or constant, variable, opaque, element, ite, concat, extract or sext."""

    __slots__ = ("__weakref__", "args", "name", "number", "op", "parts", "rank", "width")

    def __init__(self, op: str, width: int, args: tuple["Term", ...], number: int, name: str) -> None:
        self.op, self.width, self.args, self.name = op, width, args, name
        self.number = number
        """A constant's bits, or the lowest bit that an extract takes."""
        self.rank: int = hash((crc32((op + name).encode()), width, number, *[arg.rank for arg in args]))
        """Orders operands in the same way in every process."""
        self.parts: dict[tuple[int, int], Term] = {}

    __add__, __sub__, __mul__ = _method("add"), _method("sub"), _method("mul")
    __radd__, __rmul__ = __add__, __mul__
    __and__, __or__, __xor__ = _method("and"), _method("or"), _method("xor")
    __floordiv__, __mod__ = _method("udiv"), _method("urem")
    __lshift__, __rshift__, ashr = _method("shl"), _method("lshr"), _method("ashr")
    eq, ult, slt = _method("eq"), _method("ult"), _method("slt")

    def __invert__(self) -> "Term":
        return self ^ -1

    def __neg__(self) -> "Term":
        return constant(0, self.width) - self

    def __bool__(self) -> bool:
        raise TypeError("a term has no truth value until it is evaluated")

    @property
    def known(self) -> int | None:
        return self.number if self.op == "constant" else None

    @property
    def sign(self) -> "Term":
        return self.bits(self.width - 1, 1)

    def bits(self, low: int, count: int) -> "Term":
        if count == self.width:
            return self
        if (low, count) not in self.parts:
            self.parts[low, count] = _extract(self, low, count)
        return self.parts[low, count]

    def zext(self, width: int) -> "Term":
        """Read as unsigned, at another width: a narrower one truncates."""
        return self.bits(0, width) if width <= self.width else concat([self, constant(0, width - self.width)])

    def sext(self, width: int) -> "Term":
        if width <= self.width or self.sign is FALSE:
            return self.zext(width)
        if self.op == "constant":
            return constant(signed(self.number, self.width), width)
        return _make("sext", width, self.args if self.op == "sext" else (self,))


_MADE: WeakValueDictionary[tuple[object, ...], Term] = WeakValueDictionary()


def _make(op: str, width: int, args: tuple[Term, ...] = (), number: int = 0, name: str = "") -> Term:
    key = (op, width, number, name, *map(id, args))
    term = _MADE.get(key)
    if term is None:
        term = _MADE[key] = Term(op, width, args, number, name)
    return term


@lru_cache(maxsize=1 << 13)
def constant(number: int, width: int) -> Term:
    """The cache keeps recent ones alive, as making one costs more than most operations."""
    return _make("constant", width, (), int(number) & (1 << width) - 1)


FALSE, TRUE = constant(0, 1), constant(1, 1)


def variable(name: str, width: int) -> Term:
    return _make("variable", width, name=name)


def opaque(name: str, width: int, *args: Term) -> Term:
    """An uninterpreted function: all that is known is that equal arguments give equal results."""
    return _make("opaque", width, args, name=name)


def element(name: str, width: int, *address: Term) -> Term:
    """Of an array that may hold anything. Unlike an `opaque` result, it is an input."""
    return _make("element", width, address, name=name)


def sized(number: Term | int, width: int) -> Term:
    return number.zext(width) if isinstance(number, Term) else constant(number, width)


def rebuilt(term: Term, args: Sequence[Term]) -> Term:
    """The same operation on other arguments."""
    if all(map(operator.is_, args, term.args)):
        return term
    match term.op:
        case "opaque" | "element":
            return _make(term.op, term.width, tuple(args), name=term.name)
        case "ite":
            return ite(*args)
        case "concat":
            return concat(args)
        case "extract":
            return args[0].bits(term.number, term.width)
        case "sext":
            return args[0].sext(term.width)
    return combine(term.op, *args)


def any_of(conditions: Iterable[Term]) -> Term:
    return reduce(operator.or_, conditions, FALSE)


def all_of(conditions: Iterable[Term]) -> Term:
    return reduce(operator.and_, conditions, TRUE)


def ite(condition: Term, yes: Term, no: Term) -> Term:
    if condition.width != 1 or yes.width != no.width:
        raise UnmodelledError("a selection among values of different widths")
    if condition is TRUE or yes is no:
        return yes
    if condition is FALSE:
        return no
    if _is_negation(condition):
        return ite(condition.args[0], no, yes)
    if yes is TRUE or yes is FALSE:
        return condition | no if yes is TRUE else ~condition & no
    if no is TRUE or no is FALSE:
        return ~condition | yes if no is TRUE else condition & yes
    return _make("ite", yes.width, (condition, yes, no))


def concat(pieces: Iterable[Term]) -> Term:
    """The least significant piece first."""
    joined: list[Term] = []
    for piece in (inner for one in pieces for inner in (one.args if one.op == "concat" else (one,))):
        last = joined[-1] if joined else None
        if last is not None and last.op == piece.op == "constant":
            joined[-1] = constant(last.number | piece.number << last.width, last.width + piece.width)
        elif (
            last is not None
            and last.op == piece.op == "extract"
            and (last.args, last.number + last.width) == (piece.args, piece.number)
        ):
            joined[-1] = last.args[0].bits(last.number, last.width + piece.width)
        else:
            joined.append(piece)
    return joined[0] if len(joined) == 1 else _make("concat", sum(one.width for one in joined), tuple(joined))


def _extract(x: Term, low: int, count: int) -> Term:
    if x.op == "constant":
        return constant(x.number >> low, count)
    if x.op == "extract":
        return x.args[0].bits(x.number + low, count)
    if x.op == "concat":
        pieces, start = [], 0
        for piece in x.args:
            first, end = max(low, start), min(low + count, start + piece.width)
            if first < end:
                pieces.append(piece.bits(first - start, end - first))
            start += piece.width
        return concat(pieces)
    if x.op == "sext":
        (inner,) = x.args
        first = min(low, inner.width - 1)
        return inner.bits(first, min(count, inner.width - first)).sext(count)
    if x.op == "ite":
        return ite(x.args[0], x.args[1].bits(low, count), x.args[2].bits(low, count))
    if x.op in _BITWISE or (low == 0 and x.op in ("add", "sub", "mul")):
        return combine(x.op, x.args[0].bits(low, count), x.args[1].bits(low, count))
    return _make("extract", count, (x,), low)


@lru_cache(maxsize=1 << 12)
def combine(op: str, a: Term, b: Term) -> Term:
    """Runs on concrete inputs ask the same again and again."""
    if a.width != b.width:
        raise UnmodelledError("an operation on values of different widths")
    width = 1 if op in _TESTS else a.width
    if a.op == b.op == "constant":
        return constant(FOLDS[op](a.number, b.number, a.width), width)
    if op in _COMMUTATIVE and (a.op == "constant", a.rank) > (b.op == "constant", b.rank):
        a, b = b, a
    simpler = _with_constant(op, a, b.number) if b.op == "constant" else _without_constant(op, a, b)
    if simpler is None and op in (*_TESTS, "udiv", "urem"):
        simpler = _narrowed(op, a, b)
    return _make(op, width, (a, b)) if simpler is None else simpler


def _with_constant(op: str, a: Term, k: int) -> Term | None:
    width, ones = a.width, (1 << a.width) - 1
    if k == 0 and op not in ("eq", "slt"):
        return FALSE if op == "ult" else constant(0, width) if op in ("mul", "and", "udiv") else a
    if op in ("mul", "udiv", "urem") and k & k - 1 == 0:
        shift = k.bit_length() - 1
        return a & k - 1 if op == "urem" else a << shift if op == "mul" else a >> shift
    if op in ("shl", "lshr") and k >= width:
        return constant(0, width)
    match op:
        case "shl":
            return concat([constant(0, k), a.bits(0, width - k)])
        case "lshr":
            return a.bits(k, width - k).zext(width)
        case "ashr":
            return a.bits(min(k, width - 1), max(width - k, 1)).sext(width)
        case "and" if k & k + 1 == 0:
            return a.bits(0, k.bit_length()).zext(width)
        case "or" if k == ones:
            return constant(k, width)
        case "add" | "xor" if a.op == op and a.args[1].op == "constant":
            return combine(op, a.args[0], constant(FOLDS[op](a.args[1].number, k, width), width))
        case "slt" if k == 0:
            return a.sign
        case "eq" if width == 1:
            return a if k else ~a
        case "eq" if a.op == "ite" and a.args[1].op == a.args[2].op == "constant":
            return ite(a.args[0], a.args[1].eq(k), a.args[2].eq(k))
    return None


def _without_constant(op: str, a: Term, b: Term) -> Term | None:
    if a is b and op in (*_BITWISE, *_TESTS, "sub"):
        return a if op in ("and", "or") else constant(op == "eq", 1 if op in _TESTS else a.width)
    if a.width == 1 and op in ("and", "or") and _are_opposite(a, b):
        return constant(op == "or", 1)
    if a.width == 1 and op == "or" and a.op == b.op == "and":
        # The two arms of a branch meet again.
        for shared, left in (a.args, a.args[::-1]):
            for other, right in (b.args, b.args[::-1]):
                if shared is other and _are_opposite(left, right):
                    return shared
    return None


def _is_negation(x: Term) -> bool:
    return x.op == "xor" and x.args[1] is TRUE


def _are_opposite(a: Term, b: Term) -> bool:
    return (_is_negation(a) and a.args[0] is b) or (_is_negation(b) and b.args[0] is a)


def _narrowed(op: str, a: Term, b: Term) -> Term | None:
    """The same operation without the upper bits that merely zero-extend or sign-extend both operands."""
    if op != "slt" and (width := max(significant(a), significant(b), 1)) < a.width:
        narrow = combine(op, a.bits(0, width), b.bits(0, width))
        return narrow if op in _TESTS else narrow.zext(a.width)
    if op in _TESTS and (width := max(_signed_width(a), _signed_width(b))) < a.width:
        return combine(op, a.bits(0, width), b.bits(0, width))
    return None


def significant(x: Term) -> int:
    """Its width without the upper bits that are plainly zero."""
    top = x.args[-1] if x.op == "concat" else x
    return x.width - top.width + top.number.bit_length() if top.op == "constant" else x.width


def _signed_width(x: Term) -> int:
    if x.op == "constant":
        return (~x.number % (1 << x.width) if x.sign is TRUE else x.number).bit_length() + 1
    return x.args[0].width if x.op == "sext" else x.width
