"""The rule for accepting an answer: from where it is stated on, no word or sign may change its value.

The functions take a masked text, in which marks are written over all that has been checked.
"""

import re
from itertools import pairwise

RIGHT, TRUE, KNOWN = "\ue000", "\ue001", "\ue002"  # the right answer, a true equation, and a given or a count

# The words and signs that may lead straight to a value, and leave it as it is.
LINK = (
    r"(?:\A|[\n:;,=>|#\u2234\u2705]|\b(?:is|are|be|was|as|at|so|thus|hence|therefore|then|indeed|us|have|answer|total"
    r"|(?:equal|get|give|yield|obtain|become|make|leave|reach|produce|find|path)s?|giving|(?:it|that)'s"
    r"|(?:equal|(?:add|sum)s? up|(?:come|sum|lead|convert|reduce)[sd]?|out|us) to"
    rf"|(?:answer|total|sum|result) of|(?:up|left) with)|{KNOWN} and)[ \"'(\[]{{0,9}}"
)
_VALUE = r"[-\[(]{0,3}(?:\d|(?-i:[A-Z]{2}))"  # the start of any value that is not masked
# A line that ends in a word, such as "negative", goes on in the next, unless that starts with a capital.
# So does a sentence before a bare answer, since it says what that is.
_SENTENCE_END = re.compile(
    rf"(?!\s{RIGHT})(?:(?<=[.!?])(?=\s)|(?<![A-Za-z:,-])(?=\n)|(?<!:)(?=\n[A-Z])|(?=[,;] (?:and )?so\b))"
)
_OFFER = re.compile(  # of help, which may have any words unless it states a value
    r"\W*(?:let me know|(?:i )?hope (?:this|that|it) (?:helps|is correct)|happy to (?:help|explain|show)"
    r"|feel free|would you (?:like|want)|(?:do you )?want (?:me|to)|if you(?:'d| would| have| need))"
    rf"(?!.*(?:\banswer|\bbut\b|{LINK}{_VALUE}))",
    re.IGNORECASE | re.DOTALL,
)
_CLAIM = rf"\banswer is|\b(?:sum|total|result|solution|path|list) is:? {_VALUE}"
_TOKEN = re.compile(r"->|double.check|\w+(?:'\w+)?|(?<=[a-z])-(?=\w)|(\.\.|!=|\S)")
_SIGNS = ".,:;=|#()[]\"'!\u2234\u2713\u2714\u2705\U0001f389\U0001f3af\U0001f44d\U0001f60a\U0001f642"
_WORDS = """- -> a achieved all already also altogether an and ans answer are array as ascending be been by
    can check checked checks complete completely confirm confirms correct correctly done double-check
    everything exactly expected final full fully goal good great has have here here's in increasing indeed
    into is it it's let let's list matches me moves now number numbers of order original other our output
    overall path paths perfect plugging reached reaches required result resulting route sanity sequence
    solution solved sorted steps stop sum that that's the them there there's these this too took total unique
    valid value values verification verified verify was we we're which work works you"""
_LEADING_WORDS = """accumulated add added adding addition additions adds after again any applying arranged
    arrive at back because become becomes both bring bringing brings calculation collecting combined combining
    come comes computed conclusion desired digits each element elements end ends entire equal equals every
    finally find finished follows for found from get gets give given gives giving go got grand hence i its
    just largest lead leads leave leaves left made make makes means method needed no nothing obtain obtained
    one only operations out pairs partial performing place places possible process processed produce produces
    put putting reach reduced reduces remain remaining remains results running see short should simply since
    single smallest so step subtracting subtraction summary summing sums take taking terms then therefore
    those thus to together up us used using whole will with would yield yielding yields"""
PLAIN_WORDS, LEADING_WORDS = frozenset(_WORDS.split()), frozenset(_LEADING_WORDS.split())


def spans(masked: str, answer: str, first: int, last: int) -> list[tuple[int, int]]:
    """Return the spans of the sentences that must be plain. The steps run from `first` to `last`, or are 0.

    They are those that give the answer ahead of time, and all from its first mention after the steps.
    """
    mention = re.compile(rf"{RIGHT}|(?<!\d){re.escape(answer)}(?!\d)|{_CLAIM}", re.IGNORECASE)
    sentences = [span for span in _sentences(masked, first, last) if not _OFFER.match(masked, *span)]
    mentions = {start for start, end in sentences if mention.search(masked, start, end)}
    # Working that holds no step may mention the answer on its way, so there the last mention counts.
    since = min((at for at in mentions if at >= last), default=last) if last else max({0, *mentions})
    return [
        (start, end)
        for start, end in sentences
        if start >= since or (start in mentions and (end <= first or "answer" in masked[start:end].lower()))
    ]


def is_plain(sentence: str, leading: frozenset[str], anywhere: frozenset[str]) -> bool:
    """Return whether a sentence has only harmless words and signs, and each answer in it follows a link.

    The `leading` words, such as "adding", are harmless only on the way to the answer or a true equation.
    """
    checked = max(sentence.rfind(RIGHT), sentence.rfind(TRUE))
    linked = re.findall(f"{LINK}{RIGHT}+", sentence, re.IGNORECASE)
    another = re.search(f"[{TRUE}{KNOWN}]", sentence.rpartition(RIGHT)[2].partition("answer is")[2])
    return (
        len(linked) == len(re.findall(f"{RIGHT}+", sentence))
        and not another
        and all(
            token[1] in {*_SIGNS, RIGHT, TRUE, KNOWN}
            if token[1]
            else token[0] in anywhere or (token[0] in leading and token.start() < checked)
            for token in _TOKEN.finditer(sentence.lower())
        )
    )


def before_run_on(text: str) -> str:
    """Return a plain text up to the first sentence after its answer that has other words, or "" if none."""
    answered = False
    for start, end in _sentences(text):
        if answered and not PLAIN_WORDS.issuperset(re.findall(r"[a-z']{2,}", text[start:end].lower())):
            return text[:start]
        answered = answered or bool(re.search(r"\banswer(?::| is)", text[start:end], re.IGNORECASE))
    return ""


def _sentences(text: str, *cuts: int) -> list[tuple[int, int]]:
    return list(
        pairwise(sorted({0, len(text), *cuts, *(end.start() for end in _SENTENCE_END.finditer(text))}))
    )
