"""Tiny random text models, in the folder layout of the released ones."""

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer


def _save(model_class, config_class, folder, lowercase, **sizes):
    tokenizer = ByteLevelBPETokenizer(lowercase=lowercase)
    words = "size is colour, as seen red it blue count code weight label yes no group x y z a b c"
    tokenizer.train_from_iterator([f" {words}"] * 2, special_tokens=["<end>"], show_progress=False)
    tokenizer.save(str(folder / "tokenizer.json"))
    transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), eos_token="<end>", pad_token="<end>"
    ).save_pretrained(folder)
    torch.manual_seed(0)
    special = {"bos_token_id": 0, "eos_token_id": 0}
    config = config_class(vocab_size=tokenizer.get_vocab_size(), **special, **sizes)
    model_class(config).save_pretrained(folder)
    return str(folder)


def causal_model(folder):
    sizes = {"n_embd": 32, "n_layer": 1, "n_head": 2, "n_positions": 512, "initializer_range": 0.2}
    return _save(transformers.GPT2LMHeadModel, transformers.GPT2Config, folder, False, **sizes)


def text_encoder(folder):
    """Uncased, like MiniLM."""
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes["intermediate_size"] = 32
    return _save(transformers.BertModel, transformers.BertConfig, folder, True, **sizes)
