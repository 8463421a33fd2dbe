"""Teams: their rosters, changing them, and the snapshots that their members share."""
