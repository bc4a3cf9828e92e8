"""Filling a template. Every value is escaped for the template's language, unless a filter has done that."""

from collections.abc import Callable
from functools import cache
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from spvcheck.render import (
    commands,
    facts,
    layout_diagram,
    lit_tests,
    markup,
    page,
    report_parts,
    scripts,
    symptoms,
    tensor_commands,
)

_ESCAPES = {".md": markup.prose, ".sh": markup.shell, ".mlir": markup.lit_comment}
"""By suffix. HTML and XML have Jinja's own escaping."""
_FILTERS: dict[str, list[Callable[..., Any]]] = {
    ".md": [markup.code, markup.fenced, markup.table_row],
    ".sh": [markup.shell_comment, markup.verbatim],
    ".mlir": [markup.lit_source],
}
"""What these return goes into the file as it is, so each language has only its own."""
_PLAIN_FILTERS: list[Callable[..., Any]] = [
    markup.line, markup.shortened, markup.duration, markup.counted, markup.thousands, markup.share
]  # fmt: skip


def fill(name: str, **values: object) -> str:
    return environment(PurePath(name).suffix).get_template(name).render(values)


@cache
def environment(suffix: str) -> Environment:
    escape = _ESCAPES.get(suffix, markup.printable)
    ready = markup.Escaped if suffix in _ESCAPES else Markup
    made = Environment(
        loader=PackageLoader(__package__),
        autoescape=suffix not in _ESCAPES,
        finalize=lambda value: value if isinstance(value, ready) else escape(value),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    made.filters.update({one.__name__: one for one in (*_PLAIN_FILTERS, *_FILTERS.get(suffix, ()))})
    made.globals.update(
        commands=commands,
        facts=facts,
        layout_diagram=layout_diagram,
        page=page,
        report=report_parts,
        tensor_commands=tensor_commands,
        lit_tests=lit_tests,
        scripts=scripts,
        symptoms=symptoms,
    )
    return made
