"""Everything that is particular to Gemini CLI."""
