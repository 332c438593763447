"""What a report says about runs that it lacks."""

from bytelab.studies.findings import Result, common_notes
from bytelab.studies.labels import Labels, Role


def test_missing_runs_are_named_with_their_recipe_and_level():
    groups = [{"level": 0}, {"level": 1}, {"level": 1, "recipe": "muon"}, {"level": 1, "recipe": "muon"}]
    results = [Result("run", str(n), Labels(Role.ARM, arm="bytes", **own), None) for n, own in enumerate(groups)]
    (note,) = common_notes(results)
    assert note.endswith(": bytes (1), bytes at level 1 (1), bytes under muon at level 1 (2).")
