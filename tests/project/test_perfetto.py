"""The judge of every other test's trace, which keeps one engine for all of them."""

import json

import pytest

from support.trace import HAVE_PERFETTO, Trace

pytestmark = pytest.mark.skipif(not HAVE_PERFETTO, reason="Perfetto needs node and micromamba")


def write(path, *spans):
    events = [{"ph": "X", "name": "a", "pid": 1, "tid": 1, "ts": start, "dur": length} for start, length in spans]
    path.write_text(json.dumps({"traceEvents": events}))
    return path


@pytest.mark.parametrize(
    ("spans", "fault"), [([(0, 10), (5, 10)], "overlapping"), ([(0, 10), ("soon", 1)], "json_"), ([], "no_slices")]
)
def test_a_bad_trace_is_refused_and_leaves_no_mark_on_the_next(tmp_path, spans, fault):
    first = Trace(write(tmp_path / "first.json", (0, 10)))
    with pytest.raises(AssertionError, match=fault):
        Trace(write(tmp_path / "next.json", *spans))
    assert Trace(write(tmp_path / "next.json", (0, 10), (2, 3))).sql("select count(*) from slice") == [("2",)]
    assert first.sql("select count(*) from slice") == [("1",)]
