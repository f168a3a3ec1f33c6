"""Inside `torch.compile`, a call of crossbuf is a graph break."""

import pytest

from tests.support.processes import output_of, run_python


@pytest.mark.slow
@pytest.mark.parametrize("imports", ["crossbuf, torch", "torch._dynamo, crossbuf"])
def test_calls_blocks_and_feeds_work_whichever_is_imported_first(imports):
    result = run_python(f"import {imports}\nfrom tests.arrays import compiled\ncompiled.main()")
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr[-6000:]
    assert "crossbuf/_" not in result.stderr


def test_nothing_is_imported_or_wrapped_for_its_sake():
    script = """
    import sys, crossbuf
    crossbuf.publish
    print("torch" in sys.modules, vars(crossbuf.Buffer.write))
    """
    assert output_of(script) == "False {}"


def test_a_torch_that_lacks_the_private_names_still_imports(tmp_path):
    (tmp_path / "torch").mkdir()
    for name in ("__init__.py", "_dynamo.py"):
        (tmp_path / "torch" / name).touch()
    script = "import crossbuf, torch._dynamo; print(torch.__file__)"
    assert output_of(script, PYTHONPATH=str(tmp_path)).startswith(str(tmp_path))
