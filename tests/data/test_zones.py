"""CST is the name of China's zone and of one of America's."""

import json
from pathlib import Path

import numpy as np
import pytest

import foldwise as fw
from foldwise.data.reader import read_table
from foldwise.data.schema import Feature, Schema, learn_schema
from foldwise.models.packing import pack, unpack


def at_noon(*zones):
    return read_table({"at": [f"1970-01-01 12:00:00 {zone}" for zone in zones]})


def hours(days):
    return (24 * np.ravel(days)).round(6).tolist()


def test_alone_it_leaves_the_clock_as_written():
    assert hours(at_noon("CST", "CST").times("at")) == [12, 12]


def test_an_offset_or_an_american_zone_settles_it():
    assert hours(at_noon("+0800 CST", "UTC").times("at")) == [4, 12]
    assert hours(at_noon("CST", "CDT").times("at")) == [18, 17]


def test_beside_other_zones_it_is_refused():
    with pytest.raises(fw.InputError, match=r"row 2.*China.*\+08:00"):
        at_noon("UTC", "CST").times("at")


def test_new_rows_are_read_as_the_training_rows_were():
    assert hours(learn_schema(at_noon("CDT"), ["at"]).encode(at_noon("CST"))) == [18]
    assert hours(learn_schema(at_noon("CST"), ["at"]).encode(at_noon("CST", "CDT"))) == [12, 12]


def test_a_model_of_the_first_release_goes_on_ignoring_the_names_of_zones():
    model = fw.load(Path(__file__).parents[1] / "store/format1/regression-ridge").model
    saved, arrays = pack(model)
    first = saved["fields"]["schema"]["schema"]["features"][0]
    saved["fields"]["schema"]["schema"]["features"][0] = {"name": "at", "kind": "date", "levels": []}
    assert first["kind"] != "category"
    feature = unpack(json.loads(json.dumps(saved)), arrays).schema.features[0]
    assert hours(Schema((feature,)).encode(at_noon("EDT", "JST", "+02:00"))) == [12, 12, 10]
    assert hours(Schema((Feature("at", "date"),)).encode(at_noon("EDT", "JST"))) == [16, 3]
