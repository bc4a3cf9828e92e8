"""spvcheck inside a test suite: the checker, Hypothesis profiles, and the built-in properties."""
