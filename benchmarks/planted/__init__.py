"""Faults to plant in mlir-opt, one at a time. Only the standard library is used, so a wrapper starts fast."""

from planted import ops, types

FAULTS = {fault.name: fault for fault in (*ops.FAULTS, *types.FAULTS)}
