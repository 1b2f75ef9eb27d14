"""How a metric declares itself, and what it returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, get_args

from pipeline.core.arrays import Array
from pipeline.core.errors import unknown_name
from pipeline.core.factors import Factors
from pipeline.core.latents import Latents
from pipeline.core.notes import Note
from pipeline.core.representation import Need

if TYPE_CHECKING:
    from pipeline.core.context import Context

Options = Mapping[str, Any]
Fitted = bool | Callable[[Options], bool]
# For an option, the other options that decide whether it is read, each with the values at which it is.
Conditions = Mapping[str, Mapping[str, Sequence[Any]]]

# A change of the latents that a score may claim to ignore.
Invariance = Literal[
    "shift",  # adding a number to each latent
    "sign",  # negating some latents
    "common_scale",  # multiplying all latents by one positive number
    "scale",  # multiplying each latent by its own positive number; this includes common_scale
    "monotone",  # any increasing function of each latent; this includes shift and scale
    "linear",  # any invertible linear mixing of the latents; this includes sign and scale
    "padding",  # appending constant latents
]
# A case in which a score may fail to prefer the better code.
Pitfall = Literal[
    "wide_noise",  # noise, with few latents or many, scores as well as a true code
    "stray_row",  # one far row puts a clean code below a mixed one
    "more_noise",  # noise scores better the more latents it has
]
AFFINE: tuple[Invariance, ...] = ("shift", "sign", "scale")


@dataclass(frozen=True)
class Score:
    """Declares one number that a metric reports, such as `Score(high=None, better="lower", title="Error")`.

    Attributes:
        low, high: its range, with None for no bound. A value outside the range gets a warning.
        better: which direction is good. With None, tables give the score no arrow and no bold.
        title: its heading in tables; by default its name.
        headline: whether summaries and default tables show it.
        word: whether it is a label, returned in `Result.labels`, and not a number.
        invariant_to: the changes of the latents that leave it unchanged at the default options, out of
            "shift", "sign", "common_scale", "scale", "monotone", "linear" and "padding".
        meaning: a short sentence that tells it from its metric's other scores, for reports.
    """

    low: float | None = 0.0
    high: float | None = 1.0
    better: Literal["higher", "lower"] | None = "higher"
    title: str = ""
    headline: bool = True
    word: bool = False
    invariant_to: Sequence[Invariance] = ()
    meaning: str = ""

    def __post_init__(self) -> None:
        claimed = [self.invariant_to] if isinstance(self.invariant_to, str) else self.invariant_to
        known = get_args(Invariance)
        for name in claimed:
            if name not in known:
                raise unknown_name("invariance", name, known)
        # One order and one type, so that a declaration equals its copy from a stored manifest.
        object.__setattr__(self, "invariant_to", tuple(name for name in known if name in claimed))


@dataclass(frozen=True, eq=False)
class Table:
    """A labelled matrix that a metric returns among its artifacts. It is stored as CSV, and can be drawn.

    Example:
        Table(matrix, ctx.code.names, ctx.factors.names, "Absolute correlation")

    Attributes:
        values: a (rows, columns) array of numbers, with NaN where one is undefined.
        rows, columns: the name of each row and of each column.
        title, row_title, column_title: the headings of the figure and of its axes.
        figure: how to draw it, or None for no figure. Bars and lines have one series for each column.
    """

    values: Array
    rows: Sequence[str]
    columns: Sequence[str]
    title: str = ""
    row_title: str = "latent"
    column_title: str = "factor"
    figure: Literal["heatmap", "bars", "lines"] | None = "heatmap"


@dataclass(frozen=True, eq=False)
class Result:
    """What a metric returns. Each declared score must be in exactly one of `scores`, `labels` and `skipped`.

    Example:
        Result({"mean_r2": terms.mean()}, skipped={"r2_gap": "needs two latents"})

    Attributes:
        scores: numbers by score name. One that is NaN or infinite is reported as skipped.
        labels: words by score name, for the scores declared with `word=True`.
        skipped: by score name, why it is undefined on this data.
        per_factor: by score name, an array with one term for each factor; NaN where a factor has none.
        artifacts: tables or Markdown text, by the stem of the file that will hold each.
        notes: what to say beside the scores. A plain sentence gets the metric's name as its code.
        slices: a score on a part of the data, by a name such as "c_family/split/test": its value and
            the ends of its 95% interval, which may be None.
        noise_scales: by score name, a number in proportion to its standard error, such as 1 / sqrt(rows).
            If every score has one, calibration refits on small parts of the rows and rescales their
            spread by it, which is quicker and tighter than refitting on halves.
    """

    scores: Mapping[str, float] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    skipped: Mapping[str, str] = field(default_factory=dict)
    per_factor: Mapping[str, Array] = field(default_factory=dict)
    artifacts: Mapping[str, Table | str] = field(default_factory=dict)
    notes: Sequence[Note | str] = ()
    slices: Mapping[str, tuple[float, float | None, float | None]] = field(default_factory=dict)
    noise_scales: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Metric:
    """A function with its declaration, as `@metric` makes it. Calling it calls the function."""

    compute: Callable[..., Result]
    scores: Mapping[str, Score]
    needs: frozenset[Need]
    summary: str
    blind_spot: str
    reference: str
    fitted: Fitted
    assumes_independence: bool
    read_when: Conditions = field(default_factory=dict)
    for_ideal: Callable[["Context", Options], Options] | None = None
    ideal_code: Callable[[Factors], Latents] | None = None
    classic: Options = field(default_factory=dict)
    fails: Mapping[Pitfall, Sequence[str]] = field(default_factory=dict)
    uses_peers: bool = False

    def __post_init__(self) -> None:
        vars(self).update(__doc__=self.compute.__doc__, __name__=self.name, __wrapped__=self.compute)

    def __call__(self, *args: Any, **options: Any) -> Result:
        return self.compute(*args, **options)

    @property
    def name(self) -> str:
        return self.compute.__name__

    def fits(self, options: Options) -> bool:
        """Whether it fits predictors or simulates under these options."""
        return self.fitted(options) if callable(self.fitted) else self.fitted


def metric(
    *,
    scores: Mapping[str, Score],
    needs: Iterable[Need] = (Need.LATENTS, Need.FACTORS),
    summary: str = "",
    blind_spot: str = "",
    reference: str = "",
    fitted: Fitted = False,
    assumes_independence: bool = False,
    invariant_to: Sequence[Invariance] = (),
    read_when: Conditions | None = None,
    for_ideal: Callable[["Context", Options], Options] | None = None,
    ideal_code: Callable[[Factors], Latents] | None = None,
    classic: Options | None = None,
    fails: Mapping[Pitfall, Sequence[str]] | None = None,
    uses_peers: bool = False,
) -> Callable[[Callable[..., Result]], Metric]:
    """Makes `function(ctx, *, options) -> Result` a metric, named after the function.

    Its keyword-only parameters are its options, and values are checked against their annotations. It
    raises `NotApplicable(reason)` when none of its scores is defined, and is then reported as skipped.

    Example:
        @metric(scores={"spread": Score(high=None, better=None)}, needs=[Need.LATENTS])
        def spread(ctx: Context, *, quantile: float = 0.5) -> Result:
            return Result({"spread": np.quantile(ctx.latents.std(axis=0), quantile)})

        evaluate(latents, metrics={spread: {"quantile": 0.9}})

    Args:
        scores: every score that it reports, by name.
        needs: what the data must provide. Without one of these, the metric is skipped.
        summary, blind_spot, reference: what it measures, what it cannot see, and its source.
        fitted: whether it fits predictors or simulates, or a function of the options that tells.
            Calibration repeats such a metric fewer times.
        assumes_independence: whether correlated factors lower a perfect code's score, which gets a warning.
        invariant_to: invariances that all of its scores have, besides those that each `Score` lists.
        read_when: the options that only some settings read. With {"trees": {"predictor": ["forest"]}},
            setting `trees` for another predictor is an error, and reports do not list it.
        for_ideal: needed if an option names latents. Given the context of the ideal code, whose latents
            are the factors, and the user's options, it returns the options for scoring that code.
        ideal_code: builds the perfect code of these factors, if that is not one latent for each.
        classic: the options that give the textbook estimator, where the defaults differ from it.
        fails: by pitfall ("wide_noise", "stray_row" or "more_noise"), the scores that fall into it by their
            definition. `blind_spot` should say so in words.
        uses_peers: whether it reads other models if there are any. `Need.ENSEMBLE` implies it.
    """
    needed = frozenset(needs)
    common = Score(invariant_to=invariant_to).invariant_to
    declared = {name: replace(own, invariant_to=[*common, *own.invariant_to]) for name, own in scores.items()}

    def declare(function: Callable[..., Result]) -> Metric:
        return Metric(
            function,
            declared,
            needed,
            summary,
            blind_spot,
            reference,
            fitted,
            assumes_independence,
            read_when or {},
            for_ideal,
            ideal_code,
            classic or {},
            fails or {},
            uses_peers or Need.ENSEMBLE in needed,
        )

    return declare


def unread_options(read_when: Conditions, options: Options) -> list[str]:
    """The names of the options that have no effect, given a metric's `read_when` and all of its options."""
    return [
        name
        for name, conditions in read_when.items()
        if any(options[other] not in values for other, values in conditions.items() if other in options)
    ]
