"""Evidence: a question, and the receipts that answer it. docs/reference/evidence.md describes the file.

`file` reads and writes one, `checks` verifies it, `answer` computes what its receipts say, and `report` puts
that into words.
"""
