"""The `evaluate` command: trials, sweeps over seeds, and the report."""
