"""What no config uses."""

from pathlib import Path

from bytelab.config.loading import load_config
from bytelab.errors import UserError
from bytelab.pipeline.layout import RESULTS
from bytelab.pipeline.status import layouts, plans_of
from bytelab.store import Key, Store


def unused() -> list[Path]:
    """Folders of the stores under results/ that no config there uses. A store elsewhere may serve others."""
    used, stores = set(), {RESULTS / "store"}
    for layout in layouts():
        config, plans = load_config(layout.config), plans_of(layout)
        if len(plans) < len(config.study_names):
            raise UserError(f"{layout.root} has no whole plan, so its needs are unknown. Run it again, or delete it.")
        used |= {spec_id for plan in plans.values() for _, spec_id in plan["uses"]}
        if Path(config.store).resolve().is_relative_to(Path.cwd() / RESULTS):
            stores.add(Path(config.store))
    return [
        folder
        for root in sorted(stores)
        for folder in Store(root).contents()
        if folder.name not in used and not Store(root).is_held(Key("", folder.name))
    ]
