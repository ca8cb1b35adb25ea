import pytest

pytest.importorskip("tabpfn")
