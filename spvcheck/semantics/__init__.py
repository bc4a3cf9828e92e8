"""What each op means, and the interpreter and the symbolic evaluator that run on those meanings."""
