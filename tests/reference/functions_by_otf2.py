"""Prints each function's count and inclusive nanoseconds in an archive as JSON, as Python's `otf2` reads them.

It uses the package's low-level reader, because the other refuses EZTrace's archives.
"""

import json
import sys
from collections import defaultdict

import _otf2

# What burstlake takes for a call of OpenMP, and not for a region.
WAITING_ROLES = [_otf2.REGION_ROLE_BARRIER, _otf2.REGION_ROLE_IMPLICIT_BARRIER, _otf2.REGION_ROLE_CRITICAL]
LOCKS = ("omp_set_lock", "omp_unset_lock")

strings, regions, locations, clock = {}, {}, [], {}
reader = _otf2.Reader_Open(sys.argv[1])
_otf2.Reader_SetSerialCollectiveCallbacks(reader)


def on_string(_, number, text):
    strings[number] = text


def on_region(_, number, name, _canonical, _description, role, *_rest):
    regions[number] = (name, role)


def on_location(_, number, *_rest):
    locations.append(number)


def on_clock(_, resolution, *_rest):
    clock["ns_per_tick"] = 1e9 / resolution


callbacks = _otf2.GlobalDefReaderCallbacks_New()
_otf2.GlobalDefReaderCallbacks_SetStringCallback(callbacks, on_string)
_otf2.GlobalDefReaderCallbacks_SetRegionCallback(callbacks, on_region)
_otf2.GlobalDefReaderCallbacks_SetLocationCallback(callbacks, on_location)
_otf2.GlobalDefReaderCallbacks_SetClockPropertiesCallback(callbacks, on_clock)
definitions = _otf2.Reader_GetGlobalDefReader(reader)
_otf2.Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks, None)
_otf2.Reader_ReadAllGlobalDefinitions(reader, definitions)

entries = defaultdict(list)
totals = defaultdict(lambda: [0, 0])


def total_of(region):
    name, role = regions[region]
    is_call = strings[name].startswith("MPI_") or strings[name] in LOCKS or role in WAITING_ROLES
    return [0, 0] if is_call else totals[strings[name]]


def on_enter(location, time, _position, _data, _attributes, region):
    entries[location, region].append(time)
    total_of(region)[0] += 1


def on_leave(location, time, _position, _data, _attributes, region):
    if entries[location, region]:
        total_of(region)[1] += (time - entries[location, region].pop()) * clock["ns_per_tick"]


callbacks = _otf2.EvtReaderCallbacks_New()
_otf2.EvtReaderCallbacks_SetEnterCallback(callbacks, on_enter)
_otf2.EvtReaderCallbacks_SetLeaveCallback(callbacks, on_leave)
for location in locations:
    _otf2.Reader_SelectLocation(reader, location)
_otf2.Reader_OpenDefFiles(reader)
_otf2.Reader_OpenEvtFiles(reader)
for location in locations:
    events = _otf2.Reader_GetEvtReader(reader, location)
    if own_definitions := _otf2.Reader_GetDefReader(reader, location):
        _otf2.Reader_ReadAllLocalDefinitions(reader, own_definitions)
    _otf2.Reader_RegisterEvtCallbacks(reader, events, callbacks, None)
    _otf2.Reader_ReadAllLocalEvents(reader, events)
json.dump(totals, sys.stdout)
