"""The rule for accepting an answer: from where it is stated on, no word or sign may change its value.

The functions take a masked text, in which marks are written over all that has been checked.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

Span = tuple[int, int]
Words = frozenset[str]

RIGHT, TRUE, KNOWN = "\ue000", "\ue001", "\ue002"  # the right answer, a true equation, and a given or a count

# The words and signs that may lead straight to a value, and leave it as it is.
LINK = (
    r"(?:\A|[\n:;,=>|#\u2234\u2705]|\b(?:is|are|be|was|as|at|so|thus|hence|therefore|then|indeed|us|have|answer|total"
    r"|(?:equal|get|give|yield|obtain|become|make|leave|reach|produce|find|path|move)s?|giving|(?:it|that)'s"
    r"|(?:equal|(?:add|sum)s? up|(?:come|sum|lead|convert|reduce)[sd]?|out|us) to"
    rf"|(?:answer|total|sum|result) of|(?:up|left) with)|{KNOWN} and)[ \"'(\[]{{0,9}}"
)
_VALUE = r"[-\[(]{0,3}(?:\d|(?-i:[A-Z]{2}))"  # the start of any value that is not masked
# A line that ends in a word, such as "negative", goes on in the next, unless that starts with a capital.
# So does a sentence before a bare answer, since it says what that is.
_SENTENCE_END = re.compile(
    rf"(?!\s{RIGHT})(?:(?<=[.!?])(?=\s)|(?<![A-Za-z:,-])(?=\n)|(?<!:)(?=\n[A-Z])|(?=[,;] (?:and )?so\b))"
)
_OFFER_WORDS = r"""a add all an another any anything approach ask assist can check clarification column d
    details? do done double else examples? explain explanation feel free further harder have help how i if in
    like line lists? me methods? more need number of on one or other paths possible problems questions? see
    send show solve steps? the these this through to too try verify walk want way with would you is.unclear
    it.done \d.more"""
_OFFER = re.compile(  # of help
    r"(?i)[\s,;]*(?:let me know|(?:i )?hope (?:this|that|it) (?:helps|is correct)|happy to|feel free|is there"
    rf"|would you|(?:do you )?want|if you)(?:[ ,'-]+(?:{'|'.join(_OFFER_WORDS.split())})\b)*+[^\w{RIGHT}]*"
)
_CLAIM = r"\b(?:answer|sum|total|result|solution|path|final)(?: is\b|:)"
_NEW_CLAIM = re.compile(rf"(?i){_CLAIM}(?! (?:indeed )?(?:correct|unique|valid|verified|complete))")
# A second value beside the answer, or something that is made from it.
_ANOTHER = re.compile(rf"{RIGHT}[ ,]{{0,3}}(?:[,;]|and|by)[ (\[]*{KNOWN}|{TRUE} is the|of the \w* ?answer")
_PHRASE = r"->|double.check|no (?:more |further )?(?:swaps?|moves|steps|numbers|pairs)"
_TOKEN = re.compile(r"\w+(?:'\w+)?|(?<=[a-z])-(?=\w)|(\.\.|!=|\S)")
_SIGNS = ".,:;=|#()[]\"'!\u2234\u2713\u2714\u2705\U0001f389\U0001f3af\U0001f44d\U0001f60a\U0001f642"
_WORDS = """- a achieved all already also altogether an and ans answer are as be been by can check checked
    checks complete completely confirm confirms correct correctly corresponds done everything exactly expected
    final full fully goal good great has have here here's in indeed into is it it's let let's list matches me
    moves now number numbers of original our output overall path paths perfect plugging reached reaches
    required result resulting route sanity sequence solution solved steps stop sum that that's the them there
    there's these this too took total unique valid value values verification verified verify was we we're
    which work works you"""
_LEADING_WORDS = """accumulated add added adding addition additions adds after again any applying arranged
    arrive at back because become becomes both bring bringing brings calculation collecting combined combining
    come comes computed conclusion desired digits each element elements end ends entire equal equals every
    finally find finished follows for found from get gets give given gives giving go got grand hence i its
    just largest lead leads leave leaves left made make makes means method needed nothing obtain obtained one
    only operations out pairs partial performing place places possible process processed produce produces put
    putting reach reduced reduces remain remaining remains results running see short should simply since
    single smallest so step subtracting subtraction summary summing sums take taking terms then therefore
    those thus to together up us used using whole will with yield yielding yields"""
PLAIN_WORDS, LEADING_WORDS = frozenset(_WORDS.split()), frozenset(_LEADING_WORDS.split())


def doubtful(masked: str, answer: str, steps: Span, leading: Words, plain: Words) -> Iterator[Span]:
    """Yield the sentences that may change the answer. `steps` is the span of the steps, or (0, 0).

    Those that give the answer ahead of time must be plain, and so must all from its first mention after the
    steps. After its last, none may claim a result.
    """
    (first, last), final = steps, masked.rfind(RIGHT)
    mention = re.compile(rf"(?i){RIGHT}|(?<!\d){re.escape(answer)}(?!\d)|\banswer is|{_CLAIM}:? {_VALUE}")
    sentences = [span for span in _sentences(masked, *steps) if not _OFFER.fullmatch(masked, *span)]
    mentions = {start for start, end in sentences if mention.search(masked, start, end)}
    # Working that holds no step may mention the answer on its way, so there the last mention counts.
    since = min((at for at in mentions if at >= last), default=last) if last else max({0, *mentions})
    for start, end in sentences:
        sentence = masked[start:end].lower()
        if start >= since or (start in mentions and (end <= first or "answer" in sentence)):
            claims_more = _NEW_CLAIM.search(masked, max(start, final, last), end)
            if claims_more or _ANOTHER.search(sentence) or not _is_plain(sentence, leading, plain):
                yield start, end


def _is_plain(sentence: str, leading: Words, plain: Words) -> bool:
    """Return whether a sentence has only harmless words and signs, and each answer in it follows a link.

    The `leading` words, such as "adding", are harmless only on the way to the answer or a true equation, and
    not between a claim, such as "the result is", and its value.
    """
    linked, links = re.subn(f"{LINK}{RIGHT}+", lambda link: re.sub("[a-z']", "", link[0]), sentence)
    linked = re.sub(_PHRASE, " ", linked)
    named = re.search(rf"\banswer\b(?!,)|{_CLAIM}", linked)
    until = min(max(linked.rfind(RIGHT), linked.rfind(TRUE)), named.start() if named else len(linked))
    return links == len(re.findall(f"{RIGHT}+", sentence)) and all(
        token[1] in {*_SIGNS, RIGHT, TRUE, KNOWN}
        if token[1]
        else token[0] in plain or (token[0] in leading and token.start() < until)
        for token in _TOKEN.finditer(linked)
    )


def before_run_on(text: str) -> str:
    """Return a plain text up to the first sentence after its answer that has other words, or "" if none."""
    answered = False
    for start, end in _sentences(text):
        if answered and not PLAIN_WORDS.issuperset(re.findall(r"[a-z']{2,}", text[start:end].lower())):
            return text[:start]
        answered = answered or bool(re.search(r"\banswer(?::| is)", text[start:end], re.IGNORECASE))
    return ""


def _sentences(text: str, *cuts: int) -> list[Span]:
    ends = (end.start() for end in _SENTENCE_END.finditer(text))
    return list(pairwise(sorted({0, len(text), *cuts, *ends})))
