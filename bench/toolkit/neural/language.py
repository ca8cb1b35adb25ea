"""Load a pretrained text model from a folder, with no download and none of the folder's code."""

from pathlib import Path
from typing import Any

import transformers
from safetensors import SafetensorError

from bench.errors import BenchError


def load_text_model(
    loader: Any, folder: Path, layers: int | None = None, **settings: Any
) -> tuple[Any, Any]:
    """The frozen model that the `Auto` class `loader` finds, cut to `layers`, and its tokenizer."""
    transformers.logging.disable_progress_bar()
    local = {"local_files_only": True, "trust_remote_code": False}
    verbosity = transformers.logging.get_verbosity()
    try:
        config = transformers.AutoConfig.from_pretrained(folder, **local)
        if layers and layers < config.num_hidden_layers:
            config.num_hidden_layers = layers
            transformers.logging.set_verbosity_error()  # It would list each weight left unread.
        model = loader.from_pretrained(
            folder, config=config, use_safetensors=True, **local, **settings
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **local)
    except (OSError, ValueError, SafetensorError) as error:
        raise BenchError(
            f"{folder} holds no model for {loader.__name__} with a tokenizer and safetensors "
            "weights. Download it again, or choose another."
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
    return model.requires_grad_(False).eval(), tokenizer
