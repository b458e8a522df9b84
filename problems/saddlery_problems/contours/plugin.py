"""Registers `saddlery contours`."""

import click

from saddlery import hookimpl


@hookimpl
def saddlery_commands() -> dict[str, click.Command]:
    from saddlery_problems.contours.command import contours_command

    return {"contours": contours_command}
