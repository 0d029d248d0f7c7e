# SPDX-License-Identifier: BSD-3-Clause
"""Reads the settings that a user wrote, in a suite or on the command line."""

import re
from pathlib import Path

from rpmabench import drivers
from rpmabench.drivers import ALIASES, SETTINGS
from rpmabench.model import sizing
from rpmabench.model.point import SERVER_PREFIX, VARIABLE_PREFIX, Point
from rpmabench.model.setting import Value, fio_value
from rpmabench.suite import fio_options
from rpmabench.util import inputs, user_files
from rpmabench.util.inputs import InputError

Given = dict[str, Value]

READERS = {name: setting.read for name, setting in SETTINGS.items() if setting.read}
FROM_THE_PAIR = {"filename", "filename_format", "directory", "serverip", "port", "ioengine"}
FROM_THE_PAIR |= {"direct_write_to_pmem", "streams", "streams_engine", "allow"}
# Tables that stand for a prefix, because TOML reads server.NAME as one.
NESTED = (SERVER_PREFIX, VARIABLE_PREFIX)


def canonical_key(name: str, where: str) -> str:
    key = name.strip().lower()
    if key.startswith(VARIABLE_PREFIX):
        variable = name.strip()[len(VARIABLE_PREFIX) :]
        if not re.fullmatch(r"[A-Za-z_]\w*", variable, re.ASCII):
            raise InputError(f"{where}: '{variable}' is no name for a variable; use a-z, 0-9 and _")
        return VARIABLE_PREFIX + variable
    key = ALIASES.get(key, key)
    option = key.removeprefix(SERVER_PREFIX)
    if option in FROM_THE_PAIR:
        raise InputError(f"{where}: '{key}' follows from the pair, method and workload; remove it")
    if key in sizing.KEYS:
        raise InputError(f"{where}: '{key}' holds for a whole suite; use [defaults] or --set")
    if key not in READERS and option not in fio_options.names():
        inputs.choose(option, [*READERS, *ALIASES, *sizing.KEYS, *fio_options.names()], where)
        raise InputError(f"{where}: '{option}' is no fio option; remove the 'server.' before it")
    return key


def without_question(settings: object, where: str) -> dict[str, object]:
    written = user_files.table(settings, where).items()
    return {key: value for key, value in written if key.strip().lower() not in sizing.KEYS}


class SettingsReader:
    """Remembers the plain fio options that it meets, for one check by fio at the end."""

    def __init__(self) -> None:
        self.fio_lines: dict[str, str] = {}

    def read(self, settings: object, where: str, base: Path) -> Given:
        """A file's name is looked up from base."""
        given: Given = {}
        for name, value in user_files.table(settings, where).items():
            if (prefix := f"{name.lower()}.") in NESTED:
                nested = user_files.table(value, f"{where}: {name}")
                given |= self.read({prefix + k: v for k, v in nested.items()}, where, base)
            else:
                key = canonical_key(name, where)
                given[key] = self.value(key, value, f"{where}: {name}", base)
        return given

    def value(self, key: str, written: object, where: str, base: Path) -> Value:
        read = READERS.get(key, fio_value)
        value: Value = read(written, where)
        if key == Point.tool.name:
            return inputs.choose(value, drivers.TOOL_NAMES, where)
        if key in SETTINGS and SETTINGS[key].folder:
            return str(user_files.find_file(str(value).strip(), SETTINGS[key].folder, base, where))
        if read is fio_value and not key.startswith(VARIABLE_PREFIX):
            self.fio_lines[f"{key.removeprefix(SERVER_PREFIX)}={value}"] = where
        return value

    def check_fio_options(self) -> None:
        fio_options.check_values(self.fio_lines)
