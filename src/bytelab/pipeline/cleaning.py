"""What no config uses. Every results folder tells its store which entries it needs, so that projects can share one."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bytelab.config.identity import digest
from bytelab.config.loading import load_config
from bytelab.errors import UserError
from bytelab.files import read_note, write_json
from bytelab.pipeline.layout import RESULTS, Layout
from bytelab.pipeline.status import layouts, plans_of
from bytelab.store import RECORD, SEAL, Key, Store, plural

_ID = "[0-9a-f]" * 16


def register(store: Store, layout: Layout, uses: Iterable[str]) -> None:
    folder = os.path.relpath(layout.root.resolve(), store.root.resolve())
    path, ids = store.root / "users" / f"{digest(folder)}.json", set(uses)
    before = read_note(path)
    ever = ids.union(before.get("uses", []), before.get("used", []))
    with suppress(PermissionError):  # a store that we may only read
        write_json(path, {"format": 1, "results": folder, "uses": sorted(ids), "used": sorted(ever - ids)})


def _is_ours(folder: Path) -> bool:
    if folder.is_symlink() or not folder.is_dir():
        return False
    record = read_note(folder / RECORD)
    is_entry = record.get("id") == folder.name and plural(str(record.get("kind"))) == folder.parent.name
    return is_entry or RECORD in read_note(folder / SEAL) or folder.parent.name == "unfinished"


def _unused_in(store: Store, used: set[str]) -> list[Path]:
    """In a store that lies elsewhere, only what this project once used. Its other users may be unknown to it."""
    here, kept, once_ours = RESULTS.resolve(), set(used), set[str]()
    for path in store.root.glob("users/*.json"):
        if not {"results", "uses", "used"} <= set(user := read_note(path)):
            raise UserError(f"{path} is damaged, so another project's needs are unknown. Run each project again.")
        if Path(os.path.normpath(store.root.resolve() / user["results"])).parent == here:
            once_ours |= {*user["uses"], *user["used"]}
        else:
            kept |= set(user["uses"])
    is_here = store.root.resolve().is_relative_to(here)
    return [
        folder
        for folder in sorted(store.root.glob(f"*/{_ID}"))
        if folder.name not in kept and (is_here or folder.name in once_ours)
        if _is_ours(folder) and not store.is_held(Key("", folder.name))
    ]


def unused() -> list[Path]:
    """Folders of the stores under results/ that no config uses, here or in another project."""
    used, stores = set(), {(RESULTS / "store").resolve(): RESULTS / "store"}
    for layout in layouts():
        config, plans = load_config(layout.config), plans_of(layout)
        if len(plans) < len(config.study_names):
            raise UserError(f"{layout.root} has no whole plan, so its needs are unknown. Run it again, or delete it.")
        used |= {spec_id for plan in plans.values() for _, spec_id in plan["uses"]}
        if (root := Path(config.store).resolve()).is_relative_to(RESULTS.resolve()):
            stores.setdefault(root, Path(config.store))
    return [folder for root in sorted(stores.values()) for folder in _unused_in(Store(root), used)]
