"""`python -m matrio_env` is the `matrio` command."""

import sys

from matrio_env.cli import main

if __name__ == "__main__":
    sys.exit(main())
