"""The entry point. A coding agent's hook runs often, and so skips the libraries of the command line."""

import gc
import sys


def main() -> None:
    if sys.argv[1:3] == ["hook", "run"]:
        gc.disable()  # it lives for a second, and would spend a quarter of that on looking for garbage
        from reflexion.hooks import answering

        answering.main(sys.argv[3:])
        gc.freeze()
    else:
        from reflexion import cli

        cli.main()


if __name__ == "__main__":
    main()
