"""A JSON Schema of a whole EvolutionSearch file, from which editors complete and check it."""

from typing import Any

from evosearch.api import API_VERSION
from evosearch.api.base import Json
from evosearch.api.spec import SearchSpec
from evosearch.specfile.documents import KIND, NAME_PATTERN


def document_schema() -> Json:
    spec = _for_editors(SearchSpec.model_json_schema())
    definitions = spec.pop("$defs")
    name = {"type": "string", "pattern": NAME_PATTERN, "maxLength": 253}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": KIND,
        "type": "object",
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "additionalProperties": False,
        "properties": {
            "apiVersion": {"const": API_VERSION},
            "kind": {"const": KIND},
            "metadata": {"type": "object", "properties": {"name": name, "namespace": {"type": "string"}}},
            "spec": spec | {"required": [*spec["required"], "trainer"]},
            "status": {"type": "object"},
        },
        "$defs": definitions,
    }


def _for_editors(schema: Any) -> Any:
    """Without what an editor would offer in vain: pydantic's titles, and null for what may be left out."""
    if isinstance(schema, list):
        return [_for_editors(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {
        key: _for_editors(value)
        for key, value in schema.items()
        if key not in ("title", "x-kubernetes-validations")
        and not (key == "default" and isinstance(value, dict | None))
    }
    if isinstance(description := kept.get("description"), str):
        kept["description"] = " ".join(description.split())
    if len(kinds := [kind for kind in kept.get("anyOf", ()) if kind != {"type": "null"}]) == 1:
        del kept["anyOf"]
        return kinds[0] | kept
    return kept
