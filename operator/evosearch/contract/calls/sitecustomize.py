"""Prints the numbers that a trainer passes to W&B, MLflow, TensorBoard or Lightning, as lines for evosearch.

Python runs this file at its start if the file's folder is on PYTHONPATH. It imports no tracker, but wraps a
tracker's calls when the script imports it, and each call then goes on unchanged. It runs in the trainer's
own Python, so it needs only the standard library of version 3.7.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import itertools
import json
import os
import re
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Callable  # noqa: UP035 (before 3.9, that of collections.abc takes no subscript)

Listener = Callable[..., None]

_FOLDER = Path(__file__).parent
# A pod's PYTHONPATH replaces that of its image, so an init container saves the image's in this file.
_IMAGE_PATH = _FOLDER.parent / "image" / "PYTHONPATH"
_SPLIT = re.compile(r"(?<![a-z])(train(ing)?|val(id(ation)?)?|eval|dev|test)/*$", re.I)

_inside = threading.local()
_printing = threading.RLock()
_line_numbers = itertools.count(1)
_logged_names: set[str] = set()
# The folder of each TensorBoard writer, by the writer's id.
_folders: dict[int, str] = {}
_watchers: list[Callable[[list[str]], None]] = []


def _print(values: Mapping[str, Any], step: Any = None) -> None:
    record = _numbers_in(values)
    # Lightning logs this placeholder before it trains.
    if record.get("hp_metric") == -1:
        del record["hp_metric"]
    # Of the processes of one training, the first speaks for all.
    if not record or os.environ.get("RANK", "0") not in ("0", "-1"):
        return
    _logged_names.update(record)
    record.update(_numbers_in({"step": step}))
    record.pop("evosearch", None)
    with _printing:
        # Not through sys.stdout, which scripts and trackers replace.
        text = json.dumps({"evosearch": next(_line_numbers), **record})
        line = f"{text}\n".encode()
        while line:
            line = line[os.write(1, line) :]
    for watcher in _watchers:
        watcher([text])


def _numbers_in(values: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out what is no single number, such as an image, a text or a histogram."""
    numbers: dict[str, Any] = {}
    for name, value in values.items():
        with contextlib.suppress(Exception):
            if isinstance(value, Mapping):
                numbers[str(name)] = _numbers_in(value)
            elif not isinstance(value, (str, bytes)):
                number = float(value.item() if hasattr(value, "item") else value)
                numbers[str(name)] = int(number) if number.is_integer() else number
    return {name: number for name, number in numbers.items() if number != {}}


def _print_summary(values: Mapping[str, Any]) -> None:
    """A summary that repeats a name with a curve would add a point to that curve, so it is passed over."""
    curves = set(_logged_names)
    _print({name: value for name, value in values.items() if name not in curves})
    _logged_names.intersection_update(curves)


def _print_scalars(writer: Any, values: Mapping[str, Any], step: Any) -> None:
    """Scripts log one tag to a writer for each split, so the split's folder becomes part of the name."""
    split = _SPLIT.search(_folders.get(id(writer), "")) if len(set(_folders.values())) > 1 else None
    _print({f"{split[1]}/{name}" if split else name: value for name, value in values.items()}, step)


# A listener takes a call's result and then its arguments, under the names that the tracker gives them.


def _wandb_log(_: Any, data: Any, step: Any = None, *rest: Any, **more: Any) -> None:
    _print(data, step)


def _wandb_init(run: Any, *rest: Any, **more: Any) -> None:
    """A disabled run has a `log` of its own."""
    if run.disabled:
        run.log = vars(sys.modules["wandb"])["log"] = _followed_by(_wandb_log, run.log)


def _wandb_summary(_: Any, summary: Any, d: Any) -> None:
    _print_summary(d)


def _mlflow_metric(_: Any, key: str, value: Any, step: Any = None, *rest: Any, **more: Any) -> None:
    _print({key: value}, step)


def _mlflow_metrics(_: Any, metrics: Any, step: Any = None, *rest: Any, **more: Any) -> None:
    _print(metrics, step)


def _mlflow_client_metric(
    _: Any,
    run_id: str,
    key: str,
    value: Any,
    timestamp: Any = None,
    step: Any = None,
    *rest: Any,
    **more: Any,
) -> None:
    _print({key: value}, step)


def _mlflow_batch(_: Any, run_id: str, metrics: Any = (), *rest: Any, **more: Any) -> None:
    for step, batch in itertools.groupby(metrics, lambda metric: metric.step):
        _print({metric.key: metric.value for metric in batch}, step)


def _new_writer(_: Any, writer: Any, *rest: Any, **more: Any) -> None:
    _folders[id(writer)] = str(getattr(writer, "log_dir", None) or writer.logdir)


def _add_scalar(
    _: Any, writer: Any, tag: str, scalar_value: Any, global_step: Any = None, *rest: Any, **more: Any
) -> None:
    _print_scalars(writer, {tag: scalar_value}, global_step)


def _add_scalars(
    _: Any, writer: Any, main_tag: str, tag_scalar_dict: Any, global_step: Any = None, *rest: Any, **more: Any
) -> None:
    values = {f"{main_tag}/{tag}": value for tag, value in tag_scalar_dict.items()}
    _print_scalars(writer, values, global_step)


def _add_hparams(_: Any, writer: Any, hparam_dict: Any, metric_dict: Any, *rest: Any, **more: Any) -> None:
    _print_summary(metric_dict)


def _new_tensorflow_writer(writer: Any, logdir: Any, *rest: Any, **more: Any) -> None:
    _folders[id(writer)] = str(logdir)


def _tensorflow_scalar(_: Any, name: str, data: Any, step: Any = None, *rest: Any, **more: Any) -> None:
    state = sys.modules["tensorflow.python.ops.summary_ops_v2"]._summary_state
    _print_scalars(state.writer, {name: data}, state.step if step is None else step)


def _lightning_metrics(_: Any, connector: Any, metrics: Any, step: Any = None) -> None:
    """What `self.log` has gathered, whichever loggers get it, with the counters that Lightning gives them."""
    trainer = connector.trainer
    if step is None and "step" not in metrics:
        step = trainer.fit_loop.epoch_loop._batches_that_stepped
        metrics = metrics and {"epoch": trainer.current_epoch, **metrics}
    if trainer.is_global_zero:
        _print(metrics, step)


def _of_a_method(listener: Listener) -> Listener:
    """For a method whose object is of no interest."""
    return lambda result, _, *args, **keywords: listener(result, *args, **keywords)


_WRITER: dict[str, Listener] = {
    "SummaryWriter.__init__": _new_writer,
    "SummaryWriter.add_scalar": _add_scalar,
    "SummaryWriter.add_scalars": _add_scalars,
    "SummaryWriter.add_hparams": _add_hparams,
}
_LIGHTNING: dict[str, Listener] = {"_LoggerConnector.log_metrics": _lightning_metrics}
_LISTENERS: dict[str, dict[str, Listener]] = {
    # `wandb.log` is rebound by each `wandb.init`, to this method of the run.
    "wandb.sdk.wandb_run": {"Run.log": _of_a_method(_wandb_log)},
    "wandb.sdk.wandb_init": {"init": _wandb_init},
    "wandb.sdk.wandb_summary": {"SummaryDict.update": _wandb_summary},
    # These two call the client with a step of 0 if the script gave none.
    "mlflow.tracking.fluent": {"log_metric": _mlflow_metric, "log_metrics": _mlflow_metrics},
    "mlflow.tracking.client": {
        "MlflowClient.log_metric": _of_a_method(_mlflow_client_metric),
        "MlflowClient.log_batch": _of_a_method(_mlflow_batch),
    },
    # With a model, MLflow logs the metrics of step 0 again. Calls within a wrapped one are not heard.
    "mlflow.models.model": {"Model.log": lambda *args, **keywords: None},
    "torch.utils.tensorboard.writer": _WRITER,
    "tensorboardX.writer": _WRITER,
    "tensorflow.python.ops.summary_ops_v2": {"create_file_writer_v2": _new_tensorflow_writer},
    "tensorboard.plugins.scalar.summary_v2": {"scalar": _tensorflow_scalar},
    "lightning.pytorch.trainer.connectors.logger_connector.logger_connector": _LIGHTNING,
    "pytorch_lightning.trainer.connectors.logger_connector.logger_connector": _LIGHTNING,
}


def _followed_by(listener: Listener, function: Callable[..., Any]) -> Callable[..., Any]:
    """Of wrapped calls that call each other, only the outermost is heard."""

    @functools.wraps(function)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        if getattr(_inside, "a_call", False):
            return function(*args, **keywords)
        _inside.a_call = True
        try:
            result = function(*args, **keywords)
        finally:
            _inside.a_call = False
        # Whatever a later version of a tracker changes, the training must go on.
        with contextlib.suppress(Exception):
            listener(result, *args, **keywords)
        return result

    return wrapper


def _wrap_the_calls(listeners: dict[str, Listener], module: Any) -> None:
    for path, listener in listeners.items():
        *classes, name = path.split(".")
        with contextlib.suppress(AttributeError):
            owner = functools.reduce(getattr, classes, module)
            setattr(owner, name, _followed_by(listener, getattr(owner, name)))


class _AfterImport:
    """An import hook that hands a module to a function, once the module's own code has run."""

    def __init__(self, functions: dict[str, Callable[[Any], None]]) -> None:
        self._functions = functions

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._functions:
            return None
        # Taken out for the moment, since the search below asks this hook too.
        function = self._functions.pop(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._functions[name] = function
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, function)
        return spec


class _Loader:
    def __init__(self, loader: Any, then: Callable[[Any], None]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then(module)


def _restore_the_path() -> None:
    """Takes this folder off the path. It stays in PYTHONPATH, for the processes that this one starts."""
    own, variable = str(_FOLDER), os.environ.get("PYTHONPATH", "").split(os.pathsep)
    hidden = _IMAGE_PATH.read_bytes() if _IMAGE_PATH.is_file() else b""
    missing = [entry for entry in os.fsdecode(hidden).split(os.pathsep) if hidden and entry not in variable]
    if own in variable:
        after = variable.index(own) + 1
        os.environ["PYTHONPATH"] = os.pathsep.join([*variable[:after], *missing, *variable[after:]])
    position = sys.path.index(own)
    sys.path[:] = [
        *sys.path[:position],
        *map(os.path.abspath, missing),
        *(entry for entry in sys.path[position:] if entry != own),
    ]


def _run_the_other_sitecustomize() -> None:
    this = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, this)


def _start() -> None:
    hooks: dict[str, Callable[[Any], None]] = {
        name: functools.partial(_wrap_the_calls, listeners) for name, listeners in _LISTENERS.items()
    }
    # Under `evosearch init --run`, a package also notes what the script does.
    if os.environ.get("EVOSEARCH_WATCHER"):
        spec: Any = importlib.util.spec_from_file_location(
            "evosearch_watcher", os.environ["EVOSEARCH_WATCHER"]
        )
        watcher = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(watcher)
        hooks.update(watcher.start())
        _watchers.append(watcher.output.hear)
    sys.meta_path.insert(0, _AfterImport(hooks))
    _restore_the_path()
    _run_the_other_sitecustomize()


if __name__ == "sitecustomize":
    _start()
