import json
import re
import sys

import pytest

from support import lines
from support.bench import ROOT
from support.gpu import needs


@pytest.mark.parametrize(
    "job",
    [pytest.param("training", marks=[needs("torch"), pytest.mark.alone]), pytest.param("jitted", marks=needs("jax"))],
)
def test_work_waits_and_gaps_have_their_lines(bench, job):
    # With no health, since the tests that run beside it would rightly get it the advice shared-gpu.
    environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "CUTAPE_DETAIL": "memory,overhead"}
    recording = bench.record(sys.executable, lines.JOBS, job, env=environment)
    getattr(lines, job)(recording.report)
    assert (recording.info["lost"], recording.info["notices"]) == ({}, [])


@needs("torch")
@pytest.mark.alone
def test_the_tutorial_leads_to_the_line_and_its_fix_shows_in_the_diff(bench):
    slow, fixed = re.findall(r"```python\n(.*)\n```", (ROOT / "docs/tutorial.md").read_text())
    script, text = bench.folder / "train.py", (ROOT / "examples/slow_training.py").read_text()
    script.write_text(text)
    before = bench.record(sys.executable, script)
    advice = before.report["advice"][0]
    assert (advice["rule"], advice["location"]["text"]) == ("slow-precision", slow)
    assert before.report["lines"][0]["text"] == "loss.backward()"

    script.write_text(text.replace(slow, fixed))
    after = bench.record(sys.executable, script)
    assert "slow-precision" not in [each["rule"] for each in after.report["advice"]]
    changes = json.loads(bench.cutape("diff", before.folder, after.folder, "--format", "json").stdout)["changes"]
    quicker = {each["location"]["text"] for each in changes if each["kind"] == "line" and each["effect_ns"] < 0}
    assert quicker >= {fixed, "loss.backward()"}
    bench.cutape("diff", after.folder, before.folder, "--fail-over", "5%", status=1)
