"""A Python script's source, with what it uses from the modules beside it. None of it is ever run."""

import ast
import functools
import operator
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from evosearch.errors import UserError
from evosearch.local.inputs import python_nodes

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
_MOST_MODULES = 100
_SETTINGS_OBJECTS = ("args", "opt", "opts", "options", "flags", "cfg", "config", "hparams")
_ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


class Script:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.nodes: list[ast.AST] = []
        """In the order of the source."""
        self.packages: set[str] = set()
        """The top-level names of what it imports."""
        self.definitions: dict[str, Definition] = {}
        self._assigned: dict[str, list[ast.expr]] = {}
        self._modules = {path.resolve()}
        self._module_names: set[str] = set()
        self.body = _parsed(path).body
        self._take(self.body, path)
        self._take_used_definitions()

    def calls(self, *names: str) -> Iterator[ast.Call]:
        return (node for node in self.nodes if isinstance(node, ast.Call) and name_of(node) in names)

    def uses(self, name: str) -> bool:
        return any(name_of(node) == name for node in self.nodes)

    def definition(self, node: ast.AST | None) -> Definition | None:
        """The class or function that the node names or calls."""
        return self.definitions.get(name_of(node)) or self.definitions.get(name_of(self.followed(node)))

    def followed(self, node: ast.AST | None) -> ast.AST | None:
        """A variable that is assigned once stands for its value."""
        values = self._assigned.get(node.id, []) if isinstance(node, ast.Name) else []
        return values[0] if len(values) == 1 else node

    def items(self, node: ast.AST | None) -> list[ast.AST]:
        """Those of a list or a tuple. Anything else is one item."""
        sequence = self.followed(node)
        if isinstance(sequence, ast.List | ast.Tuple):
            return list(sequence.elts)
        return [node] if node else []

    def literal(self, node: ast.AST | None) -> Any:
        """None if only running the script would tell."""
        node = self.followed(self._class_attribute(node) or node)
        if isinstance(node, ast.Call) and name_of(node.func) == "Path" and len(node.args) == 1:
            node = node.args[0]
        try:
            if isinstance(node, ast.BinOp) and (operation := _ARITHMETIC.get(type(node.op))):
                operands = [ast.literal_eval(side) for side in (node.left, node.right)]
                # In floats, a huge power overflows at once.
                result = operation(*map(float, operands))
                is_whole = set(map(type, operands)) == {int} and not isinstance(node.op, ast.Div)
                return int(result) if is_whole and result % 1 == 0 else result
            return ast.literal_eval(node) if isinstance(node, ast.expr) else None
        except (ValueError, TypeError, ArithmeticError):
            return None

    def overwritten(self) -> set[str]:
        """The settings to which it always gives a value of its own, as in `args.size = 2 * args.steps`."""
        conditions = [node for node in self.nodes if isinstance(node, ast.If) and not _is_main_guard(node)]
        conditional = {inner for condition in conditions for inner in ast.walk(condition)}
        return {
            target.attr
            for node in self.nodes
            if isinstance(node, ast.Assign) and node not in conditional
            for target in node.targets
            if isinstance(target, ast.Attribute) and name_of(target.value).lower() in _SETTINGS_OBJECTS
            if replaces(node, target.attr)
        }

    def _class_attribute(self, node: ast.AST | None) -> ast.expr | None:
        """The value of `Config.lr`, or of `config.lr` after `config = Config()`."""
        if not isinstance(node, ast.Attribute) or not isinstance(
            owner := self.definition(node.value), ast.ClassDef
        ):
            return None
        if isinstance(made := self.followed(node.value), ast.Call) and (given := argument(made, node.attr)):
            return given
        for statement in owner.body:
            if isinstance(statement, ast.AnnAssign) and name_of(statement.target) == node.attr:
                return statement.value
            if isinstance(statement, ast.Assign) and name_of(statement.targets[0]) == node.attr:
                return statement.value
        return None

    def _take(self, statements: list[ast.stmt], file: Path) -> None:
        nodes = [node for statement in statements for node in _in_order(statement)]
        self.nodes += nodes
        for node in nodes:
            if isinstance(node, Definition):
                self.definitions.setdefault(node.name, node)
            elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                self._assigned.setdefault(node.targets[0].id, []).append(node.value)
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._import(node, file)
            elif isinstance(node, ast.Call) and name_of(node) == "exec":
                names = [str(part.value) for part in ast.walk(node) if isinstance(part, ast.Constant)]
                for name in filter(lambda name: name.endswith(".py"), names):
                    self._take_module(Path(name))

    def _import(self, node: ast.Import | ast.ImportFrom, file: Path) -> None:
        names, roots = [alias.name for alias in node.names], [self.path.parent, Path()]
        if isinstance(node, ast.ImportFrom):
            package = node.module or ""
            names = [package, *(f"{package}.{name}".lstrip(".") for name in names)]
            if node.level:
                roots = [file.parent.joinpath(*[".."] * (node.level - 1))]
        self._module_names |= {alias.asname or alias.name.rpartition(".")[2] for alias in node.names}
        for name in filter(None, names):
            self.packages.add(name.partition(".")[0])
            if module := module_file(name, roots):
                self._take_module(module)

    def _take_module(self, file: Path) -> None:
        """Takes what importing it runs. Its functions and classes count only once they are used."""
        if file.resolve() in self._modules or len(self._modules) > _MOST_MODULES:
            return
        self._modules.add(file.resolve())
        try:
            body = _parsed(file).body
        except UserError:
            return
        for statement in body:
            if isinstance(statement, Definition):
                self.definitions.setdefault(statement.name, statement)
        self._take([s for s in body if not isinstance(s, Definition) and not _is_main_guard(s)], file)

    def _take_used_definitions(self) -> None:
        taken = {node for node in self.nodes if isinstance(node, Definition)}
        # The list grows while it is read, so what a used definition uses is reached too.
        for node in self.nodes:
            is_in_module = isinstance(node, ast.Attribute) and name_of(node.value) in self._module_names
            if isinstance(node, ast.Name) or is_in_module:
                definition = self.definitions.get(name_of(node))
                if definition and definition not in taken:
                    taken.add(definition)
                    self._take([definition], self.path)


def replaces(statement: ast.Assign | ast.AugAssign, name: str) -> bool:
    """Whether the value that it assigns owes nothing to the setting of this name."""
    used = (
        node.value if isinstance(node, ast.Constant) else name_of(node) for node in ast.walk(statement.value)
    )
    return isinstance(statement, ast.Assign) and name not in used


def nodes_of(file: str) -> list[ast.AST]:
    """Those of a file in which a real run was seen. There are none if that is no Python source."""
    return _nodes_in(Path(file).read_text("utf-8-sig", "replace")) if Path(file).is_file() else []


@functools.lru_cache(64)
def _nodes_in(source: str) -> list[ast.AST]:
    return list(python_nodes(source))


def module_file(name: str, roots: list[Path]) -> Path | None:
    relative = name.replace(".", "/")
    files = (root / f"{relative}{ending}" for root in roots for ending in (".py", "/__init__.py"))
    return next(filter(Path.is_file, files), None)


def name_of(node: ast.AST | None) -> str:
    """`c` for `c`, `a.b.c` and `a.b.c()`."""
    if isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def owner_of(call: ast.AST) -> str:
    """`b` for `a.b.c()`."""
    function = call.func if isinstance(call, ast.Call) else call
    return name_of(function.value) if isinstance(function, ast.Attribute) else ""


def argument(call: ast.Call, keyword: str, position: int | None = None) -> ast.expr | None:
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((given.value for given in call.keywords if given.arg == keyword), None)


def _parsed(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError, OSError) as error:
        raise UserError(f"{path}: cannot be read as Python: {error}") from None


def _in_order(statement: ast.stmt) -> Iterator[ast.AST]:
    pending: list[ast.AST] = [statement]
    while pending:
        yield (node := pending.pop())
        pending += reversed(list(ast.iter_child_nodes(node)))


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__name__" in map(name_of, ast.walk(statement.test))
