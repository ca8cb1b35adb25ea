"""The training loop of every neural generator.

Losses and samplers draw from torch's process-wide generators (`torch.randn_like`, dropout), always
on the device of their inputs. `train` seeds those; wrap sampling in `seeded`.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from bench.errors import BenchError
from bench.registry.contract import Context
from bench.storage import derive_seed

Loss = Callable[..., Tensor]
"""Takes one batch of each data tensor and returns the mean loss of its rows."""
FLOATS_AT_ONCE = 2**25
"""In a network's widest activation. A backward pass keeps about ten such, or 1.3 GB."""


def rows_at_once(floats_per_row: int) -> int:
    """How many rows go through a network together. It depends on no device and no free memory,
    since the order of the random draws follows it."""
    return max(1, FLOATS_AT_ONCE // floats_per_row)


@contextmanager
def seeded(seed: int, device: str | torch.device) -> Iterator[None]:
    """Seed torch's generators for the block, and give the caller its own streams back after."""
    device = torch.device(device)
    on_cuda = device.type == "cuda"
    with torch.random.fork_rng([device] if on_cuda else [], device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        if on_cuda:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Tiny gradients and probabilities slow a CPU severalfold. The switch also reaches NumPy."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def quick_gpu_products() -> Iterator[None]:
    """Allow TF32, without which wide layers leave most of a GPU idle."""
    before = torch.backends.cuda.matmul.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32 = before


class Update:
    """One loss and the AdamW optimiser that lowers it. Only `parameters` receive gradients.

    It calls torch's fused kernel directly, because `torch.optim.Optimizer` imports the compiler,
    which takes longer than many fits. With `floats_per_row`, the size of the widest activation, a
    batch that is too large goes through in parts, whose gradients add up.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        loss: Loss,
        learning_rate: float,
        weight_decay: float = 0.0,
        betas: tuple[float, float] = (0.9, 0.999),
        max_norm: float | None = None,
        floats_per_row: int = 1,
    ) -> None:
        self._parameters = [param for param in parameters if param.requires_grad and param.numel()]
        self._loss, self._learning_rate, self._weight_decay = loss, learning_rate, weight_decay
        self._betas, self._max_norm = betas, max_norm
        self._rows_at_once = rows_at_once(floats_per_row)
        self._means = [torch.zeros_like(weight) for weight in self._parameters]
        self._squares = [torch.zeros_like(weight) for weight in self._parameters]
        self._counts = [torch.zeros((), device=weight.device) for weight in self._parameters]

    def step(self, batch: Sequence[Tensor], rate_factor: float = 1.0) -> Tensor:
        loss, found = self.gradients(batch)
        # The fused kernel reads raw memory, so each gradient must be laid out like its parameter.
        gradients = [
            grad if grad.stride() == param.stride() else torch.empty_like(param).copy_(grad)
            for grad, param in zip(found, self._parameters, strict=True)
        ]
        with torch.no_grad():
            if self._max_norm is not None:
                norm = torch.stack(torch._foreach_norm(gradients)).norm()
                excess = (norm / self._max_norm).clamp(min=1)
                gradients = list(torch._foreach_div(gradients, excess))
            adamw(
                self._parameters,
                gradients,
                self._means,
                self._squares,
                [],
                self._counts,
                fused=True,
                amsgrad=False,
                beta1=self._betas[0],
                beta2=self._betas[1],
                lr=self._learning_rate * rate_factor,
                weight_decay=self._weight_decay,
                eps=1e-8,
                maximize=False,
            )
        return loss

    def gradients(self, batch: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor]]:
        """The batch's mean loss, and its gradient for each parameter."""
        if not batch or len(batch[0]) <= self._rows_at_once:
            return self._differentiated(self._loss(*batch))
        rows = len(batch[0])
        total = torch.zeros((), device=batch[0].device)
        sums = [torch.zeros_like(weight) for weight in self._parameters]
        for part in zip(*(tensor.split(self._rows_at_once) for tensor in batch), strict=True):
            loss, found = self._differentiated(self._loss(*part) * (len(part[0]) / rows))
            total += loss
            torch._foreach_add_(sums, list(found))
        return total, sums

    def _differentiated(self, loss: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        return loss.detach(), torch.autograd.grad(loss, self._parameters, materialize_grads=True)


@dataclass(frozen=True)
class Plan:
    """How long to train, and which weights to keep."""

    steps: int
    batch_size: int
    """Always met: a batch larger than the table repeats its rows."""
    checks: int = 20
    """How often to validate and report, evenly spread over the steps."""
    patience: int | None = None
    """Stop after this many checks in a row without a better validation loss."""
    keep_best: bool = True
    """End with the weights of the best check, or else with those of the last."""
    ema: float = 0.0
    """Validate and keep a moving average of the weights with this decay; 0 for none."""
    warmup: float = 0.0
    """The share of the steps over which the learning rate rises from zero."""
    final_rate: float = 1.0
    """The factor to which the learning rate falls, linearly, by the last step."""
    name: str = ""
    """Tells the phases of one fit apart, in seeds and in the record's notes."""
    span: tuple[float, float] = (0.0, 1.0)
    """The part of the whole fit that this phase is, for progress and for sharing the deadline."""

    def rate_factor(self, step: int) -> float:
        rise = min(1.0, (step + 1) / max(1.0, self.warmup * self.steps))
        return rise * (1 + (self.final_rate - 1) * step / self.steps)


def mean_loss(
    loss: Loss, data: Sequence[Tensor], at_least: int = 1, at_most: int = 4096, batch: int = 1024
) -> Callable[[], Tensor]:
    """A `validate` for `train`: `loss` over evenly spread rows of `data`, in bounded batches.
    Rows are repeated up to `at_least`, so that a noisy loss averages over enough draws."""
    rows = len(data[0])
    count = min(rows * math.ceil(at_least / rows), at_most)
    parts = (torch.arange(count, device=data[0].device) * rows // count).split(batch)

    def validate() -> Tensor:
        sums = [loss(*(tensor[part] for tensor in data)) * len(part) for part in parts]
        return torch.stack(sums).sum() / count

    return validate


def evaluate(model: nn.Module, validate: Callable[[], Tensor | float], context: Context) -> float:
    """`validate()` in evaluation mode, without gradients, and with the same noise at every call."""
    model.eval()
    with torch.no_grad(), seeded(derive_seed(context.seed, "validation"), context.device):
        return float(validate())


def train(
    model: nn.Module,
    updates: Sequence[Update],
    data: Sequence[Tensor],
    validate: Callable[[], Tensor | float],
    plan: Plan,
    context: Context,
    before_step: Callable[[float], None] | None = None,
) -> float:
    """Train `model`, leave it in evaluation mode, and return its validation loss.

    `model` and `data` (tensors with one row for each training row) are on `context.device`. A step
    runs each of `updates` in turn, each on a batch of its own. `before_step` is told the share of
    the steps done, for whatever a method anneals. After an audited fit, it ends with the weights of
    the step that that fit kept.
    """
    prefix = f"{plan.name}_" if plan.name else ""
    last_step = plan.steps
    if audited_step := (context.audited or {}).get(f"{prefix}kept_step"):
        last_step = min(plan.steps, audited_step)
        plan = replace(plan, patience=None, keep_best=False)
    context = _with_share_of_time(context, plan.span)
    weights = _Weights(model, plan.ema)
    batches = _batches(data, plan.batch_size)
    interval = math.ceil(plan.steps / plan.checks)
    kept_loss, kept_step, step = math.inf, 0, 0
    total = torch.zeros((), device=context.device)
    with (
        seeded(derive_seed(context.seed, "training", plan.name), context.device),
        quick_gpu_products(),
    ):
        model.train()
        for step in range(1, last_step + 1):
            with flushed_denormals():
                if before_step:
                    before_step((step - 1) / plan.steps)
                for update in updates:
                    total += update.step(next(batches), plan.rate_factor(step - 1))
                weights.update_average(step)
            is_last = step == last_step or context.out_of_time()
            if step % interval and not is_last:
                continue
            with weights.averaged(), flushed_denormals():
                loss = evaluate(model, validate, context)
                if not (math.isfinite(loss) and total.isfinite()):
                    raise BenchError(
                        f"Training diverged: the loss was not finite by step {step}. "
                        "Lower the learning rate."
                    )
                if loss < kept_loss or not plan.keep_best:
                    kept_loss, kept_step = loss, step
                    weights.keep()
            model.train()
            begin, end = plan.span
            context.report(begin + (end - begin) * step / last_step, loss)
            if is_last or (plan.patience and step - kept_step >= plan.patience * interval):
                break
    weights.restore()
    model.eval()
    context.notes.update({f"{prefix}steps": step, f"{prefix}kept_step": kept_step})
    return kept_loss


def _with_share_of_time(context: Context, span: tuple[float, float]) -> Context:
    """An early phase must not use up the time of the later ones."""
    begin, end = span
    if end >= 1:
        return context
    now = time.monotonic()
    return replace(context, deadline=now + (context.deadline - now) * (end - begin) / (1 - begin))


def _batches(data: Sequence[Tensor], size: int) -> Iterator[list[Tensor]]:
    """Endless shuffled passes over the rows, cut into full batches."""
    rows, device = len(data[0]), data[0].device
    waiting = torch.empty(0, dtype=torch.long, device=device)
    while True:
        if len(waiting) < size:
            passes = math.ceil(8 * size / rows)
            shuffled = torch.rand(passes, rows, device=device).argsort(stable=True)
            waiting = torch.cat([waiting, shuffled.flatten()])
        chosen, waiting = waiting[:size], waiting[size:]
        yield [tensor.index_select(0, chosen) for tensor in data]


class _Weights:
    """A model's live weights, their moving average, and the copy to end with."""

    def __init__(self, model: nn.Module, decay: float) -> None:
        self._decay = decay
        self._state = list(model.state_dict().values())
        averaged = model.parameters() if decay else ()
        self._live = [weight.detach() for weight in averaged if weight.requires_grad]
        self._average = [weight.clone() for weight in self._live]
        self._kept: list[Tensor] = []

    def update_average(self, step: int) -> None:
        if self._live:
            # A short memory at first, or the random start would linger in a short fit.
            decay = min(self._decay, step / (step + 9))
            torch._foreach_lerp_(self._average, self._live, 1 - decay)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        own = [weight.clone() for weight in self._live]
        _copy(self._live, self._average)
        yield
        _copy(self._live, own)

    def keep(self) -> None:
        self._kept = [tensor.clone() for tensor in self._state]

    def restore(self) -> None:
        _copy(self._state, self._kept)


def _copy(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)
