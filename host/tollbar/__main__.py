"""`python -m tollbar`."""

from tollbar.cli import main

if __name__ == "__main__":
    main()
