"""What only a key's owner may do: erase its snapshots, retire it, and move on to a new one."""
