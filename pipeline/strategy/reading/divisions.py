"""Reads a change of base from its divisions with remainder."""

import re

from pipeline.strategy.families.digits import BaseConversion
from pipeline.strategy.reading.equations import Chain, Side
from pipeline.strategy.reading.plain_text import rewrites
from pipeline.strategy.reading.reader import (
    OPERATOR_WORDS,
    THOUSANDS,
    UNLISTED_NUMBER,
    WHOLE,
    Reader,
    WrittenStep,
)

_DIVISOR = r"(\d+(?:\^\d+)?)"
_GIVES = (
    r",? ?(?:=|->|:|\||is|equals|gives|yields|to get|leaves)(?: us)?(?: a)? ?"
    r"(?:(?:quotient|q)(?: of| is|:| ?=)? ?)?"
)
_REMAINDER = (
    r"[ ,(|]{0,3}(?:(?:with|and|leaving) )?(?:a )?"
    r"(?:(?:remainder|rem\.?|r)(?: of| is|:| ?=)?|\||\.\.\.) ?(\d+)"
    rf"{WHOLE}"
)
_PRODUCT = re.compile(rf"\(?{_DIVISOR}\*\(?{_DIVISOR}\)?\)?\+(\d+)")
_QUOTIENT = re.compile(rf"(\d+)//?{_DIVISOR}")


class BaseReader(Reader[BaseConversion]):
    """Any way to write one division is the same step: "59 = 19*3 + 2", or "59 / 3 = 19 remainder 2"."""

    last_step_answers = False
    leading_words = """backwards bottom coefficients concatenating convert converted converting expressed
        first form highest last lowest order power quotients read reading remainders reverse reversed top
        upward upwards write writing"""
    plain_words = "equivalent representation written"
    wording = rewrites(
        THOUSANDS,
        *OPERATOR_WORDS,
        (r"(?<=\d) divided by (?=\d)", " / "),
        (r"\bdivid(?:e|ing) (\d+) by (?=\d)", r"\1 / "),
        (r"\(\((\d+)\)/\((\d+)\)\)", r"\1 / \2"),
        (r"\((\d+)\)_", r"\1_"),
        (rf"(?<![\d.])(\d+) ?//? ?{_DIVISOR}{_GIVES}(\d+){_REMAINDER}", r"\1 = \3*\2 + \4"),
        (
            rf"(?<![\d.^]){_DIVISOR} (?:goes|fits) in(?:to)? (\d+)[ ,a-z]{{1,12}}?(\d+) times?{_REMAINDER}",
            r"\2 = \3*\1 + \4",
        ),
        (r"(= ?\d{1,99}) ?\(?(?:in )?base[ -](\d{1,2})\)?", r"\1_\2"),
        (r"\b(base[ -]\d{1,2}\)?) ?=", r"\1 is"),
    )

    def __init__(self, problem: BaseConversion, text: str) -> None:
        super().__init__(problem, text)
        spaced = rf"(?<!\d)(?<!\d )(?<!\d, ){',? '.join(self.expected)}(?!,? ?\d)"
        self.text = re.sub(spaced, self.expected, self.text)
        # A table's row may hold only the dividend, perhaps the divisor, the quotient and the remainder.
        row = rf"^\| ?(\d+) ?\|(?: ?/? ?{problem.base} ?\|)? ?(\d+) ?\| ?(\d+) ?\|$"
        if re.search(r"quotient[^\n]{0,40}remainder", self.text, re.IGNORECASE):
            self.text = re.sub(row, rf"\1 = \2*{problem.base} + \3", self.text, flags=re.MULTILINE)

    def answer_shape(self) -> str:
        return UNLISTED_NUMBER

    def is_right(self, value: str) -> bool:
        return re.fullmatch(rf"0*{self.expected}(?:_{self.problem.base})?", value) is not None

    def known(self) -> str:
        number, base = self.problem.number, self.problem.base
        name = {2: "|binary", 3: "|ternary", 8: "|octal"}.get(base, "")
        return rf"\b(?:(?:decimal (?:\w+ )?)?{number}(?:_10|[ (in]+(?:base.10|decimal))?|base.{base}{name})\b"

    def holds(self, left: Side, right: Side) -> bool:
        floored = re.fullmatch(r"\d+/\d+(?:\^\d+)?", left.text) and left.number // 1 == right.number
        in_base = any(  # the answer may stand for the number, but not as what a step divides
            digits.text == self.expected
            and value.number == self.problem.number
            and not _PRODUCT.fullmatch(value.text)
            for digits, value in ((left, right), (right, left))
        )
        return bool(floored) or in_base or super().holds(left, right)

    def read_steps(self) -> None:
        chunks = list(self.problem.start)
        for chain in self.true_chains():
            if all(width == 1 for _, width in chunks) or not (division := self._division(chain)):
                continue
            value, cuts = division
            fits = [
                (at, right)
                for at, (own, width) in enumerate(chunks)
                for right in cuts
                if own == value and 0 < right < width
            ]
            if fits:
                at, right = fits[0]
                high, low = divmod(value, self.problem.base**right)
                chunks[at : at + 1] = [(high, chunks[at][1] - right), (low, right)]
                self.take(WrittenStep(chain.text, (value, right)), chain.start, chain.end)
                continue
            harmless = 0 in cuts or any(step.move == (value, cut) for step in self.steps for cut in cuts)
            if not harmless and "+" in chain.text and (self.steps or value == self.problem.number):
                raise self.wrong(chain.text, f"does not split what is left by a power of {self.problem.base}")
        # A part that is below the base needs no further step: it is zeros and then one digit.
        self.finished = bool(self.steps) and all(own < self.problem.base for own, _ in chunks)

    def check_unfinished(self) -> None:
        """Other arithmetic, such as subtracting powers, may finish what the divisions began."""
        later = [chain for chain in self.true_chains() if chain.start > self.span[1]]
        if not any(re.search(r"[-/%]|mod", chain.sides[0].text) for chain in later):
            super().check_unfinished()

    def _division(self, chain: Chain) -> tuple[int, list[int]] | None:
        """The number that an equation divides, and each k for which base^k could be the divisor."""
        first, second = chain.sides[:2]
        if quotient := _QUOTIENT.fullmatch(first.text):
            value, divisors, remainder = int(quotient[1]), [quotient[2]], 0
        elif product := _PRODUCT.fullmatch(second.text) or _PRODUCT.fullmatch(first.text):
            factors = [product[2], product[1]]
            value, remainder = int(first.number), int(product[3])
            divisors = [factor for factor in factors if "^" in factor] or factors
        else:
            return None
        base, cuts = self.problem.base, []
        for divisor in divisors:
            cuts += [
                power
                for power in range(self.problem.size + 1)
                if divisor in (f"{base}^{power}", str(base**power)) and remainder < base**power
            ]
        return value, cuts
