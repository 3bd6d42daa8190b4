"""Katib's metrics collectors: where the scores are read, and how."""

import glob
import posixpath
import re

import re2

from evosearch.api.base import Json
from evosearch.api.objective import compile_pattern
from evosearch.contract.references import escape
from evosearch.katib.command import is_within_quotes, prints_before_its_last_command, script_of
from evosearch.katib.experiment import MetricsCollector, Notes
from evosearch.katib.trial import own_container, template_pod

_FORMATS = "spec.metricsCollectorSpec.source.filter.metricsFormat"
# Katib's default takes `name=value` alone. A name is a run of \w, | and -, so `val/accuracy` is `accuracy`.
_DEFAULT = r"(?:^|[^\w|-]){name}\s*=\s*([+-]?(?:\d*\.)?\d+(?:[Ee][+-]?\d+)?|(?i:nan)\b)"

_PATH = "spec.metricsCollectorSpec"
_SOURCE = f"{_PATH}.source.fileSystemPath"
_VOLUME = "metrics-volume"
_OUTPUT = "$(EVOSEARCH_OUTPUT)"
_FILE = "metrics.log"
# The ending decides how a file is read, so the Experiment's own is not kept.
_FILES = {"TEXT": _FILE, "JSON": "metrics.jsonl"}
_PATH_KINDS = {"File": "File", "TensorFlowEvent": "Directory"}
_DEFAULT_PATHS = {"File": f"/var/log/katib/{_FILE}", "TensorFlowEvent": "/var/log/katib/tfevent"}
# These two are for a path that is written into the trainer. $1 is that path, $2 the name of the
# individual's own file if it has one, and the rest is the trainer.
# Without a cluster all trainers have the same folder, so they take turns.
_TAKE_TURNS = 'mkdir -p "$folder" && exec 9<"$folder" || exit; flock 9 2>/dev/null\n'
_LINK_THE_FILE = (
    f"file=$1 folder=${{1%/*}}/ own=$EVOSEARCH_OUTPUT/$2; shift 2\n{_TAKE_TURNS}"
    'ln -sf "$own" "$file" && "$@" || exit\n'
    '[ -L "$file" ] || cp "$file" "$own"\n'
)
_COPY_THE_EVENTS = (
    f"folder=$1; shift\n{_TAKE_TURNS}"
    'earlier=`find "$folder/" -name "*tfevents*"`\n'
    '"$@" || exit\n'
    'find "$folder/" -type f -name "*tfevents*" | while read -r file; do\n'
    '  case $earlier in *"$file"*) continue;; esac\n'
    '  own=$EVOSEARCH_OUTPUT/${file#"$folder"}; mkdir -p "${own%/*}" && cp "$file" "$own"\n'
    "done\n"
)


def pattern_of(formats: list[str], metric: str, notes: Notes) -> str:
    if not formats:
        return _DEFAULT.format(name=re.escape(metric))
    # Katib goes by a group's position, whatever its name.
    formats = [re.sub(r"\(\?P?<\w+>", "(", text) for text in formats]
    for position, text in enumerate(formats):
        try:
            if compile_pattern(text).groups < 2:
                notes.refuse(f"{_FORMATS}[{position}]", "needs two groups: the metric's name and its value")
        except re2.error as error:
            notes.refuse(f"{_FORMATS}[{position}]", f"is not an RE2 expression: {error.args[0].decode()}")
    return formats[0] if len(formats) == 1 else "|".join(f"(?:{text})" for text in formats)


def check_collector(old: MetricsCollector, notes: Notes) -> None:
    kind, source, place = old.collector.kind, old.source, old.source.file_system_path
    if kind != "StdOut" and kind not in _PATH_KINDS:
        notes.refuse(f"{_PATH}.collector.kind", f"{kind} has no counterpart; print the metric instead")
    elif source.http_get or old.collector.custom_collector:
        field = "source.httpGet" if source.http_get else "collector.customCollector"
        notes.refuse(f"{_PATH}.{field}", f"does not apply to the {kind} collector")
    elif kind == "StdOut" and "file_system_path" in source.model_fields_set:
        notes.refuse(_SOURCE, "does not apply to the StdOut collector")
    elif place.kind not in (None, _PATH_KINDS.get(kind)):
        notes.refuse(f"{_SOURCE}.kind", f"must be {_PATH_KINDS[kind]}")
    elif place.path and not (place.path.startswith("/") and place.path.strip("/")):
        notes.refuse(f"{_SOURCE}.path", "must be an absolute path below /")


def reading(old: MetricsCollector, metric: str, notes: Notes) -> Json:
    """The objective's `metric`, and perhaps its `pattern`."""
    if old.collector.kind == "TensorFlowEvent":
        folder, _, tag = metric.rpartition("/")
        where = f" in the folder {folder}" if folder else ""
        notes.state(
            "spec.objective.objectiveMetricName",
            f"is the tag {tag}{where}; Katib also took longer tags that begin with it",
        )
        return {"metric": tag}
    if old.source.file_system_path.format == "JSON":
        return {"metric": metric}
    return {"metric": metric, "pattern": pattern_of(old.source.filter.metrics_format, metric, notes)}


def collecting(trainer: Json, old: MetricsCollector, metric: str, notes: Notes) -> Json:
    kind = old.collector.kind
    if kind not in _PATH_KINDS:
        return _of_the_last_command(trainer, notes)
    path = (old.source.file_system_path.path or _DEFAULT_PATHS[kind]).rstrip("/")
    file = _FILES[old.source.file_system_path.format] if kind == "File" else None
    own = f"{_OUTPUT}/{file}" if file else _OUTPUT
    if changed := moved(trainer, path, own):
        notes.state(_SOURCE, f"{path} becomes {own}, one for each individual")
    trainer = changed or _wrapped(trainer, path, file, notes)
    if file:
        return trainer | {"metricsFile": file}
    # Katib takes `test/accuracy` from each folder whose path ends in `test`, which may be the top one.
    folder = posixpath.basename(posixpath.dirname(metric))
    if not folder:
        return trainer | {"metricsFile": "**/*tfevents*"}
    below = "" if path.endswith(folder) else f"**/*{glob.escape(folder)}/"
    return trainer | {"metricsFile": f"{below}*tfevents*"}


def _of_the_last_command(trainer: Json, notes: Notes) -> Json:
    script = script_of(trainer)
    if not script or not prints_before_its_last_command(script):
        return trainer
    notes.state(
        f"{_PATH}.collector.kind",
        f"StdOut reads only the last of several commands, so that one's output goes to {_FILE}",
    )
    file = f'"$EVOSEARCH_OUTPUT/{_FILE}"'
    script = f"{script} >{file} 2>&1\ncode=$?; cat {file} 2>/dev/null; exit $code"
    return trainer | {"args": [script], "metricsFile": _FILE}


def moved(trainer: Json, path: str, own: str) -> Json | None:
    """The trainer with `own` in place of the path. None if it is never told the path."""
    mention = re.compile(rf"(?<![\w./-]){re.escape(path)}(?![\w.-])")

    def in_word(word: str) -> str:
        return mention.sub(lambda _: own, word)

    def in_script(text: str) -> str:
        return mention.sub(lambda found: own if is_within_quotes(text, found.start()) else f'"{own}"', text)

    changed = trainer | {
        "command": list(map(in_word, trainer["command"])),
        "args": list(map(in_script if script_of(trainer) else in_word, trainer["args"])),
        "env": [
            variable | {"value": in_word(variable["value"])} if "value" in variable else variable
            for variable in trainer["env"]
        ],
    }
    return None if changed == trainer else changed


def mount_an_empty_folder(trainer: Json, volume: str, folder: str) -> None:
    mounts = own_container(trainer).setdefault("volumeMounts", [])
    if all(mount.get("mountPath") != folder for mount in mounts):
        mounts.append({"name": volume, "mountPath": folder})
        template_pod(trainer).setdefault("volumes", []).append({"name": volume, "emptyDir": {}})


def _wrapped(trainer: Json, path: str, file: str | None, notes: Notes) -> Json:
    """Wrap the trainer in a script that collects what it writes at `path`. `file` is None for events."""
    if not trainer["command"]:
        notes.refuse(
            _SOURCE, f"no argument names {path}, so the primary container's command must be spelt out"
        )
    notes.state(
        _SOURCE, f"no argument names {path}, so a few lines of sh bring it to the individual's folder"
    )
    # The empty folder that Katib gives the trainer.
    mount_an_empty_folder(trainer, _VOLUME, posixpath.dirname(path) if file else path)
    words = trainer["command"] + trainer["args"]
    script = [_LINK_THE_FILE, "sh", escape(path), file] if file else [_COPY_THE_EVENTS, "sh", escape(path)]
    return trainer | {"command": ["sh", "-c", *script], "args": words}
