"""One reducer, and its passes over programs, types, targets and pipelines."""
