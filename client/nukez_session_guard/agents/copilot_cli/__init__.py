"""Everything that is particular to Copilot CLI."""
