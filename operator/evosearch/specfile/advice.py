"""What `validate` and `run` say about a valid spec before anything trains."""

from pathlib import Path

from evosearch.api.spec import SearchSpec
from evosearch.contract.passing import spelling_warnings
from evosearch.local.inputs import scripts_of
from evosearch.space.checks import step_warnings
from evosearch.specfile.misreadings import option_warnings
from evosearch.specfile.placeholders import placeholder_warnings


def spec_warnings(spec: SearchSpec, directory: Path) -> list[str]:
    """`directory` is where the trainer would start."""
    sources = list(scripts_of(spec, directory).values())
    return [
        *placeholder_warnings(spec, sources),
        *option_warnings(spec, sources),
        *spelling_warnings(spec),
        *step_warnings(spec.parameters),
    ]


def aims(spec: SearchSpec) -> str:
    """The direction of each goal, in a sentence."""
    goals = " and ".join(f"{goal.direction.lower()}s {goal.metric}" for goal in spec.goals)
    if all(goal.is_direction_written for goal in spec.goals):
        return f"The search {goals}."
    return f"The search {goals}. If that is the wrong way, set `direction`."
