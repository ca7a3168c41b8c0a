"""How much of the machine an offline run takes."""

import os

THREADS = min(os.cpu_count() or 1, 8)
