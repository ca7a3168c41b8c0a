"""Arrow and Numba load pandas and scipy if they can, which takes a third of a second and 60 MB."""

import sys

_NEEDING_NEITHER = ("monitor", "replay", "worker")


class _Absent:
    @staticmethod
    def find_spec(name: str, *_: object, **__: object) -> None:
        if name in ("pandas", "scipy"):
            raise ModuleNotFoundError(f"this command runs without {name}", name=name)


def spare_imports() -> None:
    if len(sys.argv) > 1 and sys.argv[1] in _NEEDING_NEITHER:
        sys.meta_path.insert(0, _Absent)
