"""The pytest plugin. Every pytest run on the machine loads it, so it imports the rest only when used."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from spvcheck.compilers import COMPILERS

if TYPE_CHECKING:
    from spvcheck.testing.checker import Checker


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("spvcheck", "spvcheck: testing MLIR's lowering to SPIR-V").addoption
    add("--spvcheck-subject", choices=tuple(COMPILERS), default="mlir", help="the compiler to test")
    add("--spvcheck-mlir", metavar="N", type=int, help="use MLIR release N, downloading it if need be")
    add("--spvcheck-mlir-opt", metavar="PATH", help="your own build, or a wrapper around it")
    add("--spvcheck-mlir-translate", metavar="PATH", help="if it does not lie beside mlir-opt")
    add("--spvcheck-iree", metavar="VERSION|PATH", help="test a release of IREE, or the build in a folder")
    add("--spvcheck-device", metavar="NAME", help="a Vulkan device (default: a real GPU, else lavapipe)")
    for name, help in (
        ("known", "findings that fail no test (repeatable)"),
        ("findings", "findings for the built-in suite to run as regression tests (repeatable)"),
    ):
        add(f"--spvcheck-{name}", metavar="DIR", type=Path, action="append", default=[], help=help)
    add("--spvcheck-out", metavar="DIR", type=Path, help="write each new finding to DIR/findings/ID/")
    add("--spvcheck-cases", metavar="N", type=int, help="the built-in suite's cases of each family")
    add("--spvcheck-seed", metavar="N", type=int, help="the built-in suite's seed")
    parser.addini("spvcheck_known", "folders of findings that fail no test", type="paths", default=[])


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """Runs before Hypothesis's plugin looks for its profile."""
    if (config.getoption("hypothesis_profile", None) or "").startswith("spvcheck-"):
        from spvcheck.testing.profiles import register_profiles

        register_profiles()
    option, start = config.option, config.invocation_params.dir
    builds = (option.spvcheck_mlir, option.spvcheck_mlir_opt)
    on_iree = option.spvcheck_iree is not None or option.spvcheck_subject == "iree"
    if on_iree and (builds != (None, None) or option.spvcheck_subject == "reference"):
        raise pytest.UsageError(
            "IREE is a subject of its own: give no other, and no release or build of MLIR"
        )
    if sum(one is not None for one in builds) + (option.spvcheck_subject == "reference") > 1:
        raise pytest.UsageError(
            "choose one of --spvcheck-mlir, --spvcheck-mlir-opt and --spvcheck-subject=reference"
        )
    if (option.spvcheck_cases or 0) < 0:
        raise pytest.UsageError("--spvcheck-cases must not be negative")
    for folder in (*option.spvcheck_known, *option.spvcheck_findings):
        if not (start / folder).exists():
            raise pytest.UsageError(f"spvcheck: {folder}: no such file or folder")


@pytest.fixture(scope="session")
def spvcheck_checker(pytestconfig: pytest.Config) -> Iterator["Checker"]:
    """A `spvcheck.Checker` for the subject, device and known findings that the options name."""
    from spvcheck.errors import InputError, ToolError
    from spvcheck.testing.checker import Checker

    # A test may have changed the working directory by now.
    option, start = pytestconfig.option, pytestconfig.invocation_params.dir
    opt, translate = (
        start / Path(program).expanduser() if "/" in (program or "") else program
        for program in (option.spvcheck_mlir_opt, option.spvcheck_mlir_translate)
    )
    iree = option.spvcheck_iree
    try:
        checker = Checker(
            subject=option.spvcheck_subject,
            mlir=option.spvcheck_mlir,
            mlir_opt=opt,
            mlir_translate=translate,
            iree=start / iree if iree and (start / iree).is_dir() and not iree[0].isdigit() else iree,
            device=option.spvcheck_device,
            known=[start / one for one in (*option.spvcheck_known, *pytestconfig.getini("spvcheck_known"))],
            out=option.spvcheck_out and start / option.spvcheck_out,
        )
    except (InputError, ToolError) as error:
        raise pytest.fail.Exception(f"spvcheck: {error}", pytrace=False) from None
    with checker:
        yield checker
