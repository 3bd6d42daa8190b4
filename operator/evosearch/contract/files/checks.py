"""What would keep `trainer.files` from being written, found before any trainer starts."""

import json
from collections.abc import Iterator
from typing import Any

from evosearch.api.parameters import Parameter, leaves
from evosearch.api.spec import SearchSpec
from evosearch.api.trainer import MAX_FILE_BYTES
from evosearch.contract.files import filled_file
from evosearch.contract.invocation import CONTRACT_VARIABLES
from evosearch.contract.references import names_in

_NUMBER_BYTES, _PATH_BYTES, _ITEM_BYTES, _EDGE_BYTES = 24, 256, 16, 32


def file_problems(spec: SearchSpec) -> Iterator[str]:
    if not spec.trainer or not spec.trainer.files:
        return
    sizes = {parameter.name: _most_bytes(parameter) for parameter in spec.parameters}
    sizes["EVOSEARCH_PARAMETERS"] = sum(len(name) + size for name, size in sizes.items())
    for variable in spec.trainer.env:
        sizes.setdefault(variable.name, len(json.dumps(variable.value)) + _growth(variable.value, sizes))
    values = {parameter.name: _hardest_value(parameter) for parameter in spec.parameters}
    variables = dict.fromkeys([*sizes, *CONTRACT_VARIABLES], "0")
    total = 0
    for name, template in spec.trainer.files.items():
        try:
            total += len(filled_file(name, template, values, variables, ()).encode())
        except RecursionError:
            yield f"spec.trainer.files[{name}]: is nested too deeply"
        except ValueError as error:
            yield f"spec.trainer.files[{name}]: {error}"
        total += _growth(template, sizes)
    if total > MAX_FILE_BYTES:
        yield (
            f"spec.trainer.files: may come to {total // 1024:,} KiB with the values in them, and a pod's"
            f" annotations have room for {MAX_FILE_BYTES // 1024}; keep what never changes in the image"
        )


def _growth(template: str, sizes: dict[str, int]) -> int:
    return sum(sizes.get(name, _PATH_BYTES * name.startswith("EVOSEARCH_")) for name in names_in(template))


def _most_bytes(parameter: Parameter) -> int:
    if parameter.values:
        longest = max(len(json.dumps(v)) + _ITEM_BYTES * len(list(leaves(v))) for v in parameter.values)
        return longest * (parameter.max_length or 1)
    if parameter.frames and parameter.max_nuclei:
        nuclei = parameter.frames + parameter.max_nuclei
        return nuclei * (parameter.max_nuclei + 4) * _EDGE_BYTES
    return _NUMBER_BYTES


def _hardest_value(parameter: Parameter) -> Any:
    """Null is the one value that a format may have no way to write."""
    holders = [value for value in parameter.values or () if None in leaves(value)]
    if any(isinstance(value, list) for value in holders):
        return [None]
    return None if holders else 0
