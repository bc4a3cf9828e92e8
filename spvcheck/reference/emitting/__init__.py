"""The parts of the reference compiler. Each `*_ops` module has a table with one row for each op."""
