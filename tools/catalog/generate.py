"""Writes core/models/catalog.json. `./dev catalog` runs this.

With model_types as arguments, it measures only those, and keeps the other entries.
"""

from __future__ import annotations

import json
import logging
import multiprocessing
import sys
import warnings
from importlib.metadata import version
from pathlib import Path

import diffusion
import gguf_models
import hollow
import layers
import measure
import params
import timm_models
import torch
import transformers
from exceptions import EXCEPTIONS, UNLISTED
from hollow import Config
from transformers.configuration_utils import ALLOWED_LAYER_TYPES

CATALOG = Path(__file__).parents[2] / "core/models/catalog.json"
_OTHER_FORMATS = "others"


def _measure(name: str) -> Config:
    entries = measure.measure(name, transformers.CONFIG_MAPPING[name])
    for part, entry in entries.items():
        errors = entry.pop("errors", None)
        if errors is not None and "default_part" not in entry:
            first = next((line for line in "\n".join(errors).split("\n") if line), "")
            print(f"{part}: {entry['refusal']}. {first:.150}", file=sys.stderr)
    return entries


def _other_formats() -> Config:
    def finished(entries: dict[str, Config]) -> Config:
        return {name: measure.finish(entry, {}) for name, entry in entries.items()}

    return {
        "diffusers": {
            name: measure.finish(*each) for name, each in diffusion.entries().items()
        }
        | finished(diffusion.NEWER),
        "gguf": finished(gguf_models.entries()),
        "params": finished({"params": params.ENTRY}),
        "timm": finished(timm_models.entries()),
    }


def _text(value: object, indent: str = "", levels: int = 3) -> str:
    """JSON with a line for each field of an entry, which keeps a diff readable."""
    if levels == 0 or not isinstance(value, dict):
        return json.dumps(value, sort_keys=True)
    inner = indent + " "
    lines = (
        f"{inner}{json.dumps(key)}: "
        f"{_text(value[key], inner, levels - 1 + (key == 'encodings'))}"
        for key in sorted(value)
    )
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_num_threads(1)
    catalog = json.loads(CATALOG.read_text()) if names else {}
    models = catalog.setdefault("transformers", {})
    types = [
        name for name in names or hollow.config_classes() if name != _OTHER_FORMATS
    ]
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=20) as pool:
        for entries in pool.imap_unordered(_measure, types):
            models |= entries
    for name, entry in UNLISTED.items():
        models[name] = measure.finish(
            {k: x for k, x in entry.items() if k != "reason"}, {}
        )
    if unknown := EXCEPTIONS.keys() - models.keys():
        sys.exit(
            f"exceptions.py names types that transformers lacks: {sorted(unknown)}"
        )
    if not names or _OTHER_FORMATS in names:
        catalog |= _other_formats()
    catalog["layer_types"] = sorted({*ALLOWED_LAYER_TYPES, *layers.OLD_TYPES})
    catalog["measured"] = {
        name: version(name) for name in ("diffusers", "timm", "transformers")
    }
    CATALOG.write_text(_text(catalog) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
