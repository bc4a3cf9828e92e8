"""What the benchmarks' command lines share."""

import argparse
import sys
from collections.abc import Callable
from typing import NoReturn

from spvcheck.cli.options import whole_number
from spvcheck.errors import InputError, ToolError

positive = whole_number(1)


def parser_for(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)


def run(main: Callable[[], int | None]) -> NoReturn:
    try:
        sys.exit(main())
    except (InputError, ToolError, OSError) as error:
        print(f"{sys.argv[0]}: {error}", file=sys.stderr)
        sys.exit(2)
