"""What repro.sh runs, and how it tells this fault from others."""

import re
import shlex
from dataclasses import dataclass
from itertools import chain

from spvcheck.compilers.batching import Limits
from spvcheck.compilers.recipe import Optimize
from spvcheck.render import commands, markup, runners, symptoms
from spvcheck.render.runners import RunnerPlan
from spvcheck.render.symptoms import Showing
from spvcheck.tools import crashes, diagnostics, process
from spvcheck.tools.discovery import OLDEST_SPIRV_TOOLS
from spvcheck.triage.finding import Finding

_VARIABLES = {
    "mlir-opt": "$opt",
    "iree-opt": "$opt",
    "mlir-translate": "$translate",
    "iree-compile": "$compile",
}
_PARSER_FLAG = re.compile(r"--?(?:allow-unregistered-dialect|no-implicit-module)")
_STEP_SECONDS = 120


@dataclass(frozen=True)
class Script:
    finding: Finding
    symptom: Showing
    execution: RunnerPlan | None

    tries = crashes.TRIES
    unsupported = diagnostics.UNSUPPORTED
    oldest_validator = "{}{}".format(*OLDEST_SPIRV_TOOLS)

    @property
    def input(self) -> str:
        return commands.input_file(self.finding, self.symptom.recipe)

    @property
    def pipeline(self) -> list[list[str]]:
        return commands.of_recipe(self.finding, self.symptom.recipe)

    @property
    def programs(self) -> list[str]:
        """Those that the script or the runner starts, each once."""
        started = (
            [self.execution.tool]
            if self.execution
            else [commands.VALIDATOR] * (self.symptom.shows == "validator")
        )
        return [one for one in dict.fromkeys([*(command[0] for command in self.pipeline), *started]) if one]

    @property
    def calls(self) -> list[markup.Escaped]:
        """The commands, with each tool's path in a variable."""
        calls = [list(map(_word, command)) for command in self.pipeline]
        if self.finding.family == "tensors":
            dump = ['--iree-hal-dump-executable-binaries-to="$work"'] * (self.symptom.shows == "validator")
            calls = [[call[0], "-", *call[1:], *dump] for call in calls]
        return [markup.Escaped(" ".join(call)) for call in calls]

    @property
    def last_tool(self) -> markup.Escaped | None:
        """None if no other comes before it."""
        tools = [command[0] for command in self.pipeline]
        return markup.Escaped(_word(tools[-1])) if len(set(tools)) > 1 else None

    @property
    def parser(self) -> markup.Escaped:
        """A command that only reads the input."""
        if self.finding.family == "tensors":
            return markup.Escaped('"$compile" - --compile-to=input')
        return markup.Escaped(" ".join(['"$opt"', *filter(_PARSER_FLAG.fullmatch, self.pipeline[0])]))

    @property
    def faults_in_reading(self) -> bool:
        """Then a diagnostic about the input is the fix."""
        halts = self.symptom.shows in ("crash", "hang", "error")
        return self.symptom.shows == "acceptance" or (halts and self.symptom.recipe.steps == (Optimize(),))

    @property
    def seconds(self) -> int:
        waited = re.search(r"after (\d{1,5}) s", self.finding.failure.message)
        return int(waited[1] if waited else Limits().lone) if self.symptom.shows == "hang" else _STEP_SECONDS

    @property
    def memory_kib(self) -> int | None:
        limited = self.symptom.shows == "hang" or self.finding.key == crashes.OUT_OF_MEMORY
        return process.MEMORY_LIMIT >> 10 if limited else None

    @property
    def crash_words(self) -> list[str]:
        """A crash that says where it is must have one of these. Builds differ in how much they say."""
        key, frames = self.finding.key, self.finding.failure.evidence.get("frames")
        if assertion := re.match(r"assertion `([ -~]+)`", key):
            return [assertion[1]]
        if not (isinstance(frames, list) and frames and key.startswith(str(frames[0]))):
            return []
        # A crash that depends on what lies in memory may have been seen in several places.
        others = (
            one.key.split(" < ") for one in self.finding.examples[0].other_signatures if " < " in one.key
        )
        names = chain(frames[: crashes.KEY_FRAMES], *others)
        return list(dict.fromkeys(["Assertion", *(str(one).rpartition("::")[2] for one in names)]))

    @property
    def diagnostic(self) -> str:
        """For grep."""
        return ".*".join(re.sub(r"[][.*^$]", r"\\\g<0>", part) for part in symptoms.fragments(self.finding))

    @property
    def lines(self) -> markup.Escaped:
        """A pattern for `case`, over output in which numbered values are %N and lines end in a semicolon."""
        end = "" if self.symptom.match == "parts" else ";"
        lines = [re.sub(r"%\d+", "%N", markup.printable(line).strip()) + end for line in self.symptom.lines]
        words = ["\n".join(lines)] if self.symptom.match == "adjacent" else lines
        return markup.Escaped("*" + "*\\\n".join(map(shlex.quote, words)) + "*")

    @property
    def runner_variable(self) -> markup.Escaped:
        """It tells run.py where its tool is."""
        assert self.execution
        variables = {"mlir-translate": "MLIR_TRANSLATE=$translate ", "mlir-runner": "MLIR_RUNNER=$runner "}
        return markup.Escaped(
            variables.get(self.execution.tool, "") if self.execution.tool else "IREE_OPT=$opt "
        )

    @property
    def subject(self) -> markup.Escaped:
        """The options with which spvcheck replays it on the same compiler."""
        if commands.is_on_iree(self.finding):
            return markup.Escaped("--subject=iree" if self.finding.family == "tensors" else '"$subject"')
        if self.finding.release is None:
            return markup.Escaped("--subject=reference")
        return markup.Escaped('--mlir-opt="$opt" ${MLIR_TRANSLATE:+"--mlir-translate=$MLIR_TRANSLATE"}')

    @property
    def needs(self) -> str:
        """For a reader: what it takes to run the script."""
        if not self.symptom.shows:
            return "spvcheck"
        tools = [one for one in self.programs if one not in ("sed", "sh")]
        packages = self.execution.packages if self.execution else []
        tools += [f"Python with the package {one}, and a device" for one in packages] or ["Python"] * bool(
            self.execution
        )
        return " and ".join(filter(None, [", ".join(tools[:-1]), *tools[-1:]]))


def script(finding: Finding) -> Script:
    """Running the output says more than a tool's verdict, and that more than the emitted lines."""
    if run := runners.execution(finding):
        return Script(finding, Showing(run.recipe, "result"), run)
    least, stored = symptoms.least(finding), symptoms.stored(finding)
    is_better = stored.shows in ("crash", "hang", "error", "validator") and least.shows == "lines"
    symptom = stored if is_better or not least.shows else least
    if not commands.of_recipe(finding, symptom.recipe):
        symptom = Showing(symptom.recipe, None)
    return Script(finding, symptom, None)


def _word(word: str) -> str:
    return f'"{_VARIABLES[word]}"' if word in _VARIABLES else commands.argument(word)
