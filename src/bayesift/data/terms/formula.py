"""The right side of a model formula, in R's notation, as a list of terms."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from bayesift.data import limits
from bayesift.data.names import Lookup, listing
from bayesift.data.terms import expressions
from bayesift.data.terms.expressions import Expression
from bayesift.errors import InputError
from bayesift.messages import Message, Setting, quote, say

_TOKEN = re.compile(
    r"""\s*(?:(?P<quoted>`[^`]+`)
    |(?P<label>"[^"]*"|'[^']*')
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?![\w.]))
    |(?P<name>[^\s`+\-*/^:(),~<>=!'"\[\]{}|&;%$@\\]+)
    |(?P<sign>\*\*|[<>=!]=|\S))""",
    re.VERBOSE,
)
_ALLOWED = (*expressions.FUNCTIONS, "I", "spline", "C", "factor")
_SPLINE_DF = 3

# What people write in a formula out of habit from R.
_CALL = re.compile(r"(?<![\w.])(?:\w+::)?(?P<function>[A-Za-z][\w.]*)\(\s*(?=(?P<arguments>[^()]{0,200}))")
_RANDOM_EFFECT = re.compile(r"\|\s*(?P<group>[\w.]+)\s*\)")
_NESTED_EFFECTS = re.compile(r"\|\s*[\w.]+\s*/|\|[^|]*\)[^|]*\([^|]*\|")
_KEYWORDS = {"strata": "strata", "strat": "strata", "cluster": "cluster", "frailty": "cluster", "tt": "varying"}
_SPLINES = frozenset({"ns", "nsk", "bs", "rcs", "s", "cr", "pspline", "poly", "pol", "fp"})
_FACTORS = frozenset({"as.factor", "ordered", "relevel", "catg"})


@dataclass(frozen=True)
class Part:
    """One side of an interaction, or the whole of any other term."""

    label: str = field(compare=False)
    expression: Expression
    kind: Literal["plain", "factor", "spline"] = "plain"
    df: int = 0


Term = tuple[Part, ...]
_Terms = dict[frozenset[Part], Term]
"""In the order written, and once each: a:b and b:a are one term."""


CodeOf = Callable[[str, str, bool], float]
"""Given a column, one of its labels and whether their order matters, the number that stands for that label."""


def parse(text: str, columns: Lookup, others: Sequence[str], code_of: CodeOf) -> tuple[list[Term], set[str]]:
    """A formula's terms, and the columns that it names outright. A dot stands for `others`."""
    advice = "Give the terms as a list, or use `.` for all other columns."
    limits.check(len(text), limits.FORMULA_LENGTH, "The formula has {} characters", advice, "terms")
    if our_spelling := _advice_on_habit(text):
        raise _unreadable(text, our_spelling)
    parser = _Parser(text, columns, others, code_of)
    return parser.formula(), parser.named


def _unreadable(text: str, reason: Message) -> InputError:
    return InputError("Cannot read the formula {formula}: {reason}.", about="terms", formula=quote(text), reason=reason)


class _Parser:
    """Recursive descent, with one method for each level of precedence."""

    def __init__(self, text: str, columns: Lookup, others: Sequence[str], code_of: CodeOf) -> None:
        self.code_of = code_of
        self.text = text
        self.columns = columns
        self.others = others
        self.tokens = list(_TOKEN.finditer(text.rstrip()))
        self.at = 0
        self.depth = 0
        self.products = 0
        self.dots = 0
        self.named: set[str] = set()

    def formula(self) -> list[Term]:
        self._accept("~")
        if any(token["sign"] == "~" for token in self.tokens[self.at :]):
            raise self._error("give only the part after the ~, and name the outcome with its own option")
        terms = self._sum()
        if self._peek():
            raise self._unexpected()
        return list(terms.values())

    def _peek(self, ahead: int = 0) -> str:
        at = self.at + ahead
        return self.tokens[at][0].strip() if at < len(self.tokens) else ""

    def _kind(self) -> str | None:
        return self.tokens[self.at].lastgroup if self._peek() else None

    def _next(self) -> str:
        self.at += 1
        return self._peek(-1)

    def _accept(self, *signs: str) -> str:
        return self._next() if self._peek() in signs else ""

    def _error(self, reason: str, /, **facts: Any) -> InputError:
        return _unreadable(self.text, say(reason, **facts))

    def _unexpected(self) -> InputError:
        if not self._peek():
            return self._error("it ends too soon")
        return self._error(
            "{token} is out of place. Join terms with +, write arithmetic inside I(), "
            "and put a name that holds spaces or signs between backquotes, as in `heart rate`",
            token=quote(self._peek()),
        )

    def _too_deep(self) -> InputError:
        return self._error("it is nested more than {depth} deep, which is the limit", depth=limits.FORMULA_DEPTH)

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > limits.FORMULA_DEPTH:
            raise self._too_deep()
        yield
        self.depth -= 1

    @contextmanager
    def _brackets(self) -> Iterator[None]:
        self._next()
        with self._deeper():
            yield
        if not self._accept(")"):
            raise self._unexpected()

    def _sum(self) -> _Terms:
        terms = self._crossing()
        while sign := self._accept("+", "-"):
            if sign == "+":
                terms.update((key, term) for key, term in self._crossing().items() if key not in terms)
            elif self._peek() == "1":
                raise self._error("the intercept cannot be removed")
            else:
                for key in self._crossing():
                    terms.pop(key, None)
        return terms

    def _crossing(self) -> _Terms:
        terms = self._interaction()
        while self._accept("*"):
            right = self._interaction()
            terms = _union(terms, right, self._product(terms, right))
        return terms

    def _interaction(self) -> _Terms:
        terms = self._power()
        while self._accept(":"):
            terms = self._product(terms, self._power())
        return terms

    def _power(self) -> _Terms:
        terms = base = self._group()
        if self._accept("^", "**"):
            if len(base) < 2:
                raise self._error("write a power inside I(), as in I(age^2)")
            for _ in range(min(self._whole("a power"), len(base)) - 1):
                terms = _union(terms, self._product(terms, base))
        return terms

    def _product(self, left: _Terms, right: _Terms) -> _Terms:
        self.products += len(left) * len(right)
        advice = "Name only the interactions that you need."
        limits.check(self.products, limits.FORMULA_TERMS, "The formula expands to {} or more products", advice, "terms")
        terms: _Terms = {}
        for first in left.values():
            for second in right.values():
                term = tuple(dict.fromkeys(first + second))
                if len(term) > limits.FORMULA_DEPTH:
                    raise self._too_deep()
                terms.setdefault(frozenset(term), term)
        return terms

    def _group(self) -> _Terms:
        if self._peek() == "(":
            with self._brackets():
                return self._sum()
        if self._accept("."):
            self.dots += 1
            limits.check(self.dots, 4, "The formula uses `.` {} times or more", "Write it once.", "terms")
            parts = [Part(name, name) for name in self.others]
        elif self._peek() == "1" and self.columns.find("1") is None:
            self._next()
            parts = []
        else:
            parts = [self._part()]
        return {frozenset([part]): (part,) for part in parts}

    def _part(self) -> Part:
        if self._peek(1) != "(":
            name = self._column()
            return Part(name, name)
        start, function, df = self.tokens[self.at].start(), self._peek(), 0
        kind: Literal["plain", "factor", "spline"] = "plain"
        expression: Expression
        if function in ("C", "factor"):
            self._next()
            with self._brackets():
                kind, expression = "factor", self._column()
        elif function == "spline":
            self._next()
            with self._brackets():
                kind, expression, df = "spline", self._comparison(), self._df()
        else:
            expression = self._operand()
        label = self.text[start : self.tokens[self.at - 1].end()].strip()
        try:
            checked = expressions.checked(expression)
        except ValueError:
            raise self._too_deep() from None
        if not expressions.sources(checked):
            raise self._error("{term} uses no column", term=quote(label))
        return Part(label, checked, kind, df)

    def _df(self) -> int:
        if not self._accept(","):
            return _SPLINE_DF
        if self._accept("df") and not self._accept("="):
            raise self._unexpected()
        df = self._whole("a spline's df")
        limits.check(df, limits.SPLINE_DF, "A spline has {} degrees of freedom", "3 to 5 are usually enough.", "terms")
        return df

    def _whole(self, what: str) -> int:
        if not re.fullmatch(r"[1-9]\d{0,8}", self._peek()):
            raise self._error("{what} must be a whole number above 0", what=what)
        return int(self._next())

    def _column(self) -> str:
        kind = self._kind()
        if kind in (None, "sign", "label"):
            raise self._unexpected()
        name = self._next()
        name = name[1:-1] if kind == "quoted" else name
        if self.columns.find(name) is None and self._kind() in ("name", "number"):
            raise self._unexpected()
        name = self.columns.name(name, "terms")
        self.named.add(name)
        return name

    def _chain(self, signs: Sequence[str], operand: Callable[[], Expression]) -> Expression:
        expression = operand()
        while sign := self._accept(*signs):
            expression = (sign, expression, operand())
        return expression

    def _comparison(self) -> Expression:
        expression = self._addition()
        while sign := self._accept(*expressions.COMPARISONS):
            if self._kind() != "label":
                expression = (sign, expression, self._addition())
            elif isinstance(expression, str):
                expression = (sign, expression, self.code_of(expression, self._next()[1:-1], sign not in ("==", "!=")))
            else:
                raise self._error('a label can be compared only with a column, as in I(stage == "III")')
        return expression

    def _addition(self) -> Expression:
        return self._chain(["+", "-"], lambda: self._chain(["*", "/"], self._signed))

    def _signed(self) -> Expression:
        if self._accept("-"):
            with self._deeper():
                return ("-", 0.0, self._signed())
        base = self._operand()
        if self._accept("^", "**"):
            with self._deeper():
                return ("^", base, self._signed())
        return base

    def _operand(self) -> Expression:
        if self._kind() == "number":
            return float(self._next())
        if self._peek() != "(" and self._peek(1) != "(":
            return self._column()
        function = "I" if self._peek() == "(" else self._next()
        if function not in _ALLOWED:
            raise self._error(
                "it calls {function}, but the only functions are {allowed}. "
                "Compute anything else as a column of the table",
                function=quote(function),
                allowed=listing(_ALLOWED, 20),
            )
        if function != "I" and function not in expressions.FUNCTIONS:
            raise self._error("{function}() cannot stand inside another function", function=function)
        with self._brackets():
            inner = self._comparison()
        return inner if function == "I" else (function, inner)


def _union(*groups: _Terms) -> _Terms:
    terms: _Terms = {}
    for group in groups:
        for key, term in group.items():
            terms.setdefault(key, term)
    return terms


def _advice_on_habit(formula: str) -> Message | None:
    """What to write in place of the formula's first R habit, if it has one."""
    formula = re.sub(r"`[^`]*`|\"[^\"]*\"|'[^']*'", lambda quoted: re.sub(r"[(|]", " ", quoted[0]), formula)
    if _NESTED_EFFECTS.search(formula):
        return say("nested clusters are not supported, so give {@cluster} one level of them")
    if found := _RANDOM_EFFECT.search(formula):
        return say("in place of a random effect, give {cluster}", cluster=Setting("cluster", found["group"]))
    for call in _CALL.finditer(formula):
        first, *rest = [argument.strip() for argument in call["arguments"].split(",")]
        if (ours := _our_spelling(call["function"], first, rest)) is not None:
            return say("in place of {function}(), {ours}", function=call["function"], ours=ours)
    return None


def _our_spelling(function: str, first: str, rest: list[str]) -> Message | None:
    if function in _KEYWORDS:
        column = first.strip("`")
        value = (column, *rest) if function == "strata" and rest else column
        return say("give {setting} beside the formula", setting=Setting(_KEYWORDS[function], value))
    if function in _SPLINES:
        size = re.fullmatch(r"(?:(?:df|k|nk|parms) ?= ?)?([1-9]\d?)", rest[0]) if rest else None
        if size is None:
            return say("write spline({x})", x=first)
        counts_knots = function in ("rcs", "s")
        return say("write spline({x}, {df})", x=first, df=max(1, int(size[1]) - 1) if counts_knots else int(size[1]))
    if function in _FACTORS:
        return say("write C({x})", x=first)
    if function == "offset":
        return say("put the offset in a column and name it as {@offset}")
    if function == "Surv":
        return say("name the outcome with {@time} and {@event}, and give only the part after the ~")
    if function == "scale":
        return say("write {x}: its scale and mean do not affect the probabilities", x=first)
    return None
