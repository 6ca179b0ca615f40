from contextlib import ExitStack

import pytest
from threadpoolctl import threadpool_limits

from glassostat._utils import threads


@pytest.mark.skipif(
    not threads.get_blas_controller().lib_controllers, reason="needs a BLAS with a controller"
)
def test_blas_is_limited_to_one_thread_for_very_large_matrices():
    """With two threads, OpenBLAS overruns its buffers on a symmetric matrix of order 20,000."""
    with threadpool_limits(2):
        with threads.limit_blas_threads(15_000):
            assert threads.get_thread_count() == 1
        with threads.limit_blas_threads(12_000):
            assert threads.get_thread_count() == 2


@pytest.mark.skipif(
    not threads.get_blas_controller().lib_controllers, reason="needs a BLAS with a controller"
)
def test_overlapping_limits_last_until_the_last_one_ends():
    """Two Python threads can leave their contexts in the order in which they entered them."""
    with threadpool_limits(2), ExitStack() as first:
        first.enter_context(threads.limit_blas_threads(15_000))
        with threads.limit_blas_threads(15_000):
            first.close()
            assert threads.get_thread_count() == 1
        assert threads.get_thread_count() == 2
