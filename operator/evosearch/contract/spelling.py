"""Whole numbers that are written one way in `values`, and arrive the other."""

from collections.abc import Iterator

from evosearch.api.parameters import leaves
from evosearch.api.spec import SearchSpec
from evosearch.contract.references import spelt


def spelling_warnings(spec: SearchSpec) -> Iterator[str]:
    for position, parameter in enumerate(spec.parameters):
        # A Python function gets 1.0 where that was written.
        if parameter.whole_numbers or not (spec.trainer or parameter.is_fractional):
            continue
        # Zero means the same as a count and as a share.
        written = [leaf for leaf in leaves(parameter.values) if leaf]
        if changed := [leaf for leaf in written if type(parameter.as_defined(leaf)) is not type(leaf)]:
            kept = "Integer" if parameter.is_fractional else "Real"
            yield (
                f"spec.parameters[{position}].values: {spelt(changed[0])} arrives as"
                f" {spelt(parameter.as_defined(changed[0]))}, and scikit-learn, for one, reads 1 as a count"
                f" and 1.0 as a share; to keep it as written, add wholeNumbers: {kept}"
            )
