"""The strategy task and its word scores in plain sentences, which reports show."""

TASK = (
    "Each problem has several correct solutions, one for each strategy, such as adding a list from the left "
    "or from the right. A model sees solutions with no labels, and explains each with a discrete latent. The "
    "scores ask whether that latent is the strategy: on one prompt, within a family, or everywhere."
)

LEVELS = {  # best first
    "global": "One map from latents to strategies serves every family.",
    "problem": "Each family has one map from latents to strategies, but none was found to serve them all.",
    "task": "On each prompt the latents separate and produce the strategies, but no map serves a family.",
    "none": "Even on one prompt, the latents do not both tell the strategies apart and produce them.",
    "undetermined": "The records are too few to tell.",
}
FAILURES = {
    "none": "Each latent keeps to one strategy, as widely as these records can show.",
    "invalid_generation": "Too many of the outputs written under a latent are not valid solutions.",
    "off_strategy": "The forced outputs have the right answer, but too many follow no strategy.",
    "posterior_collapse": "The posterior ignores the trace: it is the same whichever strategy was used.",
    "generator_mismatch": "The posterior reads the strategy, but forcing a latent does not produce it.",
    "globally_inconsistent": "A latent keeps its meaning in a family, but not from family to family.",
    "prompt_sensitive": "The strategy that a latent stands for changes with the wording of the prompt.",
    "oversplit": "Each latent means one strategy, but a strategy is spread over several latents.",
    "predictive_unstable": "Latents tell strategies apart on each prompt, but then change meaning.",
    "undetermined": "The records are too few, or have no observed solutions, to say what is wrong.",
    "task_agnostic": "The latent follows the prompt, and ignores which strategy the solution uses.",
    "overcompressed": "Each strategy stays on one latent, but several strategies share that latent.",
    "uninformative": "The latents say little more about the strategy than chance would.",
    "mixed": "The latents do not identify the strategies, and no single known failure explains it.",
}
MEANINGS = {
    "level": LEVELS,
    "failure": FAILURES,
    "level_shifted": LEVELS,
    "failure_shifted": FAILURES,
    "sampling": {
        "free": "The model wrote any text that it chose, arithmetic included.",
        "legal": "The model chose among the legal moves, so its arithmetic was not tested.",
    },
}
