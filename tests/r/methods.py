"""Simulated problems of each method beside R, with the packages that methods.R names.

python tests/r/methods.py 300 [METHOD ...]  compares so many of each
python tests/r/methods.py record            writes R's answers for the first few to methods.tsv
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import estimator_problems
import numpy as np
import shrinking_problems
import trial_problems

import esquadro as eq

HERE = Path(__file__).parent
METHODS = estimator_problems.METHODS | trial_problems.METHODS | shrinking_problems.METHODS


def by_r(name, count):
    with tempfile.TemporaryDirectory() as folder:
        problems = list(map(METHODS[name].simulated, range(count)))
        for seed, problem in enumerate(problems):
            problem.data.write_csv(Path(folder) / f"{seed}.csv")
        settings = json.dumps([problem.settings for problem in problems])
        (Path(folder) / "settings.json").write_text(settings)
        return subprocess.check_output(["Rscript", HERE / "methods.R", name], cwd=folder, text=True)


def parsed(text):
    """R's figures, by method and seed."""
    answers = {}
    for line in text.splitlines():
        method, seed, name, values = line.split("\t")
        figures = answers.setdefault((method, int(seed)), {})
        figures[name] = np.array(values.replace("NA", "nan").split(), float)
    return answers


def differences(name, seed, theirs):
    """The names of the figures that differ, with ours and R's."""
    method = METHODS[name]
    data, settings = method.simulated(seed)
    ours = {
        key: np.asarray(own, float).T.ravel()
        for key, own in method.figures(data, **settings).items()
    }
    found = {
        key: (own, theirs.get(key))
        for key, own in ours.items()
        if not _is_close(own, theirs.get(key), method.looser.get(key, method.tolerance))
    }
    if method.minimised in found:
        own, other = found[method.minimised]
        return {"R stopped short" if own < other else "worse minimum": (own, other)}
    return found


def _is_close(ours, theirs, tolerance):
    """A figure near 0 is judged against the middle one of its kind."""
    if theirs is None or ours.shape != theirs.shape:
        return False
    usual = np.median(np.abs(np.nan_to_num(theirs)))
    return np.allclose(ours, theirs, tolerance, tolerance * max(usual, 1e-2), equal_nan=True)


def compare(name, count):
    answers = parsed(by_r(name, count))
    outcomes = Counter({"R failed": count - len(answers)})
    for (_, seed), theirs in answers.items():
        try:
            found = differences(name, seed, theirs)
        except eq.EsquadroError as error:
            found = {"refused": error}
        if found:
            print(name, seed, METHODS[name].simulated(seed).settings, found)
        outcomes[", ".join(found) or "agree"] += 1
    print(name, dict(+outcomes), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "record":
        answers = (by_r(name, method.recorded) for name, method in METHODS.items())
        (HERE / "methods.tsv").write_text("".join(answers))
    else:
        for name in sys.argv[2:] or METHODS:
            compare(name, int(sys.argv[1]))
