"""What the display says of a config while it runs."""

from bytelab.config.loading import load_config
from bytelab.pipeline.progress import Watcher
from bytelab.pipeline.project import Project


def test_it_counts_only_what_was_asked_for(here):
    project = Project(load_config("quick"))
    model = "results/quick/simulation/models/pooling/seed-0"
    whole, study, one = (
        Watcher(project, ["--cores", "2", *asked]).progress() for asked in ([], ["simulation"], [model])
    )
    assert [each.name for each in whole.studies] == project.config.study_names
    assert study.studies == [each for each in whole.studies if each.name == "simulation"]
    assert [(each.name, each.runs) for each in one.studies] == [("simulation", 1)]
    assert 0 < one.seconds_left < study.seconds_left / 5 and study.seconds_left < 0.9 * whole.seconds_left
