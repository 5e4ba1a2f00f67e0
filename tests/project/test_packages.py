"""Each way to install cutape, outside the checkout."""

import json
import os
import re
import shutil

import pytest

from support.bench import FIXTURES, ROOT

EXAMPLE = ROOT / "examples/recordings/pipeline.tape"


def assert_it_records(bench, prefix):
    """With an empty environment, and so with nothing of the build's."""
    cutape = ["env", "-i", prefix / "bin/cutape"]
    done = bench.run(*cutape, "record", "-o", "out", bench.program("prime_threads"))
    assert "lost nothing" in done.stderr
    assert json.loads(bench.run(*cutape, "info", "out", "--format", "json").stdout)["processes"][0]["ranges"] > 0
    assert str(prefix / "lib/libcutape.so") in "".join(bench.run(*cutape, "doctor", status=None).stdout.split())


@pytest.fixture
def installed(bench):
    bench.run("cmake", "--install", bench.build, "--prefix", bench.folder / "first")
    return (bench.folder / "first").rename(bench.folder / "moved")


def test_an_installed_tree_can_be_moved(bench, installed):
    assert_it_records(bench, installed)
    libraries = bench.run("ldd", installed / "lib/cutape-serve").stdout
    assert re.search(rf"httplib\S* => {installed}/", libraries)


@pytest.mark.parametrize("generator", ["TGZ", "DEB"])
def test_a_package(bench, generator):
    if generator == "DEB" and not shutil.which("dpkg"):
        pytest.skip("this is not Debian or Ubuntu")
    bench.run("cpack", "--config", bench.build / "CPackConfig.cmake", "-G", generator, "-B", "packages")
    (package,) = (bench.folder / "packages").glob("cutape*")
    root = bench.folder / "root"
    root.mkdir()
    if generator == "TGZ":
        bench.run("tar", "-xf", package, "-C", root, "--strip-components=1")
    else:
        path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
        bench.run(
            "dpkg", f"--root={root}", f"--log={root}/log", "--force-depends,not-root", "-i", package, env={"PATH": path}
        )
    assert_it_records(bench, root if generator == "TGZ" else root / "usr")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_a_clone_builds_and_installs(bench):
    bench.run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), "clone")
    # With the build's own toolkit and flags, so that its compiler's cache serves.
    cache = (bench.build / "CMakeCache.txt").read_text().replace(f"BASEDIR={ROOT}", f"BASEDIR={bench.folder}/clone")
    same = ("CMAKE_CUDA_COMPILER:", "FOLDER_OF_", "CMAKE_CXX_COMPILER_LAUNCHER:", "CUTAPE_WERROR:")
    options = ["-DCUTAPE_TESTS=OFF", "-DCUTAPE_EXAMPLES=OFF"]
    options += [f"-D{line}" for line in cache.splitlines() if line.startswith(same)]
    bench.run("cmake", "-S", "clone", "-B", "clone/build", "-G", "Ninja", *options)
    bench.run("cmake", "--build", "clone/build", "--parallel", os.cpu_count(), timeout=800)
    bench.run("cmake", "--install", "clone/build", "--prefix", bench.folder / "prefix")
    shutil.rmtree(bench.folder / "clone")
    assert_it_records(bench, bench.folder / "prefix")


def test_a_project_finds_the_library_that_reads_tapes(bench, installed):
    bench.run(
        "cmake", "-S", ROOT / "examples/read_tape", "-B", "theirs", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={installed}"
    )
    bench.run("cmake", "--build", "theirs")
    kernels = json.loads(bench.cutape("report", EXAMPLE, "--format", "json").stdout)["kernels"]
    longest = max(kernels, key=lambda kernel: kernel["max_ns"])
    assert bench.run("theirs/longest_kernel", EXAMPLE).stdout == f"{longest['max_ns']} ns: {longest['name']}\n"
    assert bench.run("theirs/longest_kernel", FIXTURES / "captures", status=1).stderr


def test_bash_completes_commands_flags_and_choices(bench, installed):
    def completed(*words):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _cutape cutape "${@: -1}" "${@: -2:1}"'
        file = installed / "share/bash-completion/completions/cutape"
        return bench.run("bash", "-c", script + '; echo "${COMPREPLY[@]}"', file, "cutape", *words).stdout.split()

    assert completed("rep") == ["report", "replay"]
    assert completed("record", "--cap") == ["--capture-kernel", "--capture-limit"]
    assert completed("record", "--source", "") == ["counts", "samples"]
    assert completed("export", "") == []


def test_the_man_page_and_the_other_completions_have_every_flag(installed):
    flags = set(re.findall(r"^\| `(?:-\w, )?--([\w-]+)", (ROOT / "docs/commands.md").read_text(), re.MULTILINE))
    assert len(flags) > 40
    for file, form in (
        ("man/man1/cutape.1", "--{}"),
        ("zsh/vendor-completions/_cutape", "'--{}["),
        ("fish/vendor_completions.d/cutape.fish", "-l {} "),
    ):
        text = (installed / "share" / file).read_text().replace("\\-", "-")
        assert [flag for flag in flags if form.format(flag) not in text] == []
