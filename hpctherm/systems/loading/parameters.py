"""Running a system's file so that each of its parameters takes effect, or is refused."""

import ast
import dis
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from hpctherm.errors import InputError
from hpctherm.systems.loading.modules import is_foundation, nested

SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda
SCOPES_OF_LOOPS = ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp
INDIRECT = {"globals", "vars", "locals", "eval", "exec"}  # With these, a file can read a name that it never spells.
READS = "LOAD_GLOBAL", "LOAD_NAME"
IMPORTED = "imports it, and the other module would keep its own value. Assign it in this file, and pass it on"


def run_file(path: Path, source: bytes, parameters: dict[str, Any], namespace: dict[str, Any]) -> None:
    """Run the file with its parameters as global names, in place of any values that it assigns to them."""
    values = {name: np.array(value) if isinstance(value, list) else value for name, value in parameters.items()}
    tree = ast.parse(source, str(path))
    setter = Setter(path, values, namespace, tree)
    setter.check_functions(compile(tree, str(path), "exec", dont_inherit=True))
    namespace.update(values, __parameters__=setter)
    exec(compile(ast.fix_missing_locations(setter.visit(tree)), str(path), "exec", dont_inherit=True), namespace)


def outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, SCOPES + SCOPES_OF_LOOPS):
        for child in ast.iter_child_nodes(node):
            yield from outside_functions(child)


def stored_by(node: ast.AST) -> set[str]:
    """Return the names that a plain assignment sets."""
    if isinstance(node, ast.Assign):
        parts = [part for target in node.targets for part in outside_functions(target)]
    else:
        parts = [node.target] if isinstance(node, ast.AnnAssign) else []
    return {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}


class Setter(ast.NodeTransformer):
    """Follows each statement that may set a parameter, outside functions, with one that sets it back."""

    def __init__(self, path: Path, values: dict[str, Any], namespace: dict[str, Any], tree: ast.Module) -> None:
        self.path = path
        self.values = values
        self.namespace = namespace
        self.assigned = {name for node in outside_functions(tree) for name in stored_by(node)}

    def refusal(self, name: str, cause: str, line: int | None = None) -> InputError:
        where = f"{self.path}, line {line}," if line else self.path
        return InputError(f"model.parameters.{name}: {where} {cause}")

    def check_functions(self, module: CodeType) -> None:
        steps = [(code, step) for code in nested(module) for step in dis.get_instructions(code)]
        read = {step.argval for _, step in steps if step.opname in READS}
        for name in sorted(self.values):
            for code, step in steps:
                if step.opname == "STORE_GLOBAL" and step.argval == name and code is not module:
                    raise self.refusal(name, f"sets it again in {code.co_name}()", code.co_firstlineno)
            if name in read or read & INDIRECT:
                continue
            for code in nested(module):
                if name in code.co_varnames + code.co_cellvars:
                    cause = f"has it only as a local name of {code.co_name}(). Assign it outside any function"
                    raise self.refusal(name, cause, code.co_firstlineno)
            found = "never reads it" if name in module.co_names else "uses no such name"
            raise self.refusal(name, f"{found}. Parameters are set in this file alone, not in what it imports")

    def restore(self, source: str | None = None, line: int = 0) -> None:
        """`source` is the module from which names were just imported."""
        for name, value in self.values.items():
            is_foreign = source is not None and not is_foundation(source) and name not in self.assigned
            if is_foreign and self.namespace.get(name) is not value:
                raise self.refusal(name, IMPORTED, line)
        self.namespace.update(self.values)

    def visit(self, node: ast.AST) -> Any:
        if stored_by(node) & self.values.keys():
            return [node, self.restoring(node, "")]
        if isinstance(node, ast.ImportFrom) and node.module != "__future__":
            return [node, self.restoring(node, f"{node.module!r}, {node.lineno}")]
        self.check_binding(node)
        return node if isinstance(node, SCOPES + SCOPES_OF_LOOPS) else self.generic_visit(node)

    def restoring(self, after: ast.AST, arguments: str) -> ast.AST:
        statement = ast.parse(f"__parameters__.restore({arguments})").body[0]
        for part in ast.walk(statement):
            ast.copy_location(part, after)
        return statement

    def check_binding(self, node: Any) -> None:
        """Refuse what gives a parameter a second meaning: `k *= 2`, `for k in`, `as k`, `def k` and so on."""
        if isinstance(node, ast.Name):
            name = node.id if isinstance(node.ctx, ast.Store) else None
        else:
            name = getattr(node, "asname", None) or getattr(node, "name", None)
        if name in self.values:
            cause = "changes it other than by a plain assignment, so its value is in doubt. Use another name there"
            raise self.refusal(name, cause, node.lineno)
