"""Every form of every instruction against a real CPU. See tests/support/cpu."""

import pytest

from tests.support.cpu import blocks, cases, compare, emulated, fuzz, native, stored, values

PARTS = 8  # so that workers can share the longer runs

needs_cpu = pytest.mark.skipif(not native.model(), reason="needs x86-64-v3 with SHA, on Linux")


def require_agreement(groups, step=None):
    wrong = dict(compare.differences(groups, step))
    examples = "\n".join(reports[0] for reports in list(wrong.values())[:10])
    assert not wrong, f"{len(wrong)} differ: {' '.join(wrong)}\n{examples}"


def test_every_form_gives_the_stored_results_of_a_real_cpu():
    wanted, got = stored.read(), stored.digests(stored.groups(), emulated.run)
    untested = {form.name for form in cases.compared_forms()} - wanted.keys()
    assert not untested, "record the new forms: python -m tests.support.cpu --store"
    wrong = [name for name in wanted if got.get(name) != wanted[name]]
    if wrong and native.model():
        require_agreement(group for group in stored.groups() if group[0].form in wrong)
    assert not wrong, "if the cases have changed, run: python -m tests.support.cpu --store"


@pytest.mark.system
def test_more_cases_of_some_forms():
    """A fifth of the forms get every shape of operand, against this CPU. Other models differ in
    corners that the manuals leave open, so on those, the stored cases run counted instead."""
    if native.model() in stored.MODELS:
        pools, forms = values.Pools(1), cases.compared_forms()[::5]
        require_agreement(cases.cases_of(form, cases.EVERY_SHAPE, pools, 1) for form in forms)
    else:
        groups = list(stored.groups())[::3]
        counted = stored.digests(groups, lambda batch: emulated.run(batch, step=1000))
        assert counted.items() <= stored.read().items()


@pytest.mark.skipif(native.model() not in stored.MODELS, reason="needs a CPU that gives them")
@pytest.mark.exhaustive
def test_the_stored_results_are_those_of_this_cpu():
    assert stored.digests(stored.groups(), native.run) == stored.read()


def test_a_pause_between_any_two_instructions_changes_nothing():
    pools = values.Pools(stored.SEED)
    loops = [[blocks.block_case(pools, number)] for number in range(12)]
    paused = stored.digests(loops, lambda batch: emulated.run(batch, step=5))
    assert paused.items() <= stored.read().items()


@needs_cpu
@pytest.mark.exhaustive
@pytest.mark.parametrize("part", range(PARTS))
def test_every_form_exhaustively(part):
    pools = values.Pools(part)
    forms = cases.compared_forms()[part::PARTS]
    require_agreement(cases.cases_of(form, cases.EXHAUSTIVE, pools, part) for form in forms)


@needs_cpu
@pytest.mark.exhaustive
def test_encodings_from_random_bytes():
    require_agreement(fuzz.decoded_cases(0, 200_000))


@needs_cpu
@pytest.mark.exhaustive
@pytest.mark.parametrize("step", [None, 1, 7, 1000])
def test_every_form_and_random_loops_counted_or_free(step):
    pools, count = values.Pools(9), 1000 if step else 10_000
    require_agreement(([blocks.block_case(pools, number)] for number in range(count)), step)
    forms = cases.compared_forms()
    require_agreement((cases.cases_of(form, cases.EVERY_SHAPE, pools, 9) for form in forms), step)
