"""Every torch generator on a pretended GPU. It proves placement, and nothing about speed."""

import pytest

from bench.registry.lookup import catalog, choose
from tests.tables import dependent_table, fitted_on

torch = pytest.importorskip("torch")

from bench.toolkit.neural.training import Update  # noqa: E402
from tests.generators.pretended_gpu import pretended_gpu  # noqa: E402

TEXT_MODELS = {"great": ("llm", "causal_model"), "ctsyn": ("weights", "text_encoder")}
# The other foundation generators share a `-mini` one's code, or call their makers' library.
NAMES = [
    name
    for name, entry in catalog().items()
    if entry.class_path and choose(name).may_use_gpu
    if entry.family != "foundation" or name in TEXT_MODELS
]


@pytest.mark.parametrize("name", NAMES)
def test_no_tensor_is_on_the_wrong_device_and_no_step_waits_for_it(name, tmp_path, monkeypatch):
    choice, stalls = choose(name), []
    if fix := choice.missing_extra():
        pytest.skip(fix)
    options = dict(choice.load().check_options)
    if name in TEXT_MODELS:
        from tests.generators import text_models

        option, model = TEXT_MODELS[name]
        options[option] = getattr(text_models, model)(tmp_path)
    generator = choice.with_options(options).build("quick")

    def counted(step):
        def counted_step(*arguments):
            before, loss = gpu.stalls, step(*arguments)
            stalls.append(gpu.stalls - before)
            return loss

        return counted_step

    for kind in (Update, *Update.__subclasses__()):
        monkeypatch.setattr(kind, "step", counted(kind.step))
    with pretended_gpu() as gpu:
        sample = fitted_on(generator, dependent_table(60), "label", device="cuda").sample(20, 0)
    assert gpu.stalls, "it never used the device"
    assert not any(stalls[len(stalls) // 2 :])
    assert sample["x"].nunique() > 1


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(3),
        lambda there: torch.cat([there, torch.ones(3)]),
        lambda there: torch.nn.Linear(3, 1)(there),
        lambda there: torch.ones(3)[there.long()],
        lambda there: (2 * there[1:]).numpy(),
        lambda there: torch.randn(3, device=there.device, generator=torch.Generator()),
    ],
)
def test_the_pretence_refuses_what_cuda_refuses(mistake):
    with pretended_gpu(), pytest.raises((RuntimeError, TypeError), match=r"CPU|GPU"):
        mistake(torch.ones(3).to("cuda"))


def test_the_pretence_allows_the_rest_and_counts_the_waits():
    with pretended_gpu() as gpu:
        layer, there = torch.nn.Linear(3, 1).to("cuda"), torch.ones(3, device="cuda")
        before = gpu.stalls
        total = (layer(there) * torch.tensor(0.0) + there).sum()
        assert total.is_cuda and gpu.stalls == before
        assert total.item() == total.detach().cpu().numpy() == 3
        assert gpu.stalls == before + 2
