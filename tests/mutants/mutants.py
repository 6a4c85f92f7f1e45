#!/usr/bin/env python3
"""Makes seeded one-token changes to the simulator's units, and runs the default suite on each.

Called by `make mutants`, which gives the compiler's commands in $COMPILE and $LINK, and the plugin's
objects as arguments. $SEED and $MUTANTS choose the changes, $SOURCES narrows the files by a regular
expression, $ONLY=3,17 repeats those mutants of the seed, and $JOBS is the number at a time.

A mutant runs only on the processors that execute its line, and only the checks of its unit. The lines
that none executes are written to build/unreached.txt.
"""
import collections
import concurrent.futures
import glob
import json
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile

# The start of each unit's paths, its checks, and the processors that between them have all of it.
Unit = collections.namedtuple("Unit", "prefix checks parts")
UNITS = [
    Unit("host/sim/x86/pt/", "pt.*,pebs.pt.*,mix.*",
         "alderlake-n skylake broadwell pantherlake-p goldmontplus tigerlake"),
    Unit("host/sim/x86/pmu/lbr", "lbr.*,bts.*,pebs.adaptive.*,count.event.*,mix.*",
         "alderlake-n lunarlake-e skylake haswell nehalem core2 goldmont guest-lbr bonnell "
         "sapphirerapids"),
    Unit("host/sim/x86/pmu/", "count.*,pebs.*,lbr.*,bts.*,pt.output.*,mix.*",
         "alderlake-n lunarlake-p pantherlake-p lunarlake-e skylake haswell sapphirerapids nehalem "
         "core2 goldmont icelake-guest sandybridge guest-lbr guest-v1"),
    Unit("host/sim/x86/amd/", "", "zen5 zen3 zen2 k10 bulldozer jaguar zen4-guest"),
    Unit("host/sim/ppc/", "", "power10 power9 power8 power8e power7+ power6 power5+ 970"),
]
# These hold faults and untidiness, which a default run does not have, or are tables of parts.
NO_MODEL = re.compile(r"defect|fault|blind|vary|choices|disturb|errata|platform|model|audit")

SWAPS = {"==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">=", ">=": ">", "&&": "||", "||": "&&",
         "+": "-", "-": "+", "+=": "-=", "-=": "+=", "|=": "&=", "&=": "|=", "&": "|", "|": "&",
         "<<": ">>", ">>": "<<", "true": "false", "false": "true", "!": "", "~": "", "++": "--"}
TOKEN = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\])*"|^#.*?(?<!\\)$|\w+|->|[-+|&<>=!]=|&&|\|\||<<|>>|\+\+|--|\S',
                   re.S | re.M)
Mutant = collections.namedtuple("Mutant", "path start old new")


def replacement(token):
    if re.fullmatch(r"[1-9]\d*|0|0x[0-9a-f]+", token):
        return (hex if "x" in token else str)(int(token, 0) + 1)
    return SWAPS.get(token)


def mutants_of(path):
    """Every change within the bodies of functions."""
    text = open(path).read()
    bodies = [found.span() for found in re.finditer(r"^\{$.*?^\}$", text, re.S | re.M)]
    for token in TOKEN.finditer(text):
        new = replacement(token[0])
        if new is not None and any(start < token.start() < end for start, end in bodies):
            yield Mutant(path, token.start(), token[0], new)


def line_of(mutant):
    return open(mutant.path).read().count("\n", 0, mutant.start) + 1


def describe(mutant):
    text = open(mutant.path).read()
    before = text[text.rfind("\n", 0, mutant.start) + 1:mutant.start].lstrip()
    after = text[mutant.start + len(mutant.old):text.find("\n", mutant.start)]
    return f"{mutant.path}:{line_of(mutant)}: {before}[[{mutant.old} => {mutant.new}]]{after}"


def unit_of(path):
    return next((unit for unit in UNITS if path.startswith(unit.prefix)), None)


def link(objects, replacements, folder, *flags):
    """Puts a tool in `folder` whose plugin has other objects for some source files."""
    kept = [name for name in objects if source_of(name) not in replacements]
    linker, *options = shlex.split(os.environ["LINK"])
    subprocess.run([linker, *flags, "-o", f"{folder}/pmucheck-sim.so", *replacements.values(), *kept,
                    *options], check=True)
    for path in ["build/pmucheck", *glob.glob("build/*.efi"), *glob.glob("build/*.elf")]:
        os.link(path, f"{folder}/{os.path.basename(path)}")


def run(folder, unit, part, **environment):
    """The exit status. A run is ended at its first failure."""
    command = [f"{folder}/pmucheck", "run", "--cpu", part, "--timeout", "40", "run=" + unit.checks]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL,
                          env={**os.environ, "PMUCHECK_CACHE": "build/states", **environment}) as tool:
        if any(line.startswith(b"not ok") for line in tool.stdout):
            tool.terminate()
            return 1
    return tool.returncode


def executions(unit, paths, objects, pool):
    """For each part, how often its run executes each line of each file, by gcov."""
    def count(part):
        data = os.path.abspath(f"{folder}/{part}")
        if run(folder, unit, part, GCOV_PREFIX=data, GCOV_PREFIX_STRIP="99"):
            sys.exit(f"{part} fails without a mutant")
        for notes in glob.glob(f"{folder}/*.gcno"):
            os.link(notes, f"{data}/{os.path.basename(notes)}")
        output = subprocess.check_output(["gcov", "--json-format", "--stdout", *glob.glob(f"{data}/*.gcda")])
        return {file["file"]: {line["line_number"]: line["count"] for line in file["lines"]}
                for report in output.splitlines() for file in json.loads(report)["files"]}

    with tempfile.TemporaryDirectory(dir="build") as folder:
        counted = {path: f"{folder}/{os.path.basename(path)}.o" for path in paths}
        for path, name in counted.items():
            subprocess.run([*shlex.split(os.environ["COMPILE"]), "--coverage", "-c", "-o", name, path],
                           check=True)
        link(objects, counted, folder, "--coverage")
        return dict(zip(unit.parts.split(), pool.map(count, unit.parts.split())))


def parts_reaching(path, line, counts):
    """Those that execute it most come first. A line without a count belongs to the one before it."""
    def count(part):
        lines = counts[part][path]
        return lines[max((n for n in lines if n <= line), default=min(lines))]

    return sorted(filter(count, counts), key=count, reverse=True)


def list_unreached(paths, counts):
    with open("build/unreached.txt", "w") as output:
        for path in paths:
            by_part = [files[path] for files in counts[unit_of(path)].values()]
            for number, line in enumerate(open(path), 1):
                if all(lines.get(number) == 0 for lines in by_part):
                    output.write(f"{path}:{number}: {line.lstrip()}")


def judge(mutant, objects, counts):
    unit = unit_of(mutant.path)
    parts = parts_reaching(mutant.path, line_of(mutant), counts[unit])
    text = open(mutant.path).read()
    changed = text[:mutant.start] + mutant.new + text[mutant.start + len(mutant.old):]
    with tempfile.TemporaryDirectory(dir="build") as folder:
        command = shlex.split(os.environ["COMPILE"]) + ["-w", "-xc", "-c", "-o", f"{folder}/o", "-"]
        if subprocess.run(command, input=changed, text=True, capture_output=True).returncode:
            return "did not compile"
        link(objects, {mutant.path: f"{folder}/o"}, folder)
        for part in parts:
            if status := run(folder, unit, part):
                return "caught" if status == 1 else "stopped the machine"
    return "survived" if parts else "survived unreached"


def source_of(name):
    return name[len("build/host/"):-len(".o")]


def main(objects):
    paths = sorted(path for path in map(source_of, objects) if unit_of(path)
                   and not NO_MODEL.search(os.path.basename(path))
                   and re.search(os.getenv("SOURCES", ""), path))
    every = [mutant for path in paths for mutant in mutants_of(path)]
    random.Random(int(os.getenv("SEED", "1"))).shuffle(every)
    numbers = ([int(n) for n in os.environ["ONLY"].split(",")] if os.getenv("ONLY")
               else range(min(int(os.getenv("MUTANTS", "200")), len(every))))
    totals = collections.Counter()
    with concurrent.futures.ThreadPoolExecutor(int(os.getenv("JOBS", os.cpu_count()))) as pool:
        counts = {unit: executions(unit, [path for path in paths if unit_of(path) == unit], objects, pool)
                  for unit in set(map(unit_of, paths))}
        list_unreached(paths, counts)
        for n, outcome in zip(numbers, pool.map(lambda n: judge(every[n], objects, counts), numbers)):
            totals[outcome] += 1
            if outcome not in ("caught", "did not compile"):
                print(f"{n} {outcome}: {describe(every[n])}", flush=True)
    print(f"of {len(numbers)} mutants, from {len(every)} possible: " +
          ", ".join(f"{count} {outcome}" for outcome, count in totals.most_common()))


if __name__ == "__main__":
    main(sys.argv[1:])
