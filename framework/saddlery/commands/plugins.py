"""`saddlery plugins`."""

import warnings
from typing import Any, get_args

import click

from saddlery import registry
from saddlery.commands.options import option
from saddlery.commands.summary import echo_json


def _tried_backend(name: str) -> dict[str, Any]:
    found: dict[str, Any] = {"name": name, "devices": {}, "unavailable": None}
    try:
        found["default"] = registry.create_backend(name).description
    except Exception as error:
        found["unavailable"] = str(error) or repr(error)
    try:
        found["devices"] = dict(registry.find("backend", name).devices())
    except Exception as error:
        found["unavailable"] = found["unavailable"] or f"its devices cannot be listed: {error!r}"
    return found


def _survey() -> list[dict[str, Any]]:
    """One entry for each distribution."""
    with warnings.catch_warnings(action="ignore"):  # the faults are listed instead
        offers = {kind: registry.offers(kind) for kind in get_args(registry.Kind)}
    survey = []
    for distribution, version in dict.fromkeys(plugin[1:] for plugin in registry.plugins()):
        entry: dict[str, Any] = {"distribution": distribution, "version": version}
        for kind, offered in offers.items():
            entry[f"{kind}s"] = [name for name, offer in offered.items() if offer.plugin.distribution == distribution]
        entry["backends"] = list(map(_tried_backend, entry["backends"]))
        entry["faults"] = [f"{p.module} {fault}" for p, fault in registry.faults if p.distribution == distribution]
        survey.append(entry)
    return survey


def _lines(entry: dict[str, Any]) -> list[str]:
    lines = [f"{entry['distribution']} {entry['version']}"]
    for backend in entry["backends"]:
        state = f"unavailable: {backend['unavailable']}" if backend["unavailable"] else "ready"
        lines.append(f"  backend    {backend['name']}: {state}")
        lines += [f"{'':15}{backend['name']}:{key}  {text}" for key, text in backend["devices"].items()]
    kinds = [f"{kind}s" for kind in get_args(registry.Kind) if kind != "backend"]
    lines += [f"  {kind:10} {', '.join(entry[kind])}" for kind in kinds if entry[kind]]
    return lines + [f"  FAULT      {fault}" for fault in entry["faults"]]


@click.command("plugins", short_help="List the installed solvers, backends, devices and problems.")
@option("json")
def plugins_command(as_json: bool) -> None:
    """List what each installed distribution offers, start every backend, and say why anything is unavailable."""
    if as_json:
        echo_json(_survey())
    else:
        click.echo("\n\n".join("\n".join(_lines(entry)) for entry in _survey()))
