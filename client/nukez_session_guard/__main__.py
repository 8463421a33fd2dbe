"""The `nukez` command."""

import gc
import sys


def main() -> None:
    # Importing and reading make many objects but almost no cycles, so the collector would walk them in vain.
    gc.set_threshold(500_000)
    try:
        _run(sys.argv[1:])
    finally:
        gc.freeze()  # or it would walk them all once more as Python ends


def _run(arguments: list[str]) -> None:
    # These two run on every tool call, and loading the command-line framework would outweigh them.
    if arguments[:1] == ["hook"]:
        from .hooks.entry import main as hook

        sys.exit(hook(arguments[1:]))
    if arguments[:1] == ["statusline"] and "--help" not in arguments:
        from .hooks.statusline import main as statusline

        sys.exit(statusline(arguments[1:]))

    from .cli.app import run

    run(arguments)


if __name__ == "__main__":
    main()
