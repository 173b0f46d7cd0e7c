import threading

from threadpoolctl import threadpool_limits

from textsom.som.projections import _get_threadpool_controller, limit_blas_threads


def get_thread_counts():
    libraries = _get_threadpool_controller().select(user_api="blas").info()
    return {library["num_threads"] for library in libraries}


def test_limit_is_shared_by_threads_and_restored_after_the_last():
    def enter_limit():
        with limit_blas_threads():
            pass

    with threadpool_limits(2, "blas"):
        original_counts = get_thread_counts()
        with limit_blas_threads():
            thread = threading.Thread(target=enter_limit, daemon=True)
            thread.start()
            thread.join(10)
            assert not thread.is_alive()
            assert get_thread_counts() == {1}
        assert get_thread_counts() == original_counts
