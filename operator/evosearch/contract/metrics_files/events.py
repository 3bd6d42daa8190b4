"""The scalars in a TensorBoard event file.

The packages that ship TensorBoard's schema bring gRPC or import torch, so the few fields that hold scalars
are declared here, with their numbers in TensorFlow's event.proto, summary.proto and tensor.proto, and
in the hparams plugin's plugin_data.proto and api.proto.
"""

import dataclasses
import functools
import struct
from pathlib import PurePath
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from evosearch.contract.metrics_files.rows import Entry, Row, UnreadableFile, Wanted

# A record is its length, the length's checksum, an event, and the event's checksum.
_HEADER, _CHECKSUM_SIZE = struct.Struct("<QI"), 4
_LARGEST_EVENT = 2**20
"""Larger ones are images and graphs, and are passed over without being kept."""
_SPLITS = ("train", "training", "val", "valid", "validation", "eval", "test")
# Each field is a name, a number and a type. A star marks a list.
_SCHEMA = {
    "Event": [("step", 2, "int64"), ("summary", 5, "Summary")],
    "Summary": [("values", 1, "*Value")],
    "Value": [
        ("tag", 1, "bytes"),
        ("simple_value", 2, "float"),
        ("tensor", 8, "Tensor"),
        ("metadata", 9, "Metadata"),
    ],
    "Metadata": [("plugin", 1, "Plugin")],
    "Plugin": [("content", 2, "bytes")],
    "HParams": [("experiment", 2, "Experiment")],
    "Experiment": [("metrics", 5, "*Metric")],
    "Metric": [("name", 1, "MetricName")],
    "MetricName": [("tag", 2, "bytes")],
    "Tensor": [
        ("dtype", 1, "int32"),
        ("content", 4, "bytes"),
        ("floats", 5, "*float"),
        ("doubles", 6, "*double"),
        ("ints", 7, "*int32"),
        ("longs", 10, "*int64"),
    ],
}
_FLOAT32 = 1
_PACKING = {_FLOAT32: "<f", 2: "<d", 3: "<i", 9: "<q"}
_MOST_HELD = 256
_HPARAMS_TAG = b"_hparams_/experiment"
_LIGHTNINGS_PLACEHOLDER = (b"hp_metric", -1)


class _HParams:
    """Tells the values that fill TensorBoard's table of hyper-parameters from the points of a curve.

    They are ordinary scalars next to a record that lists their names. `add_hparams` writes them after it.
    Lightning writes them before it, at step 0, and there they are placeholders if the training follows.
    """

    def __init__(self) -> None:
        self._listed: set[str] = set()
        """The names that may still follow the record."""
        self._held: list[Row] = []
        self._is_table = False
        """Whether the held rows stand next to such a record."""
        self._is_placeholder = False

    def note_record(self, names: set[str]) -> list[Row]:
        """Each method returns the rows that have turned out to be a curve's."""
        earlier = [] if self._is_table else self._held
        self._held = [row for row in earlier if not names.isdisjoint(row.metrics)]
        self._is_table, self._is_placeholder = True, bool(self._held)
        self._listed = set() if self._held else names
        return [row for row in earlier if names.isdisjoint(row.metrics)]

    def add(self, row: Row) -> list[Row]:
        names = row.metrics.keys() - {"step"}
        if names <= self._listed:
            self._listed -= names
            self._held.append(row)
            return []
        released: list[Row] = []
        is_at_0 = row.place == (0,)
        is_crowded = len(self._held) >= _MOST_HELD
        if self._is_table or not is_at_0 or is_crowded or any(names & r.metrics.keys() for r in self._held):
            released, self._held = [] if self._is_placeholder else self._held, []
            self._listed, self._is_table, self._is_placeholder = set(), False, False
        (self._held if is_at_0 else released).append(row)
        return released

    def close(self) -> list[Row]:
        held, self._held = self._held, []
        return [dataclasses.replace(row, is_summary=self._is_table) for row in held]


class Events:
    def __init__(self, wanted: Wanted, folder: PurePath) -> None:
        self._wanted, self._folder = wanted, folder
        self._unread, self._to_skip = b"", 0
        self._hparams = _HParams()

    def feed(self, data: bytes) -> list[Entry]:
        data, start = self._unread + data, self._to_skip
        rows: list[Entry] = []
        while start + _HEADER.size <= len(data):
            length, _ = _HEADER.unpack_from(data, start)
            if length >= 2**31:
                raise UnreadableFile("is damaged, or is no TensorBoard event file")
            end = start + _HEADER.size + length + _CHECKSUM_SIZE
            if length <= _LARGEST_EVENT:
                if end > len(data):
                    break
                rows += self._rows(data[start + _HEADER.size : end - _CHECKSUM_SIZE])
            start = end
        self._unread, self._to_skip = data[start:], max(start - len(data), 0)
        return rows

    def close(self) -> list[Entry]:
        if self._unread:
            raise UnreadableFile("ends in the middle of an event; the trainer should close its writer")
        return [*self._hparams.close()]

    def _rows(self, record: bytes) -> list[Row]:
        event, metrics = _parsed("Event", record), {}
        for value in event.summary.values:
            if value.tag == _HPARAMS_TAG:
                listed = _parsed("HParams", value.metadata.plugin.content).experiment.metrics
                return self._hparams.note_record({self._name(metric.name.tag) for metric in listed})
            number = _scalar(value)
            if number is not None and (event.step or (value.tag, number) != _LIGHTNINGS_PLACEHOLDER):
                metrics[self._name(value.tag)] = number
        return self._hparams.add(Row({"step": float(event.step)} | metrics, (event.step,))) if metrics else []

    def _name(self, written: bytes) -> str:
        """Keras writes the same tags to train/ and validation/, so there the folder is part of the name."""
        tag = written.decode(errors="replace")
        with_folder = f"{self._folder.name}/{tag}"
        if with_folder in self._wanted.metrics:
            return with_folder
        if self._folder.name in _SPLITS and tag not in (self._wanted.score, self._wanted.step):
            return with_folder[:63]
        return tag[:63]


def _scalar(value: Any) -> float | None:
    if value.HasField("simple_value"):
        return _as_written(value.simple_value)
    tensor = value.tensor
    numbers = [*tensor.floats, *tensor.doubles, *tensor.ints, *tensor.longs]
    packing = _PACKING.get(tensor.dtype)
    if packing and len(tensor.content) == struct.calcsize(packing):
        numbers = list(struct.unpack(packing, tensor.content))
    if len(numbers) != 1:
        return None
    return _as_written(numbers[0]) if tensor.dtype == _FLOAT32 else float(numbers[0])


def _as_written(single: float) -> float:
    """0.9 is stored in 32 bits as 0.899999976, which would miss a target of 0.9."""
    short = float(f"{single:.7g}")
    return short if struct.pack("<f", short) == struct.pack("<f", single) else single


def _parsed(kind: str, data: bytes) -> Any:
    try:
        return _message_classes()[kind].FromString(data)
    except DecodeError:
        raise UnreadableFile("is damaged, or is no TensorBoard event file") from None


@functools.cache
def _message_classes() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="scalars.proto")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind in fields:
            label = "LABEL_REPEATED" if kind.startswith("*") else "LABEL_OPTIONAL"
            kind = kind.removeprefix("*")
            typed = {"type_name": kind} if kind in _SCHEMA else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=name, number=number, label=label, **typed)
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())
