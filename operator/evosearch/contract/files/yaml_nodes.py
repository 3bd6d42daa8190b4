"""Filling YAML. It is done on the parser's nodes, which keep tags, anchors and how the rest was spelt."""

import re
from typing import Any

import yaml

from evosearch.contract.files.filling import Filling
from evosearch.contract.references import REFERENCE

_TEXT = "tag:yaml.org,2002:str"
# Hydra reads `# @package` there.
_OPENING_COMMENTS = re.compile(r"(?:[ \t]*(?:#.*)?\r?\n)*")


def filled_yaml(template: str, filling: Filling) -> str:
    try:
        documents = list(yaml.compose_all(template, Loader=yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"is not YAML: line {line}: {error.problem}") from None
    except yaml.YAMLError as error:
        raise ValueError(f"is not YAML: {str(error).splitlines()[0]}") from None
    nodes = _Nodes(filling)
    filled = [nodes.filled(document) for document in documents if not nodes.leaves_out(document)]
    opening = _OPENING_COMMENTS.match(template)
    assert opening
    return opening[0] + str(
        yaml.serialize_all(filled, Dumper=yaml.SafeDumper, allow_unicode=True, width=2**30)
    )


class _Nodes:
    def __init__(self, filling: Filling) -> None:
        self._filling = filling
        self._done: set[yaml.Node] = set()
        """An alias leads to a node again, and a value must not be taken for a template."""

    def leaves_out(self, node: yaml.Node) -> bool:
        return isinstance(node, yaml.ScalarNode) and self._filling.leaves_out(node.value)

    def filled(self, node: yaml.Node) -> yaml.Node:
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node)
        if node in self._done:
            return node
        self._done.add(node)
        if isinstance(node, yaml.SequenceNode):
            node.value = [
                new for item in node.value if not self.leaves_out(item) for new in self._items(item)
            ]
        else:
            kept = [pair for pair in node.value if not any(map(self.leaves_out, pair))]
            node.value = [(self.filled(key), self.filled(value)) for key, value in kept]
        return node

    def _items(self, node: yaml.Node) -> list[yaml.Node]:
        if self._is_bare_template(node):
            return [_node_of(item) for item in self._filling.items(node.value)]
        return [self.filled(node)]

    def _scalar(self, node: yaml.ScalarNode) -> yaml.Node:
        if self._is_bare_template(node):
            return _node_of(self._filling.value(node.value))
        if not REFERENCE.search(node.value):
            return node
        return yaml.ScalarNode(node.tag, self._filling.text(node.value), style='"')

    def _is_bare_template(self, node: yaml.Node) -> bool:
        if not isinstance(node, yaml.ScalarNode) or node.style or node.tag != _TEXT:
            return False
        # A node begins with its tag, and that of `!!str $(x)` asks for text.
        start = node.start_mark
        is_tagged = start.buffer is not None and start.buffer[start.pointer] == "!"
        return not is_tagged and self._filling.concerns(node.value)


def _node_of(value: Any) -> yaml.Node:
    # Text is always quoted, since readers disagree on which bare words are numbers and booleans.
    if isinstance(value, str):
        return yaml.ScalarNode(_TEXT, value, style='"')
    if isinstance(value, list):
        return yaml.SequenceNode("tag:yaml.org,2002:seq", list(map(_node_of, value)), flow_style=True)
    if isinstance(value, dict):
        pairs = [(_node_of(key), _node_of(item)) for key, item in value.items()]
        return yaml.MappingNode("tag:yaml.org,2002:map", pairs, flow_style=True)
    node: yaml.Node = yaml.representer.SafeRepresenter().represent_data(value)
    return node
