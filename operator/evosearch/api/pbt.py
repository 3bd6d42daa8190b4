"""The settings of population based training, and what it needs of the parameters."""

from typing import Annotated

from pydantic import Field

from evosearch.api.base import Count, FieldError, Model
from evosearch.api.parameters import Parameter

POPULATION_SIZE = 8


class PbtSettings(Model):
    perturb: Annotated[list[Annotated[str, Field(max_length=63)]], Field(max_length=100)] | None = None
    """The parameters that may change while a network trains. If absent, every Real one. The others are drawn
    for each founder and then kept, since they may decide the network's shape."""
    interval: Count = 1
    """The steps of one generation. EVOSEARCH_LAST_STEP counts by it, for a script that wants a total."""
    truncation: Annotated[float, Field(gt=0, le=0.5)] = 0.25
    """This share of each generation, its worst, gives way to perturbed copies of as many of its best."""
    step_size: Annotated[float, Field(gt=0, le=1)] = 0.3
    """A perturbed parameter moves up or down by up to this share of its range."""
    resample_rate: Annotated[float, Field(ge=0, le=1)] = 0.25
    """The chance that it is drawn afresh instead. An unordered Choice changes in no other way."""

    def perturbed(self, parameters: list[Parameter]) -> list[str]:
        if self.perturb is None:
            return [parameter.name for parameter in parameters if parameter.type == "Real"]
        return [parameter.name for parameter in parameters if parameter.name in self.perturb]


def check_parameters(settings: PbtSettings, parameters: list[Parameter]) -> None:
    field, types = "algorithm.pbt.perturb", {parameter.name: parameter.type for parameter in parameters}
    for name in settings.perturb or ():
        if name not in types:
            raise FieldError(field, f"{name!r} is not among the parameters, which are {', '.join(types)}")
        if types[name] == "NucleusGraph":
            raise FieldError(field, f"{name} is a network's shape, so its parent's weights would not fit")
    if not settings.perturbed(parameters):
        raise FieldError(
            field,
            "must name the parameters that may change while a network trains, such as a batch size;"
            " left out, it names the Real ones",
        )
