"""`evosearch import katib`. Nothing is printed unless every Experiment in the file can be carried over."""

import json
from pathlib import Path

from evosearch.api.errors import SpecError
from evosearch.cli.terminal import notice
from evosearch.katib import converted
from evosearch.specfile import kubectl_yaml
from evosearch.specfile.documents import documents_in, of_kind, written_search


def import_katib(file: Path, as_json: bool) -> None:
    documents = documents_in(file)
    experiments, searches = of_kind("Experiment", documents, file), []
    for position, experiment in enumerate(experiments, 1):
        which = f"Experiment {position}: " if len(experiments) > 1 else ""
        try:
            search, substitutions = converted(experiment)
            written_search(search)
        except SpecError as error:
            raise SpecError(*(which + problem for problem in error.problems)) from None
        for substitution in substitutions:
            notice(f"note: {which}{substitution}")
        searches.append(search)
    if others := sorted({str(document["kind"]) for document in documents} - {"Experiment"}):
        notice(f"note: {file} also holds {', '.join(others)}, which is not printed")
    if as_json:
        listed = {"apiVersion": "v1", "kind": "List", "items": searches}
        print(json.dumps(searches[0] if len(searches) == 1 else listed, indent=2))
    else:
        print("---\n".join(map(kubectl_yaml.dump, searches)), end="")
