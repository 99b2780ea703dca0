"""From samples to ratios, and from those to a table and a plot."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path

BASELINE = "native"
MEAN = "jobs/geometric mean"
TITLES = {
    "seconds": "time",
    "cpu_seconds": "CPU time",
    "bytes": "memory",
    "time_factor": "time at ten times the size",
    "memory_factor": "memory at ten times the size",
}


@dataclass
class Result:
    """One figure of one workload under one runner. Ratios are against native in the same round."""

    workload: str
    figure: str
    runner: str
    samples: list[float] = field(default_factory=list)
    ratios: list[float] = field(default_factory=list)

    @property
    def group(self) -> str:
        return self.workload.partition("/")[0]

    def as_json(self) -> dict[str, object]:
        ratio = None
        if self.ratios:
            ratio = {
                "median": statistics.median(self.ratios),
                "low": min(self.ratios),
                "high": max(self.ratios),
            }
        names = {"workload": self.workload, "figure": self.figure, "runner": self.runner}
        return {**names, "median": statistics.median(self.samples), "ratio": ratio, "samples": self.samples}


def with_ratios(results: list[Result]) -> list[Result]:
    """Adds the jobs' geometric mean, for each runner that ran them all, and fills in the ratios."""
    jobs = [result for result in results if result.group == "jobs"]
    means = []
    for figure, runner in dict.fromkeys((job.figure, job.runner) for job in jobs):
        own = [job.samples for job in jobs if (job.figure, job.runner) == (figure, runner)]
        if len(own) == len({job.workload for job in jobs}) > 1 and all(min(samples) > 0 for samples in own):
            means.append(
                Result(MEAN, figure, runner, list(map(statistics.geometric_mean, zip(*own, strict=True))))
            )
    everything = results + means
    baselines = {(r.workload, r.figure): r.samples for r in everything if r.runner == BASELINE}
    for result in everything:
        baseline = baselines.get((result.workload, result.figure), [0])
        if result.runner != BASELINE and min(baseline) > 0:
            result.ratios = [own / native for own, native in zip(result.samples, baseline, strict=True)]
    return everything


def _amount(value: float, figure: str) -> str:
    if figure == "bytes":
        return f"{value / 2**20:.1f} MiB"
    if figure.endswith("factor"):
        return f"{value:.1f}"
    unit, scale = next(
        (pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if value >= pair[1]), ("ns", 1e-9)
    )
    return f"{value / scale:.3g} {unit}" if value else "0"


def _cell(result: Result) -> str:
    amount = _amount(statistics.median(result.samples), result.figure)
    # Natively there is nothing to start or to keep in memory, so a ratio would say little.
    if not result.ratios or result.group in ("start", "idle", "growth"):
        return amount
    ratios = (statistics.median(result.ratios), min(result.ratios), max(result.ratios))
    median, low, high = (f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}" for ratio in ratios)
    return f"{median}× ({low}–{high})"


def _table(title: str, results: list[Result]) -> str:
    runners = list(dict.fromkeys(result.runner for result in results))
    cells = {(result.workload, result.runner): _cell(result) for result in results}
    rows = [[title, *runners]]
    for workload in dict.fromkeys(result.workload for result in results):
        rows.append([workload.partition("/")[2], *(cells.get((workload, runner), "") for runner in runners)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join("| " + " | ".join(map(str.ljust, row, widths)) + " |\n" for row in rows)


def tables(results: list[Result]) -> str:
    """Markdown, which a terminal shows well enough."""
    return "\n".join(
        _table(f"{group}: {TITLES[figure]}", [r for r in results if (r.group, r.figure) == (group, figure)])
        for group, figure in dict.fromkeys((result.group, result.figure) for result in results)
    )


def plot(results: list[Result], path: Path) -> bool:
    """Draws the jobs' wall times, or else all times. False with nothing to draw, or no matplotlib."""
    timed = [result for result in results if result.figure == "seconds" and result.ratios]
    shown = [result for result in timed if result.group == "jobs"] or timed
    try:
        import matplotlib  # type: ignore
        from matplotlib.figure import Figure  # type: ignore
    except ImportError:
        return False
    if not shown:
        return False
    workloads = list(dict.fromkeys(result.workload for result in shown))
    runners = list(dict.fromkeys(result.runner for result in shown))
    figure = Figure(figsize=(11, 4), layout="tight")
    axes = figure.subplots()
    for index, runner in enumerate(runners):
        own = [result for result in shown if result.runner == runner]
        medians = [statistics.median(result.ratios) for result in own]
        below = [median - min(result.ratios) for median, result in zip(medians, own, strict=True)]
        above = [max(result.ratios) - median for median, result in zip(medians, own, strict=True)]
        width = 0.8 / len(runners)
        places = [workloads.index(result.workload) - 0.4 + width * (index + 0.5) for result in own]
        axes.bar(places, [median - 1 for median in medians], width, 1, yerr=[below, above], label=runner)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}×")
    axes.set_xticks(range(len(workloads)), [name.partition("/")[2] for name in workloads])
    axes.set_ylabel("wall time against native (lower is better)")
    axes.grid(axis="y", alpha=0.3)
    axes.legend(ncols=len(runners), loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
    return True
