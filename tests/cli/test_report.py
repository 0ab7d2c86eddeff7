"""`hpes report --watch`, and the analysis given a study's name."""

import signal

import hpes_analysis
from harness import wait_until

GATED = """
    import os, time
    while os.path.exists("gate") and len(os.listdir("passed")) >= 3:
        time.sleep(0.05)
    open(f"passed/{params['x']}", "w").close()
    return params["x"]
"""


def test_watch_follows_a_search_and_leaves_a_page_that_no_longer_reloads(lab):
    def shows(text):
        return page.exists() and text in page.read_text(encoding="utf-8")

    page = lab.folder / "reports" / "bowl" / "index.html"
    (lab.folder / "passed").mkdir()
    (gate := lab.folder / "gate").touch()
    lab.model(GATED)
    lab.config(trials=6, space={"x": {"low": 0.0, "high": 1.0}})
    search = lab.start("search", "bowl", "--jobs", 1, "--no-report")
    wait_until(lambda: any((lab.folder / "passed").iterdir()))

    watch = lab.start("report", "bowl", "--watch")
    wait_until(lambda: shows("3 of 6 trials are over"))
    assert shows('http-equiv="refresh"')
    watch.send_signal(signal.SIGINT)
    watch.wait(60)
    assert shows("3 of 6 trials are over") and not shows("refresh")

    watch = lab.start("report", "bowl", "--watch")
    wait_until(lambda: shows("refresh"))
    gate.unlink()
    assert (search.wait(60), watch.wait(60)) == (0, 0)
    assert shows("6 trials: 6 done") and not shows("refresh")


def test_a_name_stands_for_its_study(lab):
    lab.config(trials=2)
    lab.search()
    assert hpes_analysis.plot("bowl", "history").axes
    assert hpes_analysis.write_report("bowl", "figures").is_file()
    assert "index.html" in lab.hpes("report", "bowl", "--watch").out
