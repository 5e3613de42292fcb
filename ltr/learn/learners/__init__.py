"""The learners, each of which fits a scoring function to a dataset, and their names."""

from ltr.errors import InputError
from ltr.learn.learners.lambdamart import LambdaMart
from ltr.learn.learners.learner import Learner
from ltr.learn.learners.linear import Linear, UntrainedBlend
from ltr.plugins import is_source, load_class, source_of

LearnerChoice = str | type[Learner]  # A built-in learner's name, FILE.py:Class, or the class.

DEFAULT_LEARNER = "lambdamart"
BUILT_IN: dict[str, type[Learner]] = {
    "lambdamart": LambdaMart,
    "linear": Linear,
    "untrained": UntrainedBlend,
}


def learner_class(choice: LearnerChoice) -> type[Learner]:
    if isinstance(choice, str) and is_source(choice):
        choice = load_class(choice, "learner", ["fit", "score"])
    found = BUILT_IN.get(choice) if isinstance(choice, str) else choice
    if not (isinstance(found, type) and issubclass(found, Learner)):
        raise InputError(
            f"{getattr(choice, '__name__', choice)!r} is not a learner; use lambdamart, linear, "
            "or FILE.py:Class for a subclass of ltr.Learner"
        )
    if found not in BUILT_IN.values() and source_of(found) is None:
        raise InputError(
            f"a model must be able to load the learner {found.__name__} again; "
            "define it at the top level of a file of its own"
        )
    try:
        found()
    except TypeError as error:
        raise InputError(
            f"{found.__name__} needs `fit` and `score`, and must take no arguments: {error}"
        ) from error
    return found


def learner_name(learner: type[Learner]) -> str:
    return next((name for name, ours in BUILT_IN.items() if ours is learner), learner.__name__)
