"""The processes and sockets that serve the API."""

# At Python's default threshold, the garbage collector runs several times within one batch and all through
# start-up. It finds almost nothing then, because reference counting frees what those allocate.
GC_THRESHOLD = 50_000
