"""Running one command on many inputs, and finding the input that causes each crash or hang."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Literal

from spvcheck.compilers.framing import SPLIT, Data, Framing, relocate
from spvcheck.tools import crashes, process

ENVIRONMENT = {"LLVM_DISABLE_SYMBOLIZATION": "1"}
LARGEST_BATCH = 500
# A crash loses buffered output. Up to this many such inputs rerun with the rest, and more rerun apart.
FEW = 16

USAGE_ERROR = re.compile(
    r"Unknown command line argument|for the -.* option|does not refer to a registered pass|no such option"
    r"|failed to add `|failed to parse pass pipeline|Too many positional|cannot open input file"
    r"|while parsing pipeline|can't run '.*' pass manager|Can't add pass|unable to schedule pass"
    r"|expected pass pipeline to be wrapped"
)


@dataclass(frozen=True)
class Reply:
    how: Literal["done", "failed", "unconverted", "garbled", "crash", "hang"]
    output: Data = ""
    diagnostic: str = ""


@dataclass(frozen=True)
class Limits:
    """Timeouts in seconds. An input counts as a hang only if it times out when it is run alone."""

    batch: float = 3
    lone: float = 12
    per_kilobyte: float = 0.01

    def slowed(self, factor: float) -> "Limits":
        return Limits(self.batch * factor, self.lone * factor, self.per_kilobyte * factor)

    def hurried(self) -> "Limits":
        return Limits(self.batch / 3, self.lone / 6, self.per_kilobyte)


@dataclass(frozen=True)
class Command:
    arguments: tuple[str, ...]
    framing: Framing
    limits: Limits
    hung: Event = field(default_factory=Event)
    """Set once the build has hung. All its commands share it."""
    wants_output: bool = True
    """If not, an input succeeds when it causes no error."""

    def run(self, inputs: Sequence[Data]) -> list[Reply]:
        packed = {number: self.framing.pack(number, data) for number, data in enumerate(inputs)}
        chunks = {number: chunk for number, chunk in packed.items() if chunk is not None}
        numbers = list(chunks)
        pending = [numbers[start : start + LARGEST_BATCH] for start in range(0, len(numbers), LARGEST_BATCH)]
        replies: dict[int, Reply] = {}
        while pending:
            batch = pending.pop()
            if len(batch) > 1:
                command = self._for_batches()
                wrapped = self.wants_output and is_script(self.arguments[0])
                take = command._run_batch_in_wrapper if wrapped else command._run_batch
                settled, again = take({number: chunks[number] for number in batch})
                replies |= settled
                pending += again
        return [
            replies.get(number) or (self._for_batches() if len(inputs) > 1 else self)._run_alone(data)
            for number, data in enumerate(inputs)
        ]

    def _for_batches(self) -> "Command":
        """Once a build has hung, it gets shorter timeouts, except when it is given a single input."""
        return replace(self, limits=self.limits.hurried()) if self.hung.is_set() else self

    def first_crash(self, inputs: Sequence[Data]) -> tuple[int, Reply | None]:
        """How many inputs one run gets past, and the crash or hang that ends it, which is not rerun alone."""
        chunks = [self.framing.pack(number, data) for number, data in enumerate(inputs)]
        if None not in chunks:
            finished = self._start_marked(filter(None, chunks))
            *passed, last = self.framing.reported_mark.split(finished.stderr)
            if len(passed) > len(inputs):
                return len(inputs), None
            if passed and finished.timed_out:
                return len(passed) - 1, Reply("hang", diagnostic=f"no answer after {self.limits.batch:.0f} s")
            if passed and crashes.is_crash(finished.status, last):
                return len(passed) - 1, Reply("crash", diagnostic=f"{finished.ending}\n{last}")
            if len(inputs) > 1:
                return self.first_crash(inputs[: len(inputs) // 2])
        reply = self._run_alone(inputs[0])
        return (0, reply) if reply.how in ("crash", "hang") else (1, None)

    def _run_batch_in_wrapper(self, chunks: Mapping[int, bytes]) -> tuple[dict[int, Reply], list[list[int]]]:
        """Without marks or failing inputs, as a wrapper may edit the output only if the tool succeeds."""
        finished = self._start(SPLIT.join(chunks.values()), self.limits.batch, "--split-input-file")
        outputs = self.framing.unpack(finished.stdout, list(chunks), not finished.timed_out) or {}
        if (
            finished.status == 0
            and outputs.keys() == chunks.keys()
            and not crashes.is_crash(0, finished.stderr)
        ):
            return {number: Reply("done", output) for number, output in outputs.items()}, []
        unanswered = {number: chunk for number, chunk in chunks.items() if number not in outputs} or chunks
        settled, again = self._run_batch(unanswered)
        sound = [n for n in chunks if n not in unanswered or (n in settled and settled[n].how == "done")]
        if len(sound) == len(chunks):
            return settled, again
        return {number: one for number, one in settled.items() if one.how != "done"}, [*again, sound]

    def _run_batch(self, chunks: Mapping[int, bytes]) -> tuple[dict[int, Reply], list[list[int]]]:
        """The replies from one run, and the batches to try next. Inputs in neither are to run alone."""
        numbers = list(chunks)
        halves = [numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]]
        finished = self._start_marked(chunks.values())
        preamble, *said = self.framing.reported_mark.split(finished.stderr)
        if not said and finished.status == 1 and USAGE_ERROR.search(preamble):
            return dict.fromkeys(numbers, Reply("failed", diagnostic=preamble)), []
        passed = len(said) - 1
        died = finished.timed_out or crashes.is_crash(finished.status, said[-1] if said else preamble)
        if (
            not 0 <= passed <= len(numbers)
            or (died and passed == len(numbers))
            or crashes.is_crash(0, preamble)
        ):
            return {}, halves

        errors = self._errors(chunks, [*map(self.framing.as_diagnostics, said[:passed])])
        unfailed = [number for number in numbers[:passed] if number not in errors]
        outputs: Mapping[int, Data] | None = dict.fromkeys(unfailed, "")
        if self.wants_output:
            outputs = self.framing.unpack(finished.stdout, unfailed, passed == len(numbers))
        if outputs is None:
            return {}, halves
        settled = {number: Reply("done", outputs[number]) for number in chunks if number in outputs}
        if passed == len(numbers):
            return errors | settled, []

        # Buffered output died with the tool, so an error may belong to an input that went on to succeed.
        settled.pop(numbers[passed], None)
        last_printed = max(settled, default=-1)
        settled = {number: error for number, error in errors.items() if number < last_printed} | settled
        lost = [number for number in numbers[:passed] if number not in settled]
        unreached = numbers[passed + 1 :]
        return settled, [lost + unreached] if len(lost) <= FEW else [lost, unreached]

    def _errors(self, chunks: Mapping[int, bytes], said: Sequence[str]) -> dict[int, Reply]:
        errors = {}
        line = 1
        for (number, chunk), diagnostics in zip(chunks.items(), said, strict=False):
            line += self.framing.mark.count(b"\n")
            if crashes.is_crash(0, diagnostics):
                errors[number] = Reply("crash", diagnostic=f"{crashes.SURVIVED}\n{diagnostics}")
            elif "error: " in diagnostics or USAGE_ERROR.search(diagnostics):
                errors[number] = Reply("failed", diagnostic=relocate(diagnostics, line + 1))
            line += chunk.count(b"\n")
        return errors

    def _run_alone(self, data: Data) -> Reply:
        stdin = data.encode(errors="replace") if isinstance(data, str) else data
        finished = self._start(stdin, self.limits.lone)
        if finished.status == 1:
            finished = replace(finished, stderr=self.framing.as_diagnostics(finished.stderr))
        if finished.timed_out:
            self.hung.set()
            return Reply("hang", diagnostic=f"no answer after {self.limits.lone:.0f} s")
        if crashes.is_crash(finished.status, finished.stderr):
            return Reply("crash", diagnostic=f"{finished.ending}\n{finished.stderr}")
        # A wrapper that pipes the tool into a filter loses its status.
        if finished.status != 0 or ("error: " in finished.stderr and not finished.stdout.strip()):
            return Reply("failed", diagnostic=finished.stderr)
        output = self.framing.whole(finished.stdout) if self.wants_output else ""
        if output is None:
            what = "garbled" if finished.stdout.strip() else "missing"
            shown = finished.stdout[:2000].decode(errors="replace")
            return Reply(
                "garbled", diagnostic=f"error: the tool succeeded, but its output is {what}\n{shown}"
            )
        return Reply("done", output)

    def _start_marked(self, chunks: Iterable[bytes]) -> process.Finished:
        mark = self.framing.mark
        stdin = mark + b"".join(SPLIT + chunk + SPLIT + mark for chunk in chunks)
        return self._start(stdin, self.limits.batch, "--split-input-file")

    def _start(self, stdin: bytes, seconds: float, *flags: str) -> process.Finished:
        seconds += self.limits.per_kilobyte * len(stdin) / 1000
        return process.run([*self.arguments, *flags], stdin, seconds=seconds, env=ENVIRONMENT, forks=True)


def is_script(path: str) -> bool:
    try:
        with open(path, "rb") as program:
            return program.read(2) == b"#!"
    except OSError:
        return False
