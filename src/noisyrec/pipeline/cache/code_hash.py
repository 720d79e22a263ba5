"""Hash what a Python file does, so that an edit to a comment or a message reruns nothing."""

import ast
import hashlib
from dataclasses import dataclass
from functools import cache
from typing import Any

_LOGGING = {"debug", "info", "warning", "warn", "error", "exception", "critical", "log"}
_LOGGERS = {"log", "logger", "logging", "warnings"}
_ACTIONS = (ast.Call, ast.NamedExpr)
_NEVER_ON_IMPORT = {
    "__name__ == '__main__'",
    "'__main__' == __name__",
    "TYPE_CHECKING",
    "typing.TYPE_CHECKING",
}


@dataclass(frozen=True)
class ParsedCode:
    # Without comments, layout, docstrings, the words of errors and logs, and a script's own part.
    hash: str
    imports: tuple[ast.Import | ast.ImportFrom, ...]


@cache
def parse_code(source: bytes) -> ParsedCode:
    """Return a file's hash and imports. A job may use another Python version, and gets the same."""
    words: list[str] = []
    imports, messages = [], set()
    drops_docstrings = b"__doc__" not in source

    def spell(node: Any, in_message: bool) -> None:
        if isinstance(node, list):
            for one in node:
                spell(one, in_message)
            return
        if not isinstance(node, ast.AST):
            words.append(repr(node))
            return
        match node:
            case ast.Constant(value=str(text)) if in_message and " " in text:
                return
            case ast.Constant(value=value):
                words.append(repr(value))
                return
            case ast.Name(id=name):
                words.append(name)
                return
            case ast.Expr(value=ast.Constant(value=str())) if drops_docstrings:
                return
            case ast.If() if ast.unparse(node.test) in _NEVER_ON_IMPORT:
                return spell(node.orelse, in_message)
            case ast.JoinedStr() if in_message:
                # A call in a message may do something.
                return spell([one for one in ast.walk(node) if isinstance(one, _ACTIONS)], False)
            case ast.Assert():
                words.append("assert")
                spell(node.test, False)
                return spell(node.msg or [], True)
            case ast.Import() | ast.ImportFrom():
                imports.append(node)
            case ast.Raise(exc=ast.Call() as call):
                messages.add(call)
            case ast.Expr(value=ast.Call() as call) if _is_logging(call.func):
                messages.add(call)
        in_message = node in messages or (in_message and isinstance(node, ast.BinOp))
        words.append(type(node).__name__)
        for field, value in ast.iter_fields(node):
            if value is not None and value != []:
                words.append(f"{field}(")
                spell(value, in_message)
                words.append(")")

    spell(ast.parse(source).body, False)
    return ParsedCode(hashlib.sha256(" ".join(words).encode()).hexdigest()[:16], tuple(imports))


def _is_logging(function: ast.expr) -> bool:
    match function:
        case ast.Attribute(attr=method, value=ast.Name(id=owner)):
            return method in _LOGGING and owner.lower().strip("_") in _LOGGERS
    return False
