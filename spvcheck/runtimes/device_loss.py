"""Telling a Vulkan device that fails on every job from one that fails on a certain shader."""

from spvcheck.ir.binary import Binary, Instruction
from spvcheck.runtimes.runtime import CannotRunError, DeviceLostError
from spvcheck.runtimes.vulkan.jobs import DriverError, Job, Resource
from spvcheck.runtimes.vulkan.runner import Runner

_MAIN, _VOID, _SIGNATURE, _LABEL = range(1, 5)
_SHADER, _LOGICAL, _GLSL450, _GL_COMPUTE, _LOCAL_SIZE = 1, 0, 1, 5, 17
_EMPTY_SHADER = (
    Instruction("OpCapability", (_SHADER,)),
    Instruction("OpMemoryModel", (_LOGICAL, _GLSL450)),
    Instruction("OpEntryPoint", (_GL_COMPUTE, _MAIN, ord("k"))),
    Instruction("OpExecutionMode", (_MAIN, _LOCAL_SIZE, 1, 1, 1)),
    Instruction("OpTypeVoid", (_VOID,)),
    Instruction("OpTypeFunction", (_SIGNATURE, _VOID)),
    Instruction("OpFunction", (_VOID, _MAIN, 0, _SIGNATURE)),
    Instruction("OpLabel", (_LABEL,)),
    Instruction("OpReturn"),
    Instruction("OpFunctionEnd"),
)


def why_lost(runner: Runner) -> str | None:
    """None if the device runs an empty shader."""
    binary = Binary((1, 0), _LABEL + 1, _EMPTY_SHADER).encode()
    try:
        runner.run(Job(binary, "k", (Resource("storage", 0),), [[bytes(4)]]))
    except DriverError as error:
        return f"{runner.device.name} cannot run even an empty shader: {error}"
    return None


def diagnosed(error: DriverError, runner: Runner) -> CannotRunError:
    """What to raise for a job's error."""
    why = why_lost(runner)
    return DeviceLostError(why) if why else CannotRunError(str(error))
