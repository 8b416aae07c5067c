"""`python -m bayesift` is the `bayesift` command."""

from bayesift.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
