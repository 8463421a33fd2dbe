"""Everything that is particular to OpenCode."""
