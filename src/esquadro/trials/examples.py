"""The example files' contents."""

from esquadro.herd import simulate_herd
from esquadro.trials.simulation import simulate_trial

_CONSUMPTION = {
    "i": "1 2 3 4 5 6 7 8 9 10",
    "Consumo": "122 114 86 134 146 107 68 117 71 98",
    "Renda": "139 126 90 144 163 136 61 62 41 120",
    "Taxa de Juros": "11,5% 12,0% 10,5% 9,0% 10,0% 12,0% 10,5% 8,0% 10,0% 11,5%",
}


def herd(*size_and_seed: int) -> bytes:
    return simulate_herd(*size_and_seed).write_csv().encode()


def trial(seed: int = 0) -> bytes:
    return simulate_trial(seed).write_csv().encode()


def consumption() -> bytes:
    lines = [_CONSUMPTION, *zip(*map(str.split, _CONSUMPTION.values()), strict=True)]
    return "".join("\t".join(line) + "\n" for line in lines).encode()
