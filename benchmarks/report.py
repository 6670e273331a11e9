"""The herd's whole report beside a script for just its fit and VIFs: python benchmarks/report.py"""

import tempfile
from pathlib import Path

from timing import report, run_python, spell

import esquadro as eq

PEER_SCRIPT = """
import sys, pandas, statsmodels.api as sm
from statsmodels.stats.outliers_influence import variance_inflation_factor
herd = pandas.read_csv(sys.argv[1])
X = sm.add_constant(herd.drop(columns=["PESNAS", "gc"]))
print(sm.OLS(herd["PESNAS"], X).fit().summary())
print([variance_inflation_factor(X.values, j) for j in range(1, X.shape[1])])
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        data, page = Path(folder) / "herd.csv", Path(folder) / "report.html"
        for rows in (192_145, 1_921_450):
            eq.simulate_herd(rows).write_csv(data)
            ours, peak, _ = run_python(
                "-m", "esquadro", "report", data, "PESNAS ~ . - gc", "-o", page
            )
            size = page.stat().st_size / 1e6
            print(
                f"HTML report on {rows:,} rows: {spell(ours)}, {peak} MB of memory, {size:.2f} MB"
            )
            theirs = run_python("-c", PEER_SCRIPT, data, repeats=3 if rows < 1e6 else 1)[0]
            report("pandas and statsmodels, fit and VIFs", theirs, ours, at_most=1)
