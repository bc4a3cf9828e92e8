"""Hypothesis strategies that yield types, targets, kernels and modules."""
