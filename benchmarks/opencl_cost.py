"""What PoCL costs: installing it into an empty cache, its first kernel, and each further one."""

import argparse
import os
import subprocess
import time
from contextlib import closing
from tempfile import TemporaryDirectory

from spvcheck.cli.options import whole_number
from spvcheck.runtimes.opencl.platforms import OpenClRunner, opencl_devices, smallest_job
from spvcheck.tools.pocl import find_pocl


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--kernels", type=whole_number(1), default=20, help="how many further kernels to time"
    )
    kernels = parser.parse_args().kernels
    with TemporaryDirectory() as cache:
        os.environ["SPVCHECK_CACHE"] = cache
        started = time.monotonic()
        prefix = find_pocl()
        print(f"installing: {time.monotonic() - started:.1f} s")
        subprocess.run(["du", "-sm", prefix], check=True)
        device = next(one for one in opencl_devices(install=False) if one.bundled)
        with closing(OpenClRunner(device)) as runner:
            for name, count in (("the first kernel", 1), ("each further kernel", kernels)):
                started = time.monotonic()
                for _ in range(count):
                    runner.run(smallest_job(device))
                print(f"{name}: {(time.monotonic() - started) / count:.2f} s")


if __name__ == "__main__":
    main()
