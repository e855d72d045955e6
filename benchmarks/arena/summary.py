"""Print geometric mean regrets from the rows that the drivers wrote, with the number of runs."""

import argparse

import numpy as np
import pandas as pd
from variants import STANDARD_KINDS

REGRET_OFFSET = 0.002  # keeps a regret near zero from dominating the geometric mean
COLUMNS = ["tuner", "kind", "seed", "budget", "evaluations", "regret"]


def format_geometric_mean(regrets: pd.Series) -> str:
    return f"{np.exp(np.log(regrets + REGRET_OFFSET).mean()) - REGRET_OFFSET:.4f} ({len(regrets)})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    tables = [
        pd.read_csv(file, sep="\t", names=COLUMNS, usecols=range(len(COLUMNS)), dtype=str)
        for file in parser.parse_args().files
    ]
    rows = pd.concat(tables).query("tuner != 'tuner'").astype({"budget": int, "regret": float})
    rows["kind"] = rows.kind.replace(STANDARD_KINDS, "six kinds")
    cells = rows.groupby(["kind", "tuner", "budget"]).regret.agg(format_geometric_mean)
    print(cells.unstack(fill_value="").to_string())
