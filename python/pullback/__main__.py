"""The `pullback` command, which `pip install` puts on the path."""

import sys

from pullback import _native


def main() -> int:
    """Run the command on this process's arguments, and return its exit status."""
    return _native.run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
