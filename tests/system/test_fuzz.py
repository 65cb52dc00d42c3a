import os

import pytest

from fuzz import sanitized


@pytest.mark.skipif(
    not sanitized.runtime() and not os.environ.get("REQUIRE_PROGRAMS"), reason="g++ has no ASan"
)
def test_damaged_input_harms_nothing_and_reads_as_in_pure_python(tmp_path, capfd):
    assert sanitized.run(sanitized.build(tmp_path), seed=1, cases=800)
    assert capfd.readouterr().out.count("400 cases, no difference") == 2
