"""The two CustomResourceDefinitions, made from the models."""

from typing import Any

from pydantic import BaseModel

from evosearch.api import GROUP, VERSION
from evosearch.api.base import Json
from evosearch.api.individual import IndividualSpec, IndividualStatus
from evosearch.api.spec import EDITABLE, SearchSpec
from evosearch.api.status import SearchStatus

_ANY = {"x-kubernetes-preserve-unknown-fields": True}
_RULES = "x-kubernetes-validations"
# Stored defaults would freeze today's into every search. These few are the ones that CEL rules read.
_STORED_DEFAULTS = {"Algorithm": ("name", "schedule"), "SizeRange": ("min", "max")} | {
    "LearningRateRange": ("min", "max")
}


def search_crd() -> Json:
    spec = structural_schema(SearchSpec)
    spec["required"].append("trainer")
    spec["properties"]["parameters"] |= {
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
    }
    spec["properties"]["requests"] |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"]}
    _refuse_edits(spec, "")
    _refuse_edits(spec["properties"]["trainer"], "trainer.")
    # Either would change how scores come back.
    spec["properties"]["trainer"][_RULES] += [
        {
            "rule": f"has(self.{name}) == has(oldSelf.{name})",
            "message": "cannot be added or removed; start a new search with warmStart",
            "fieldPath": f".{name}",
        }
        for name in ("image", "code")
    ]
    progressing = '.status.conditions[?(@.type=="Progressing")]'
    crd = _crd(
        {"kind": "EvolutionSearch", "plural": "evolutionsearches", "shortNames": ["evs"]},
        "A search for the parameters that give a trainer its best score.",
        spec | {"description": "What to search, how, and for how long."},
        structural_schema(SearchStatus) | {"description": "Progress, and the best so far."},
        [
            _column("Phase", "string", ".status.phase"),
            _column("Generation", "integer", ".status.generation"),
            _column("Running", "integer", ".status.counts.running"),
            _column("Succeeded", "integer", ".status.counts.succeeded"),
            _column("Failed", "integer", ".status.counts.failed"),
            _column("Best", "number", ".status.best.score"),
            _column("Reason", "string", f"{progressing}.reason"),
            _column("Age", "date", ".metadata.creationTimestamp"),
            _column("Algorithm", "string", ".spec.algorithm.name", wide=True),
            _column("GPU-hours", "number", ".status.gpuHours", wide=True),
            _column("Best-individual", "string", ".status.best.individual", wide=True),
            _column("Message", "string", f"{progressing}.message", wide=True),
        ],
    )
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"][_RULES] = [
        {
            "rule": "self.spec.objective == oldSelf.spec.objective || !has(oldSelf.status)"
            " || has(oldSelf.status.question) || !(has(oldSelf.status.objective)"
            " || has(oldSelf.status.counts) && oldSelf.status.counts.succeeded > 0)",
            "message": "cannot be edited once an individual has a score; start a new search with warmStart",
            "fieldPath": ".spec.objective",
        }
    ]
    return crd


def individual_crd() -> Json:
    crd = _crd(
        {"kind": "Individual", "plural": "individuals", "shortNames": ["ind"]},
        "One candidate of an EvolutionSearch. The operator creates these.",
        structural_schema(IndividualSpec)
        | {"description": "The candidate.", _RULES: [{"rule": "self == oldSelf", "message": "is history"}]},
        structural_schema(IndividualStatus) | {"description": "What became of it."},
        [
            _column("Generation", "integer", ".spec.generation"),
            _column("Phase", "string", ".status.phase"),
            _column("Score", "number", ".status.score"),
            _column("Attempts", "integer", ".status.attempts"),
            _column("Reason", "string", ".status.reason"),
            _column("Age", "date", ".metadata.creationTimestamp"),
            _column("Duplicate-of", "string", ".spec.duplicateOf", wide=True),
            _column("Parameters", "string", ".spec.parameters", wide=True),
        ],
    )
    # Lets the operator watch the unfinished ones alone.
    crd["spec"]["versions"][0]["selectableFields"] = [{"jsonPath": ".status.phase"}]
    return crd


def structural_schema(model: type[BaseModel]) -> Json:
    """The model's JSON Schema, in the subset that the API server takes."""
    schema = model.model_json_schema()
    return _structural(schema, schema.pop("$defs", {}))


def _structural(schema: Json, definitions: Json, keep_default: bool = False) -> Json:
    schema = dict(schema)
    if reference := schema.pop("$ref", None):
        return _structural(definitions[reference.rpartition("/")[2]] | schema, definitions, keep_default)
    if alternatives := schema.pop("anyOf", None):
        kinds = [kind for kind in alternatives if kind.get("type") != "null"]
        return _structural((kinds[0] if len(kinds) == 1 else _ANY) | schema, definitions, keep_default)
    if isinstance(schema.get("type"), list):
        schema |= _ANY | {"nullable": "null" in schema.pop("type")}
    stored = _STORED_DEFAULTS.get(schema.pop("title", ""), ())
    if not keep_default:
        schema.pop("default", None)
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())
    if "exclusiveMinimum" in schema:
        schema |= {"minimum": schema["exclusiveMinimum"], "exclusiveMinimum": True}
    if "exclusiveMaximum" in schema:
        schema |= {"maximum": schema["exclusiveMaximum"], "exclusiveMaximum": True}
    if "items" in schema:
        schema["items"] = _structural(schema["items"], definitions)
    if "properties" in schema:
        fields = schema["properties"].items()
        schema["properties"] = {name: _structural(f, definitions, name in stored) for name, f in fields}
    match schema.pop("additionalProperties", False):
        case True:
            schema |= _ANY
        case dict(values):
            schema["additionalProperties"] = _structural(values, definitions)
    return schema


def _refuse_edits(schema: Json, prefix: str) -> None:
    for name in schema["properties"]:
        if prefix + name not in (*EDITABLE, "trainer", "objective"):
            schema.setdefault(_RULES, []).append(
                {
                    "rule": f"has(self.{name}) ? has(oldSelf.{name}) && self.{name} == oldSelf.{name}"
                    f" : !has(oldSelf.{name})",
                    "message": "cannot be edited; start a new search with warmStart",
                    "fieldPath": f".{name}",
                }
            )


def _column(name: str, kind: str, path: str, wide: bool = False) -> Json:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


def _crd(names: dict[str, Any], description: str, spec: Json, status: Json, columns: list[Json]) -> Json:
    schema = {
        "type": "object",
        "description": description,
        "required": ["spec"],
        "properties": {"spec": spec, "status": status},
    }
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": names | {"singular": names["kind"].lower(), "categories": ["evosearch"]},
            "versions": [version],
        },
    }
