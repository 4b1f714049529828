"""The test host's process."""

import gc
import json
import os
import sys
import time

from fxhost_runner.testhost.pool import Pool
from fxhost_transport.launch import HostOptions


def main() -> None:
    started = time.time_ns()
    gc.set_threshold(100_000)  # A large run's tree would be searched again and again.
    fields = json.loads(sys.argv[1])
    # A newer runner may say more. It learns from our welcome whether we can work together.
    options = HostOptions._make(fields.get(name) for name in HostOptions._fields)
    pool = Pool(options)  # Its first child loads the engine while we load gRPC.
    from fxhost_runner.testhost.host import Host

    Host(options, pool, started).serve()
    os._exit(0)


main()
