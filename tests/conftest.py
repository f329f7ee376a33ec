import pytest


@pytest.fixture(autouse=True, scope="session")
def empty_kernel_cache(tmp_path_factory):
    """Every run compiles its kernels afresh, and leaves the user's cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("THALWEG_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        yield
