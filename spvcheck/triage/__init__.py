"""From failures to findings: one for each cause."""
