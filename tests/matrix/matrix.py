#!/usr/bin/env python3
"""Runs every named defect on every built-in part, on the boot CPU and on another at once.

Prints TAP, a point for each defect. A cell is explained if the part lacks the feature, if a check
fails on both CPUs, if the check is known by an erratum, or if a row of tests/matrix/*.txt gives a
reason. A row is `DEFECT[,DEFECT] PART[,PART] reason`; names may be globs.

A soak ends at its first failure, so a defect that only a soak finds runs on each CPU in turn, and
strikes 100 times as often in a shorter soak.

$DEFECTS and $CPUS narrow the matrix by regular expressions, and $JOBS is the runs at a time.
"""
import collections
import concurrent.futures
import fnmatch
import glob
import os
import re
import subprocess
import sys

PMUCHECK = "build/pmucheck"
UNEXPLAINED = "unexplained"
# For the defects of a soak: a check that skips on a part without their unit.
UNIT_CHECKS = {"pt": "pt.flow.near", "pebs": "pebs.record.events", "ppc": "ppc.count.cycles"}
Point = collections.namedtuple("Point", "verdict cpus")


def listed(what):
    output = subprocess.check_output([PMUCHECK, "list", what], text=True)
    return [line.split()[:2] for line in output.splitlines()]


def recipes():
    """The number of CPUs that each defect needs."""
    text = "".join(open(path).read() for path in glob.glob("host/cli/recipes/*.def"))
    rows = re.findall(r'^RECIPE\("([^"]+)",\s*"[^"]+",\s*"[^"]+",\s*(\d+)', text, re.M)
    return {name: int(smp) for name, smp in rows}


def stated_reasons():
    rows = []
    for path in sorted(glob.glob("tests/matrix/*.txt")):
        for line in open(path):
            if line.strip() and not line.startswith("#"):
                defects, parts, _ = line.split(None, 2)
                rows.append((defects.split(","), parts.split(",")))
    return rows


def matches(name, patterns):
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def cpus_in(text):
    ranges = [[int(n) for n in item.split("-")] for item in text.split(",")]
    return {cpu for ends in ranges for cpu in range(ends[0], ends[-1] + 1)}


def run(*arguments):
    """The points of one run, by id."""
    report = subprocess.run([PMUCHECK, "run", *arguments], capture_output=True, text=True,
                            stdin=subprocess.DEVNULL, errors="replace").stdout
    points, point = {}, None
    for line in report.splitlines():
        if found := re.match(r"(not )?ok \d+ (\S+)( # SKIP (?!inconclusive)| # XFAIL)?", line):
            directive = found[3] or ""
            verdict = ("fail" if found[1] else "known" if "XFAIL" in directive
                       else "skip" if directive else "ran")
            point = points[found[2]] = Point(verdict, set())
        elif point and (found := re.match(r"#   cpus: ([-,\d]+)$", line)):
            point.cpus.update(cpus_in(found[1]))
    return points


def failing_cpus(points):
    return {cpu for name, point in points.items()
            if point.verdict == "fail" and not name.startswith("machine.") for cpu in point.cpus}


def feature_check(defect, check):
    return UNIT_CHECKS[defect.split("-")[0]] if check == "soak" else check


def judge_soak(arguments):
    def verdict(cpu):
        points = run(*arguments, "--sim", "more-often=100", "run=soak", "soak=5", f"cpus={cpu}")
        return points["soak"].verdict if "soak" in points else None

    return "caught" if verdict(0) == verdict(1) == "fail" else UNEXPLAINED


def judge(defect, check, smp, part, healthy, reasons):
    feature = healthy.get(feature_check(defect, check))
    if smp < 3 and feature and feature.verdict == "skip":
        return "no such feature"
    if any(matches(defect, defects) and matches(part, parts) for defects, parts in reasons):
        return "stated reason"
    arguments = ["--cpu", part, "--smp", str(max(smp, 2)), "--defect", defect]
    if check == "soak":
        return judge_soak(arguments)
    # A recipe for several CPUs is of a defect that strikes only some, or of a check for a pair.
    needed = 1 if smp > 1 else 2
    points = run(*arguments, "run=" + check)
    verdict = points[check].verdict if check in points else None
    if len(failing_cpus(points)) >= needed:
        return "caught"
    if verdict == "known":
        return "known"
    if verdict == "skip" and (smp >= 3 or check not in healthy):
        return "no such feature"
    others = run(*arguments, f"run={check.split('.')[0]}.*,mix.*", "soak=0")
    return "caught by another check" if len(failing_cpus(others)) >= needed else UNEXPLAINED


def main():
    parts = [row for row in listed("cpus") if re.search(os.getenv("CPUS", ""), row[0])]
    defects = [row for row in listed("defects")
               if re.search(os.getenv("DEFECTS", ""), row[0]) and row[1] != "-"]
    smp, reasons = recipes(), stated_reasons()
    totals = collections.Counter()
    with concurrent.futures.ThreadPoolExecutor(int(os.getenv("JOBS", os.cpu_count()))) as pool:
        checks = sorted({feature_check(*row) for row in defects})
        chosen = "run=" + (",".join(checks) if len(checks) < 60 else "")
        names = [name for name, _ in parts]
        healthy = dict(zip(names, pool.map(lambda part: run("--cpu", part, chosen), names)))
        rows = [(defect, [(part, pool.submit(judge, defect, check, smp[defect], part,
                                             healthy[part], reasons))
                          for part, arch in parts if (arch == "ppc") == defect.startswith("ppc-")])
                for defect, check in defects]
        for number, (defect, cells) in enumerate(rows, 1):
            totals.update(cell.result() for _, cell in cells)
            escapes = [part for part, cell in cells if cell.result() == UNEXPLAINED]
            print(f"{'not ' if escapes else ''}ok {number} - {defect} on every part", flush=True)
            if escapes:
                print(f"# {defect} escapes on {','.join(escapes)}", flush=True)
    print(f"1..{len(defects)}")
    print("# cells: " + ", ".join(f"{count} {what}" for what, count in totals.most_common()))
    return totals[UNEXPLAINED] > 0


if __name__ == "__main__":
    sys.exit(main())
