"""The rule for accepting an answer: no word or sign around it may be one that could change its value."""

import re
from itertools import pairwise

VALUE, KNOWN = "\ue000", "\ue001"  # written over a right answer, and over what else has been checked

# A line that ends in a word, such as "negative", goes on in the next, unless that starts with a capital.
_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?<![A-Za-z:,-])(?=\n)|(?=\n[A-Z]|[,;] (?:and )?so\b)")
_NO_CLAIM = re.compile(  # an offer of help, a remark on the method, or a check, whose equations are tested
    r"\W*(?:let me know|(?:i )?hope|happy|would you|(?:do you )?want|feel free|if you|indeed"
    r"|\w+ (?:method|approach|strategy|algorithm)|(?:\w+\W){0,2}(?:check|verif))(?!.*\banswer(?: is|:))",
    re.IGNORECASE | re.DOTALL,
)
_LINKED = re.compile(
    r"(?:\A|[\n:;,=>|#\u2234\u2705]|\b(?:is|are|be|was|as|at|so|thus|hence|therefore|then|us|have|answer|total"
    r"|(?:equal|get|give|yield|obtain|become|make|leave|reach|produce|find|path)s?|giving|(?:it|that)'s"
    r"|(?:equal|(?:add|sum)s? up|(?:come|sum|lead|convert|reduce)[sd]?|out|us) to|(?:total|sum|result) of"
    rf"|(?:up|left) with)|{KNOWN} and)[ \"'(\[]*{VALUE}+",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"->|!=|\w+(?:'\w+)?|(?<=[a-z])-(?=\w)|(\S)")
_SIGNS = re.compile(rf"[.,:;=|#()\[\]\"'!{KNOWN}{VALUE}\u2234\u2713\u2714\u2705\U0001f300-\U0001faff]")
_WORDS = """- -> a achieved all already also altogether an and ans answer are array as ascending be been
    complete completely confirms correct correctly done everything exactly expected final full fully goal good
    great has have here here's in increasing indeed is it it's list matches moves now number numbers of order
    other our output overall path paths perfect reached reaches required result resulting route sequence
    solution solved sorted steps sum that that's the there there's these this too took total unique valid
    value values was we we're which work works"""
_LEADING_WORDS = """accumulated add added adding addition additions adds after any applying arranged arrive at
    because become becomes both bring bringing brings by calculation can collecting combined combining come
    comes computed conclusion desired each element elements end ends entire equal equals every finally find
    finished follows for found from get gets give given gives giving go got grand hence i into its just
    largest lead leads leave leaves left make makes means method needed no nothing obtain obtained one only
    operations original out pairs partial performing place places possible process processed produce produces
    put putting reach reduced reduces remain remaining remains results running see short should simply since
    single smallest so step summary summing sums take taking terms them then therefore those thus to together
    two up us used using whole will with would yield yielding yields you"""
PLAIN_WORDS, LEADING_WORDS = frozenset(_WORDS.split()), frozenset(_LEADING_WORDS.split())


def claims(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Return the spans of the sentences in text[start:end], except offers of help and checks."""
    cuts = [start, *(cut.start() for cut in _SENTENCE_END.finditer(text, start, end)), end]
    return [span for span in pairwise(cuts) if not _NO_CLAIM.match(text, *span)]


def is_plain(sentence: str, leading: frozenset[str], anywhere: frozenset[str]) -> bool:
    """Return whether a masked sentence has only harmless words and signs, and each answer follows a link.

    The `leading` words, such as "adding", are harmless only on the way to the answer.
    """
    last = sentence.rfind(VALUE)
    return len(_LINKED.findall(sentence)) == len(re.findall(f"{VALUE}+", sentence)) and all(
        _SIGNS.match(token[1])
        if token[1]
        else token[0] in anywhere or (token[0] in leading and token.start() < last)
        for token in _TOKEN.finditer(sentence.lower())
    )
