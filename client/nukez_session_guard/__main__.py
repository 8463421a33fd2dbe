"""The `nukez` command."""

import sys


def main() -> None:
    # These two run on every tool call, and loading the command-line framework would outweigh them.
    if sys.argv[1:2] == ["hook"]:
        from .hooks.entry import main as hook

        sys.exit(hook(sys.argv[2:]))
    if sys.argv[1:2] == ["statusline"] and "--help" not in sys.argv:
        from .hooks.statusline import main as statusline

        sys.exit(statusline(sys.argv[2:]))

    from .cli.app import run

    run(sys.argv[1:])


if __name__ == "__main__":
    main()
