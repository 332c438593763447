"""bytelab from its wheel, in a new environment and an empty folder, with the examples."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML
from samples import ROOT, lay_out_small, stamps


@pytest.mark.slow
def test_the_wheel_runs_the_examples_and_a_changed_figure_trains_nothing(tmp_path):
    def run(*command, cwd=tmp_path):
        result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr[-5000:]
        return result.stdout.strip()

    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl"))
    # It borrows our libraries. A plain path entry does not bring our editable bytelab along.
    packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import bytelab; print(bytelab.SNAKEFILE)").startswith(str(packages))
    (tmp_path / "hnet.yaml").write_text('studies: {compare: {arms: {hnet: {family: "bytelab:examples/hnet.py"}}}}')
    assert "compare" in run(tmp_path / "env/bin/bytelab", "plan", tmp_path / "hnet.yaml")

    folder = lay_out_small(shutil.copytree(ROOT / "examples", tmp_path / "lab"))
    example = (folder / "ablation.yaml").read_text().replace("extends: quick", "extends: small.yaml")
    (folder / "ablation.yaml").write_text(example + "    corpora: [text]\n    sizes: [400]\n")
    assert run(tmp_path / "env/bin/bytelab", "check", "byte_dropout.py", cwd=folder).count("ok ") == 4
    run(tmp_path / "env/bin/bytelab", "run", "ablation.yaml", cwd=folder)
    results = folder / "results/ablation"
    assert pd.read_csv(results / "simulation/tables/effects.csv").query("arm == 'byte-dropout'").low.notna().sum() == 2
    assert "byte-dropout" in (results / "simulation/figures/effects.svg").read_text()
    scored = pd.read_csv(results / "inference/tables/benchmark.csv").set_index(["builder", "method"]).bytes_per_token
    assert 1 < scored["whole_words", "halves"] <= scored["whole_words", "least-tokens"]

    figures, trained = packages / "bytelab/studies/simulation/figures.py", stamps(folder)
    figures.write_text(figures.read_text().replace("change from the byte model", "another label"))
    run(tmp_path / "env/bin/bytelab", "run", "ablation.yaml", cwd=folder)
    assert "another label" in (results / "simulation/figures/effects.svg").read_text()
    assert stamps(folder) == trained

    run(python, "-m", "snakemake", "--cores", "2", cwd=folder)
    assert len({float(path.read_text()) for path in folder.glob("norms/*/seed-0.txt")}) == 2

    released = 'rule old:\n  input: "results/mine/simulation/records.jsonl", "results/mine/simulation/tables"\n'
    (folder / "Snakefile").write_text((folder / "Snakefile").read_text() + f"\n\n{released}")
    run(python, "-m", "snakemake", "--cores", "2", "old", cwd=folder)
    assert (folder / "results/mine/simulation/tables/effects.csv").exists()


def test_the_conda_environment_has_the_pins_that_make_installs():
    pins = [line for line in (ROOT / "envs/requirements.txt").read_text().splitlines() if not line.startswith("#")]
    assert YAML(typ="safe").load(ROOT / "envs/conda.yaml")["dependencies"][-1] == {"pip": pins}


def test_a_conda_environment_gets_this_package_and_none_of_the_libraries_beside_it(here):
    from bytelab.pipeline.workflow import PACKAGE, python_command

    path = next(word for word in python_command(in_conda=True) if word.startswith("PYTHONPATH=")).partition("=")[2]
    assert [each.resolve() for each in (here / path).iterdir()] == [PACKAGE.resolve()]
