"""Strips the presentation from a solution, and leaves its words, numbers and ASCII operators."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable

Rewrite = tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]

DEEPEST_BRACES = 6
DIGIT_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# A tag with such a word in its name, as in <think>, [/THINK] or <|end_of_thought|>, or a channel's marker.
_THOUGHT_TAG = re.compile(
    r"([<\[\u25c1][\w|/:\u2581]{0,12}(?:think|thought|reason|reflect|scratch|analysis|inner)[\w| ]{0,12}"
    r"[>\]\u25b7]|<\|channel\|?>(?:analysis|thought|final)|<channel\|>"
    r"|(?-i:\Aanalysis(?=[A-Z])|assistantfinal))",
    re.IGNORECASE,
)
_LAYOUT_TAGS = r"[biu]|em|strong|code|pre|span|[ou]l|table|t[dh]|h\d|steps?|solution|response|output|eos"
_SUPERSCRIPTS = "\u2070\u00b9\u00b2\u00b3\u2074-\u2079"
_SYMBOLS = {
    "-": "\u2010\u2011\u2012\u2013\u2212\u2796",
    "+": "\u2795",
    "*": "\u00d7\u00b7\u2217\u2219\u22c5\u2715\u2716\u2a2f",
    "/": "\u00f7\u2044\u2215\u2797",
    " -> ": "\u2192\u21a6\u21d2\u21e8\u2794\u279c\u279d\u279e\u27a1\u27f6\u27f9\u27fc\u2b95",
    " <-> ": "\u2194\u21c4\u21c6\u21d4\u27f7",
    " , ": "\u2014\u2015",
    "i": "\u0130\u0131",  # patterns that ignore case match these, and `lower` does not give "i"
    "?": "\ue000\ue001\ue002",  # the marks of what was checked
    " about ": "\u2248",
    "<=": "\u2264",
    ">=": "\u2265",
    "'": "\u2019",
    "": "`$\u200b\u200c\u200d\u2060\ufe0f\ufeff",
}
_TRANSLATION = {ord(symbol): plain for plain, symbols in _SYMBOLS.items() for symbol in symbols}
_COMMANDS = {
    "*": "times cdot ast",
    "/": "div",
    " -> ": "to rightarrow Rightarrow longrightarrow Longrightarrow mapsto longmapsto implies",
    " <-> ": "leftrightarrow Leftrightarrow longleftrightarrow",
    " , ": "quad qquad",
    " mod ": "mod bmod",
    " about ": "approx",
    ">": "gt",
    "<": "lt",
    ">=": "ge geq",
    "<=": "le leq",
    "": "left right big Big bigl bigr Bigl Bigr displaystyle bf rm",
    "\n": "hline newline item",
}
_COMMAND_TEXT = {name: plain for plain, names in _COMMANDS.items() for name in names.split()}


def rewrites(*rules: tuple[str, str | Callable[[re.Match[str]], str]]) -> list[Rewrite]:
    """Compile (pattern, replacement) pairs, which ignore case and match `^` and `$` on every line."""
    return [(re.compile(pattern, re.IGNORECASE | re.MULTILINE), new) for pattern, new in rules]


def rewritten(text: str, rules: Iterable[Rewrite]) -> str:
    for pattern, new in rules:
        text = pattern.sub(new, text)
    return text


_SPACING = rewrites((r"[^\S\n]+", " "), (r" ?\n\s*", "\n"))
_SCRIPTS = rewrites(
    (r"\$\$|\\\)\\\(", " "),  # keeps two formulas that touch apart
    (r"&#?\w{1,10};", lambda entity: html.unescape(entity[0])),
    (r"[^\D0-9]", lambda digit: str(int(digit[0]))),
    (r"(?<![\w)\].!])[\u2014\u2015](?=\S)", "-"),  # a dash that touches only what follows is a sign
    (f"[{_SUPERSCRIPTS}]+", r"^\g<0>"),
    ("[\u2080-\u2089]+", r"_\g<0>"),
    ("[\u2460-\u2473]|\\d\ufe0f?\u20e3", " ; "),  # circled and keycap numbers label steps
    ("(?<=\\d)[\u2009\u202f](?=\\d{3}\\b)", ""),
)
_MARKUP = rewrites(
    (r"^ ?~~~ ?[a-z]{0,12} ?$", ""),
    (r"<answer>", " answer: "),
    (r"<su([bp])>", lambda tag: "_" if tag[1] == "b" else "^"),
    (r"</?(?:br|p|li|div|tr) ?/?>", "\n"),
    (rf"</?(?:{_LAYOUT_TAGS})>|</(?:s|su[bp]|answer)>|<\|\w{{1,20}}\|>", ""),
    (r"\\begin\{(?:array|tabular)\}\{[^{}]{0,40}\}|\\(?:begin|end)\{[a-z*]{1,20}\}", "\n"),
    (r"\\(?:tag(?=\*?\{\d)|label|hspace|phantom|color|textcolor)\*?\{[^{}]{0,40}\}", " "),
    (r"\\\\(?:\[\w{1,6}\])?|\\[\[\]]", "\n"),
    (r"\\[()]|\\!|&|\\(?=[*_#|.])", ""),
    (r"(?<=\d)(?:\{,\}|\\,)(?=\d{3}\b)", ""),
    (r"\\[,;: ]|(?<=[\w}])~", " "),
    (r"\\\{|\\lbrack", "["),
    (r"\\\}|\\rbrack", "]"),
    (r"\\[dt]?frac ?(\d) ?(\d)", r"(\1/\2)"),
)
# Each acts on the innermost braces, so they are repeated for those around them.
_BRACES = rewrites(
    (r"\\[dtc]?frac ?\{([^{}]*)\} ?\{([^{}]*)\}", r"((\1)/(\2))"),
    (r"(-?)\\(?:boxed|fbox) ?\{([^{}]*)\}", r" answer: \1\2 "),
    (r"\\xrightarrow ?\{([^{}]*)\}", r" \1 -> "),
    (r"\\(?:text[a-z]{0,2}|math[a-z]{2,3}|mbox|operatorname|boldsymbol|underline) ?\{([^{}]*)\}", r"\1"),
    (r"([_^]) ?\{ ?\(?(\w{1,20})\)? ?\}", r"\1\2"),
    (r"\^ ?\{([^{}]*)\}", r"^(\1)"),
)
_LAYOUT = rewrites(
    (r"(?-i:\\([A-Za-z]+))", lambda command: _COMMAND_TEXT.get(command[1], f" {command[1]} ")),
    (r"[{}]", ""),
    *((pattern.pattern, new) for pattern, new in _SPACING),
    (r"(?<=\d)\*\*(?=\d)|(?<=\d) \*\* (?=\d)", "^"),
    (r"(?<=\d)\*{3,5}(?=\d)", "*"),
    (r"\*\*|__", ""),
    (r"^ ?(?:(?:[>#]{1,6} ?|[-*\u2022\u25e6\u25aa\u2023] |\+ (?!\d{1,99} ?(?:=|->|$))) ?){1,4}", ""),
    # A star multiplies only between two operands. Elsewhere it is emphasis, as is a loose underscore.
    (r"((?<=[\d)])(?:\*| \* )(?=[-\w(]))|\*|(?<![\w)])_|_(?!\w)", lambda star: star[1] or ""),
    (r"(?<![-=<])(?:-{1,3}|={1,2})>", " -> "),
    (r"(?<=[^=]=)\n", " "),
    (r"\b(?:step|move|swap|pass|round|iteration) ?#?\d{1,3}(?: of \d{1,3})?(?: ?[:)]|\.(?!\d)| - )", " ; "),
    (r"\bstep ?#?\d{1,3}\b", " ; "),
    (r"(?:^|(?<=; ))(?:\d{1,2}[.):]|\(\d{1,2}\)[.:]?) (?=[^-+*/=\n]|-\S)", ""),
    (r"(?<=[a-z]{2})(?<! is) - (?=[\dx(\[])", ": "),
    (r"(?<![a-z])x ?_ ?(?=\d)", "x"),
    (r"(?-i:\b(?:(once)|twice)\b)", lambda count: "1 time" if count[1] else "2 times"),
    (
        rf"\b(?:{'|'.join(DIGIT_WORDS)})(?= (?:times?|steps|moves|swaps|additions|numbers|terms)\b)",
        lambda word: str(DIGIT_WORDS.index(word[0].lower())),
    ),
    *((pattern.pattern, new) for pattern, new in _SPACING),
    (r"(=|->) ?answer: ", r"\1 "),
    (r"^(\d{1,99})\n\+ ?(\d{1,99})\n(?:[-_=\u2500]{2,99}\n)?(\d{1,99})$", r"\1 + \2 = \3"),
    (r"^[-=_|: \u2500]{3,999}$", ""),
    (r"\n+", "\n"),
    (r"(\d ?|\(\d{1,99}\))!", r"\1 factorial"),
    (r"\n(?==|->)|(?:(?<=[=+*/,\[])|(?<=->))\n", " "),
)
_ROW_NUMBER = re.compile(r"\| ?(\d{1,2}) ?(?=\|)")


def plain_text(text: str) -> str:
    """Return the text without thoughts, Markdown, LaTeX, step labels or Unicode operators.

    Words stay, with single spaces. A boxed value is written as "answer: VALUE".
    """
    text = unicodedata.normalize("NFKC", rewritten(text, _SCRIPTS)).translate(_TRANSLATION)
    text = rewritten(_without_thoughts(text).replace("\r", "\n"), [*_SPACING, *_MARKUP])
    for _ in range(DEEPEST_BRACES if "{" in text else 0):
        text = rewritten(text, _BRACES)
    return _without_row_numbers(rewritten(text, _LAYOUT)).strip()


def _without_thoughts(text: str) -> str:
    """Return the text outside thoughts. A chat template may have opened one. None may be cut off."""
    kept: list[str] = []
    parts, thinking = _THOUGHT_TAG.split(text), False
    for tag, part in zip(["", *parts[1::2]], parts[::2], strict=True):
        closes = re.search(r"/|end|final|suffix|<channel", tag, re.IGNORECASE)
        if closes and not thinking:
            kept.clear()
        thinking = bool(tag) and not closes
        if not thinking:
            kept.append(part)
    return "" if thinking else "\n".join(kept)


def _without_row_numbers(text: str) -> str:
    """Drop a table's first column while it counts up from 0 or 1."""
    lines, expected = [], {0, 1}
    for line in text.split("\n"):
        number = _ROW_NUMBER.match(line)
        if number and int(number[1]) in expected:
            line, expected = line[number.end() :], {int(number[1]) + 1}
        elif not line.startswith("|"):
            expected = {0, 1}
        lines.append(line)
    return "\n".join(lines)
