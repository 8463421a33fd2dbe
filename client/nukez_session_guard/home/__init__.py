"""The client's own folder, NUKEZ_HOME, with its settings, files and databases."""
