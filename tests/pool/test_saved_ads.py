"""Ads are read alike in each form that HTCondor's tools save them."""

import io

import pytest

from evrouter.classad.parsing import ExpressionError, canonical
from evrouter.classad.saved_ads import read_ads
from tests.harness import Router
from tests.support.commands import report
from tests.support.routing import ROUTES, job

AWKWARD = r"""
+Text = "a \"quoted\" ] back\\slash, café"
+Listed = { 1, "two", [ three = 3.5 ] }
+Sum = RequestCpus + size("a\"b")
+Tiny = 1.5E-9
+Nothing = undefined
"""


def values(saved):
    ads = read_ads(io.BytesIO(saved.encode()))
    return [{n: canonical(v) for n, v in ad.items() if n != "ServerTime"} for ad in ads]


def test_every_form_gives_the_same_jobs(make_pool):
    pool = make_pool(ROUTES)
    first, _ = pool.submit(job(extra=AWKWARD), count=2)
    forms = ("-long", "-json", "-long:json", "-long:new")
    saved = [pool.run("condor_q", "-allusers", form).stdout for form in forms]
    banner = "\n\n-- Schedd: ap.example.org : <127.0.0.1:9618?... @ 01/02/27 10:00:00\n"
    saved += [banner + saved[0], "\ufeff" + saved[0].replace("\n", "\r\n")]
    expected = values(saved[0])
    assert len(expected) == 2
    for text in saved:
        assert values(text) == expected
    for text in (saved[0], banner + saved[0]):
        with pytest.raises(ExpressionError, match="carriage return alone"):
            values(text.replace("\n", "\r"))

    for form in forms:
        (file := pool.dir / "job.ad").write_text(banner + pool.run("condor_q", first, form).stdout)
        assert report(Router(pool), "explain", "--ad", str(file))["route"] == "wait"
