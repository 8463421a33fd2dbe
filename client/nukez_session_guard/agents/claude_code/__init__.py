"""Everything that is particular to Claude Code: where its transcripts are, and what their entries mean.

`discovery` finds the files, `entries` decodes their lines, and `translation` turns those into events, with
`tools` classing each call. `reader` offers these as an `Agent`.
"""
