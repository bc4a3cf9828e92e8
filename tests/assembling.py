"""Binaries from SPIR-V assembly, by the spirv-as that was installed with spirv-val."""

from pathlib import Path

from spvcheck.tools.process import run


def assemble(tools, text, version=(1, 3)):
    program = Path(tools.val).resolve().with_name("spirv-as")
    flags = ("--target-env", "spv{}.{}".format(*version), "-o", "-", "-")
    assembled = run([str(program), *flags], text.encode(), seconds=60)
    assert assembled.status == 0, assembled.stderr
    return assembled.stdout
