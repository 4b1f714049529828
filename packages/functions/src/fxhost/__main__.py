"""`python -m fxhost`."""

from fxhost_runner.cli import main

__all__ = ["main"]

if __name__ == "__main__":
    raise SystemExit(main())
