"""GOGGLE: a variational autoencoder that decodes over a learnt column graph (Liu et al., 2023)."""

from collections.abc import Sequence
from typing import Any, ClassVar

import pandas as pd
import torch
from torch import Tensor, nn

from bench.registry.contract import Context
from bench.registry.options import Option, Range
from bench.toolkit.neural.base import EpochTrained, Network, decay_option, epochs_option
from bench.toolkit.neural.layers import mlp
from bench.toolkit.neural.scores import ScoreEncoder, draw_scores
from bench.toolkit.neural.training import Plan, Update, train
from bench.toolkit.neural.variational import draw_latent

DENSE_SHARE = 0.2
"""The share of the steps before weak edges are cut."""


class Graph(nn.Module):
    """Entry (i, j) of the adjacency matrix is how much column i hears of column j."""

    def __init__(self, nodes: int, threshold: float) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(nodes, nodes))
        self.threshold, self.is_dense = threshold, True

    def forward(self) -> Tensor:
        adjacency = self.logits.sigmoid()
        if not (self.training and self.is_dense):
            adjacency = adjacency * (adjacency > self.threshold)
        return adjacency.diagonal_scatter(adjacency.new_ones(len(adjacency)))


# Node features are laid out (nodes, rows, width), so that passing messages is one product.
def _gather(weights: Tensor, features: Tensor) -> Tensor:
    return (weights @ features.flatten(1)).view(features.shape)


class Convolution(nn.Module):
    """Kipf and Welling's layer: messages are divided by the roots of both ends' degrees."""

    def __init__(self, nodes: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.message = nn.Linear(inputs, outputs, bias=False)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Tensor, adjacency: Tensor) -> Tensor:
        degrees = adjacency.sum(1, keepdim=True) * adjacency.sum(0, keepdim=True)
        return _gather(adjacency * degrees.rsqrt(), self.message(features)) + self.bias


class Sage(nn.Module):
    """A node's own features, plus the weighted mean of its neighbours'."""

    def __init__(self, nodes: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own, self.message = nn.Linear(inputs, outputs), nn.Linear(inputs, outputs, bias=False)

    def forward(self, features: Tensor, adjacency: Tensor) -> Tensor:
        weights = adjacency / adjacency.sum(1, keepdim=True)
        return self.own(features) + _gather(weights, self.message(features))


class Heterogeneous(nn.Module):
    """Each ordered pair has weights of its own: a shared matrix times the pair's gains."""

    def __init__(self, nodes: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.message = nn.Linear(inputs, outputs, bias=False)
        self.gains = nn.Parameter(torch.eye(nodes) + torch.randn(outputs, nodes, nodes) / nodes)
        self.bias = nn.Parameter(torch.zeros(nodes, 1, outputs))

    def forward(self, features: Tensor, adjacency: Tensor) -> Tensor:
        messages = (self.message.weight @ features.flatten(0, 1).T).unflatten(1, features.shape[:2])
        return ((self.gains * adjacency) @ messages).permute(1, 2, 0) + self.bias


LAYERS = {"gcn": Convolution, "het": Heterogeneous, "sage": Sage}


class GraphAutoencoder(Network):
    """One latent scalar for each column, which its node receives."""

    def __init__(self, encoder: nn.Module, graph: Graph, layer: str, width: int) -> None:
        super().__init__()
        nodes = len(graph.logits)
        self.encoder, self.graph = encoder, graph
        self.slopes = nn.Parameter(torch.randn(nodes, 1, width) / 2)
        self.intercepts = nn.Parameter(torch.randn(nodes, 1, width) / 2)
        self.first = LAYERS[layer](nodes, width, width // 2)
        self.second = LAYERS[layer](nodes, width // 2, 1)
        self.floats_per_row = nodes * width

    def decode(self, latent: Tensor, adjacency: Tensor) -> Tensor:
        features = self.intercepts.addcmul(latent.T.contiguous()[..., None], self.slopes).tanh()
        return self.second(self.first(features, adjacency).relu(), adjacency)[..., 0].T

    def loss(self, scores: Tensor, alpha: float, beta: float) -> Tensor:
        latent, divergence = draw_latent(self.encoder(scores))
        adjacency = self.graph()
        errors = (self.decode(latent, adjacency) - scores).square().sum(1)
        # The reference sums over its rows, and adds the graph's term once.
        return (errors + alpha * divergence).mean() + beta * adjacency.mean() / len(scores)

    def draw(self, rows: int) -> Sequence[Tensor]:
        latent = torch.randn(rows, len(self.slopes), device=self.slopes.device)
        return [self.decode(latent, self.graph())]


class Goggle(EpochTrained):
    version = 3

    encoder_width = Option(64, "Units of the encoder's first layer.", low=1, search=Range(32, 128))
    encoder_layers = Option(
        2, "Encoder layers; each above 2 halves the width.", low=2, search=Range(2, 5)
    )
    decoder_width = Option(32, "Features of a node.", paper=64, low=2, search=Range(32, 128))
    decoder = Option(
        "het",
        "The message-passing layer.",
        paper="gcn",
        choices=tuple(LAYERS),
        search=tuple(LAYERS),
    )
    alpha = Option(0.1, "Weight of the prior.", low=0, search=Range(0.01, 1.0))
    beta = Option(0.1, "Weight of the graph's sparsity.", low=0, search=Range(0.0, 1.0))
    threshold = Option(
        0.1, "Edges no stronger than this are cut.", low=0, high=1, search=Range(0.0, 0.45)
    )
    alternate = Option(True, "Update the networks and the graph in turn.", search=(True, False))
    epochs = epochs_option(paper=1000, search=Range(100, 500))
    batch_size = Option(64, "Rows in a step.", paper=32, low=1)
    learning_rate = Option(5e-3, "Adam's rate.", low=0, search=Range(1e-4, 5e-3, log=True))
    weight_decay = decay_option(1e-3)
    quick_columns = 1000
    check_options: ClassVar[dict[str, Any]] = {"epochs": 10}

    def learn(self, table: pd.DataFrame, context: Context) -> float:
        self.encoder = columns = ScoreEncoder(table, context.schema, context.people)
        data = columns.encode(table, context.device)
        nodes = data[0].shape[1]
        hidden = [max(1, self.encoder_width >> depth) for depth in range(self.encoder_layers - 1)]
        encoder, graph = mlp([nodes, *hidden, 2 * nodes], nn.ReLU), Graph(nodes, self.threshold)
        self.model = network = GraphAutoencoder(
            encoder, graph, self.decoder, self.decoder_width
        ).to(context.device)

        def loss(middles: Tensor, shares: Tensor) -> Tensor:
            return network.loss(draw_scores(middles, shares), self.alpha, self.beta)

        def cut_weak_edges(done: float) -> None:
            graph.is_dense = done < DENSE_SHARE

        others = [weight for weight in network.parameters() if weight is not graph.logits]
        groups = [others, [graph.logits]] if self.alternate else [[*others, graph.logits]]
        updates = [Update(group, loss, self.learning_rate, self.weight_decay) for group in groups]
        steps = self.count_steps(len(table), at_300_rows=800, most=4000)
        rate = self.falling_to(0.05)
        plan = Plan(steps, self.batch_size, checks=10, final_rate=rate, keep_best=False)
        validate = self.discrepancy(table, context)
        return train(network, updates, data, validate, plan, context, cut_weak_edges)
