"""A quick, seeded part of benchmarks/calibration.py. The bounds allow for so few runs."""

import runpy

import pytest
from oracle import ROOT

SIMULATION = runpy.run_path(ROOT / "benchmarks/calibration.py")


@pytest.mark.parametrize("name", SIMULATION["SOUND"])
def test_sound_data_seldom_raise_an_alarm(name):
    fails, has_slips = SIMULATION["false_alarms"](name, 24, runs=80)
    assert fails < 0.08
    assert has_slips < 0.08


@pytest.mark.parametrize("name", SIMULATION["VIOLATIONS"])
def test_a_violation_is_found_alone_and_mended(name):
    found, is_another_blamed, covered = SIMULATION["outcomes"](name, runs=15)
    assert found > 0.7
    assert is_another_blamed < 0.3
    assert covered > 0.7
