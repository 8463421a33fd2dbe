"""Everything that is particular to Codex CLI."""
