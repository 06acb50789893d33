"""Follows pages of the guide: `reader.py PAGE FOLDER …`. One process spares each its imports."""

import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import typer.main

from rebart.cli import app
from rebart.experiments.profiles import load_profile

BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXTENDS = 'extends = "cpu"\n'  # for a page that shows only a part of a profile


def carry_out(words):
    if words[0] == "echo":
        sys.stdin = io.TextIOWrapper(io.BufferedReader(io.BytesIO(words[1].encode())))
    # What comes before it is a pipe or a launcher, which test_processes tries.
    if ours := [i for i, word in enumerate(words) if Path(word).name == "rebart"]:
        name, *arguments = words[ours[0] + 1 :]
        if name == "reproduce":  # only its options: test_book builds books
            typer.main.get_command(app).commands[name].make_context(name, arguments)
        else:
            source = ["download"] * (arguments == ["neurips"])  # in place of the network
            assert not app([name, *arguments, *source], standalone_mode=False)
    elif words[0] == "papermill":
        subprocess.run([sys.executable, "-m", *words], check=True)
    else:  # a benchmark, which takes half an hour
        assert (words[0], Path(words[1]).is_file()) == ("python", True)


def follow(page, folder):
    os.chdir(folder)
    for language, code in BLOCK.findall(Path(page).read_text()):
        print(page, code, file=sys.stderr)
        if language == "python":
            exec(code, {})
        elif language == "toml":
            with Path("own.toml").open("a") as growing:
                growing.write(code if "[corpora]" in code or growing.tell() else EXTENDS + code)
            load_profile("own.toml")
        else:
            for line in code.replace("$HOME", f"{folder}/home").splitlines():
                if not line.startswith(("#", "pip install")):
                    carry_out(shlex.split(line, comments=True))


if __name__ == "__main__":
    for page, folder in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        follow(page, folder)
