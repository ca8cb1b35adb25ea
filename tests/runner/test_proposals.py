import time
from itertools import islice

import pytest

from bench import Generator, Option, Range
from bench.errors import BenchError
from bench.registry.lookup import choose
from bench.results.store.records import Trial
from bench.runner.proposals import MOST_CHANGES, Proposer
from bench.runner.tasks import Model
from bench.runner.trials import Progress
from bench.runner.watch import Watch


class Sized(Generator):
    length = Option(1.0, search=Range(0.5, 8, log=True, cost=1))
    effort = Option(1.0, search=Range(1, 100, log=True))
    steps = Option(None, kind=int, search=Range(10, 1000))
    kind = Option("a", search=("a", "b"))
    rate = Option(0.5, search=Range(0, 0.2))
    tuner_starts = ({"length": 4, "kind": "b"}, {"kind": "b"}, {"length": 2})

    def fit(self, train, context): ...

    def sample(self, rows, seed): ...


def proposer(**fixed):
    choice = choose(Sized).with_options(fixed)
    facts = {"options": choice.resolved("standard"), "search_space": choice.search_space()}
    model = Model(choice, "standard", "cpu", 1, [], starts=choice.starts("standard"), **facts)
    return Proposer(model, seed=0)


def timed(*pairs):
    return [
        Trial(number=number, options=options, fold_seconds=seconds, value=0, verdict="low")
        for number, (options, seconds) in enumerate(pairs)
    ]


def test_a_declared_cost_is_known_after_the_defaults_and_another_is_learnt():
    assert proposer().cost_model(timed(({}, 3)))({"length": 4.0}) == pytest.approx(12)
    seconds = proposer().cost_model(timed(({}, 3), ({"effort": 10.0}, 30), ({"rate": 0.1}, 3)))
    assert seconds({"effort": 50.0, "length": 2.0}) == pytest.approx(300, rel=0.3)
    assert seconds({"rate": 0.2}) < 5


def test_starts_leave_the_users_options_alone_and_are_not_repeated():
    trials = timed(({}, 1), ({"length": 2.0}, 1))
    assert proposer(kind="a").starts_left(trials) == [{"length": 4.0}]


def test_a_start_must_name_options_that_are_searched():
    class Faulty(Sized):
        kind = Option("a")

    with pytest.raises(BenchError, match="set kind, which is not searched"):
        choose(Faulty).starts("standard")


def test_settings_are_drawn_near_the_best_or_from_the_whole_space():
    trials = timed(({}, 1), ({"length": 2.0}, 1))
    near = list(islice(proposer().drawn(trials, {"length": 2.0}), 10))
    assert all(1 <= len(own.items() - {("length", 2.0)}) <= MOST_CHANGES for own in near)
    assert near == list(islice(proposer().drawn(trials, {"length": 2.0}), 10))
    assert next(proposer().drawn(trials, None)).keys() == Sized.options().keys()


@pytest.mark.parametrize("left, stops", [(20, True), (500, False)])
def test_a_fit_is_stopped_once_its_pace_shows_that_it_cannot_finish(left, stops):
    watch = Watch(Trial(number=1, options={}), 0, time.monotonic() + left, None, [])
    assert not watch.should_stop(Progress(0.1, None, 40))
    assert watch.should_stop(Progress(0.2, None, 50)) == stops
    assert watch.projected_seconds == pytest.approx(130 * stops)
