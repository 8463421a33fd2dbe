"""The service's HTTP routes, as Python calls. Nothing here verifies an answer."""
