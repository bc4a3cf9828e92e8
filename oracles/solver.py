"""The solver, by its former name."""

from spvcheck.semantics.symbolic.smt import Solver, is_hard, script

__all__ = ["Solver", "is_hard", "script"]
