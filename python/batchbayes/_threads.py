"""Lets threadpoolctl limit the library's threads, as it does those of OpenMP."""

import threadpoolctl

from batchbayes import _core


class _Controller(threadpoolctl.LibController):
    user_api = "openmp"
    internal_api = "batchbayes"
    filename_prefixes = ("libbatchbayes.so",)

    def get_num_threads(self) -> int:
        return _core.default_threads()

    def set_num_threads(self, num_threads: int) -> None:
        _core.set_default_threads(num_threads)

    def get_version(self) -> str:
        return _core.version()


def register() -> None:
    threadpoolctl.register(_Controller)
