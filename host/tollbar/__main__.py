"""`python -m tollbar`."""

import sys

from tollbar.cli import main

if __name__ == "__main__":
    sys.exit(main())
