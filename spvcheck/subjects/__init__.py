"""Recipes, and running them in batches on a real mlir-opt."""
