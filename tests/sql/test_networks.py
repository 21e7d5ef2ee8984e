"""Each database gives what a blend of networks does."""

from functools import cache

import numpy as np
import pytest

from foldwise.core.losses import find_loss
from foldwise.data.dataset import Dataset
from foldwise.data.reader import read_table
from foldwise.data.schema import learn_schema
from foldwise.models.network.training import Design, trained
from foldwise.models.pipeline import Pipeline
from foldwise.models.simple import Blend
from foldwise.models.sql import query
from tests.sql.test_models import NEW, SIGNAL, TRAINING, assert_gives, exported


@cache
def blend_of(classes, members):
    schema = learn_schema(read_table(TRAINING), TRAINING.columns)
    y = np.digitize(SIGNAL, [-0.6, 0.6]) * 1.0 if classes else np.exp(SIGNAL)
    data = Dataset(schema.encode(read_table(TRAINING)), y, schema, classes)
    loss, names = find_loss("log" if classes else "gamma"), ("a", "b", "c")[:classes]
    networks = (next(trained(data.take(np.arange(400) + 20 * k), loss, Design(4, 2), [48], 0)) for k in range(members))
    return Pipeline(schema, Blend(tuple(networks), np.full(members, 1 / members)), names, names)


@pytest.mark.parametrize(("classes", "members"), [(0, 2), (3, 1)])
def test_a_blend_of_networks(database, classes, members):
    assert_gives(database, *exported(blend_of(classes, members), NEW))


def test_a_step_holds_the_inputs_of_one_network_at_a_time(sqlite, monkeypatch):
    pipeline = blend_of(0, 5)
    monkeypatch.setattr(query, "MOST_COLUMNS", 2 * len(pipeline.predictor.members[0].weights[0]))
    assert_gives(sqlite, *exported(pipeline, NEW))
