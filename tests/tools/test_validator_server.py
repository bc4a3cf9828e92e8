"""SPIRV-Tools' library must say just what spirv-val says."""

import os
import signal
from contextlib import closing
from dataclasses import replace

import pytest
from assembling import assemble

from spvcheck.tools import process
from spvcheck.tools.validator import Validator

MODULE = """
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
OpDecorate %array ArrayStride 4
OpDecorate %block Block
OpDecorate %buffer DescriptorSet 0
OpDecorate %buffer Binding 0
OpMemberDecorate %block 0 Offset 0
%void = OpTypeVoid
%int = OpTypeInt 32 0
%two = OpConstant %int 2
%array = OpTypeArray %int %two
%block = OpTypeStruct %array
%pointer = OpTypePointer Uniform %block
%buffer = OpVariable %pointer Uniform
%signature = OpTypeFunction %void
%main = OpFunction %void None %signature
%entry = OpLabel
OpReturn
OpFunctionEnd
"""
VULKAN = ("--target-env", "vulkan1.1")
FLAGS = (
    VULKAN,
    (*VULKAN, "--uniform-buffer-standard-layout"),
    (*VULKAN, "--scalar-block-layout"),
    ("--target-env", "spv1.0"),
)


@pytest.fixture
def binary(toolchain):
    return assemble(toolchain.validator.tools, MODULE)


@pytest.fixture
def program(toolchain, tmp_path):
    """Behind a script, so that no library is used."""
    script = tmp_path / "spirv-val"
    script.write_text(f'#!/bin/sh\nexec {toolchain.validator.tools.val} "$@"\n')
    script.chmod(0o755)
    return Validator(replace(toolchain.validator.tools, val=str(script)))


def test_the_library_answers_as_the_program_does_and_starts_no_tool(toolchain, binary, program, monkeypatch):
    questions = [(data, flags) for data in (binary, binary[:-4], binary[:20]) for flags in FLAGS]
    expected = [program.first_error(*question) for question in questions]
    assert [answer is None for answer in expected[:4]] == [False, True, True, False]
    monkeypatch.delattr(process, "run")
    assert [toolchain.validator.first_error(*question) for question in questions] == expected


def test_a_library_that_dies_or_has_another_version_costs_no_answer(toolchain, binary, program):
    expected = program.first_error(binary, VULKAN)
    with closing(Validator(toolchain.validator.tools)) as validator:
        validator.first_error(binary, VULKAN)
        os.kill(validator._server.pid, signal.SIGKILL)
        assert [validator.first_error(binary, VULKAN) for _ in range(2)] == [expected] * 2
    with closing(Validator(replace(toolchain.validator.tools, version="2099.1"))) as validator:
        assert validator.first_error(binary, VULKAN) == expected
        assert not validator._server.alive
