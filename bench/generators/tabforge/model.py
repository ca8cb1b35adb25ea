"""TabFORGE for one table: its two losses, and the way from noise to cells."""

import torch
from torch import Tensor, nn

from bench.generators.tabforge.backbone import Backbone
from bench.generators.tabforge.networks import (
    ComponentDecoder,
    Components,
    Detokeniser,
    WholeTokens,
)
from bench.generators.tabforge.preparation import Prepared
from bench.toolkit.neural.diffusion import Denoiser


class TableModel(nn.Module):
    """It shares the weights of `backbone`, so training it trains that too."""

    def __init__(self, backbone: Backbone, table: Prepared) -> None:
        super().__init__()
        sizes, (latents, numbers, _) = backbone.sizes, table.train
        self.network = network = (Components if sizes.components else WholeTokens)(
            backbone, latents
        )
        self.denoiser = Denoiser(network, network.scale, network.log_sigma)
        detokeniser = Detokeniser(sizes.width, table.layout.positions, table.layout.sizes)
        self.decoder: nn.Module = (
            ComponentDecoder(backbone, detokeniser, numbers)
            if sizes.components
            else nn.Sequential(table.space, backbone.decoder, detokeniser)
        )
        """From latents to numbers and logits."""
        self.blocks, tokens = detokeniser.blocks, latents.shape[1]
        hidden = sizes.width * max(3, sizes.denoiser_ffn_factor)
        self.floats_per_row = (
            tokens * max(hidden, tokens * sizes.denoiser_heads) + self.blocks.width
        )
        self.to(latents.device)

    def seen_by_decoder(self, latents: Tensor, source: str) -> Tensor:
        """What the decoder is trained on: denoised latents, or for ablations clean or noised."""
        if source == "clean":
            return latents
        sigma = self.denoiser.draw_sigma(latents)
        noisy = latents + sigma[:, None, None] * torch.randn_like(latents)
        with torch.no_grad():
            return noisy if source == "noised" else self.denoiser(noisy, sigma)

    def reconstruction_loss(
        self, latents: Tensor, numbers: Tensor, codes: Tensor, source: str = "denoised"
    ) -> Tensor:
        """Equation 5 of the paper, over the number of columns."""
        predicted, logits = self.decoder(self.seen_by_decoder(latents, source))
        errors = [(predicted - numbers).square(), self.blocks.cross_entropy(logits, codes)]
        return torch.cat(errors, 1).mean()
