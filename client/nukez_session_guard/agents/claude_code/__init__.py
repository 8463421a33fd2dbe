"""Everything that is particular to Claude Code: where its transcripts are, and what their entries mean.

discovery finds the files, lines streams them as `entries`, and translation turns those into events, with
tools classing each call. reading joins these steps for one session.
"""
