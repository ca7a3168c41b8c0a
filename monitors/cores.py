"""How much of the machine a run takes."""

import os

THREADS = min(os.cpu_count() or 1, 8)
