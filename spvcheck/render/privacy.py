"""Reports are made to be published, so they name no folder of the machine that wrote them."""

import os
import re
from dataclasses import replace
from typing import Any

from spvcheck.ir.case import Json
from spvcheck.triage.finding import Finding

_FOLDERS = re.compile(r"(?<![\w./<>*\]-])/(?:[\w.+@~%=-]+/)+(?=[\w.+-])")


def public_finding(finding: Finding) -> Finding:
    def clean(value: Any) -> Any:
        return without_paths(value, finding.tools)

    failure = finding.failure
    texts = {name: clean(getattr(failure, name)) for name in ("key", "message", "expected", "actual")}
    return replace(
        finding,
        untried=tuple((version, clean(why)) for version, why in finding.untried),
        title=clean(finding.title),
        other_examples=tuple(map(public_finding, finding.other_examples)),
        tools=clean(finding.tools),
        failure=replace(failure, evidence=clean(dict(failure.evidence)), **texts),
    )


def without_paths(value: Any, tools: Json) -> Any:
    """A JSON value in which every absolute path is cut down to its file's name."""
    # These folders may have spaces in their names, at which `_FOLDERS` would stop.
    folders = (
        *(os.path.dirname(str(tools.get(name, ""))) for name in ("mlir_opt", "baseline_opt")),
        os.path.expanduser("~"),
    )
    awkward = [folder for folder in folders if folder.startswith("/") and re.search(r"[^\w./-]", folder)]

    def clean(item: Any) -> Any:
        if isinstance(item, str):
            for folder in awkward:
                item = item.replace(f"{folder}/", "/folder/")
            return _FOLDERS.sub("", item)
        if isinstance(item, dict):
            return {clean(key): clean(inner) for key, inner in item.items()}
        return [clean(inner) for inner in item] if isinstance(item, list | tuple) else item

    return clean(value)
