"""Records what PyTorch computes, for tests/pretrained.rs. It needs torch, transformers and timm.

record.py FOLDER OUT    loads the model in FOLDER, and writes its record to OUT
record.py               makes the tiny models beside this file again, each with its record

A record is a folder like a model's, whose weights are their gradients. Its batch.safetensors holds the inputs,
the outputs and the loss. Dropout is off, batch norm trains, and all is computed in float64.
"""

import json
import shutil
import sys
from pathlib import Path

import timm
import tokenizers
import torch
import torch.nn.functional as F
import transformers
from safetensors.torch import save_file
from torch import Tensor, nn

WORDS = "my the a is was card cash loan refund lost late new help please where when not got for it"


def load(folder: Path) -> nn.Module:
    """Loads the model as its own library does, and fails unless every weight was in the file."""
    kind = json.loads((folder / "config.json").read_text()).get("model_type")
    if kind is None:
        return timm.create_model(f"local-dir:{folder}", pretrained=True)
    auto = transformers.AutoModelForCausalLM if kind == "gpt2" else transformers.AutoModel
    model, report = auto.from_pretrained(folder, output_loading_info=True)
    assert not report["missing_keys"], report
    return model


def run(model: nn.Module) -> dict[str, Tensor]:
    if not isinstance(model, transformers.PreTrainedModel):
        images, classes = torch.randn(4, 3, 40, 40).double(), torch.tensor([0, 2, 1, 2])
        with torch.no_grad():
            output = model.eval()(images)
        loss = F.cross_entropy(model.train()(images), classes)
        return {"images": images.permute(0, 2, 3, 1), "classes": classes, "output": output, "loss": loss}
    tokens, following = torch.randint(model.config.vocab_size, (2, 3, 12))
    if model.config.model_type == "gpt2":
        output = model.eval()(tokens).logits
        loss = F.cross_entropy(output.flatten(0, 1), following.flatten())
        return {"tokens": tokens, "next": following, "output": output, "loss": loss}
    present = (torch.arange(12) < torch.tensor([[12], [5], [9]])).long()
    output = model.eval()(tokens, attention_mask=present).last_hidden_state
    wanted = torch.randn(output.shape).double()
    loss = F.mse_loss(output, wanted)
    return {"tokens": tokens, "present": present.double(), "wanted": wanted, "output": output, "loss": loss}


def save(tensors: dict[str, Tensor], path: Path) -> None:
    narrowed = {name: x.float() if x.is_floating_point() else x for name, x in tensors.items()}
    save_file({name: x.detach().contiguous().clone() for name, x in narrowed.items()}, path)


def record(folder: Path, out: Path) -> None:
    torch.manual_seed(0)
    model = load(folder).double()
    batch = run(model)
    batch["loss"].backward()
    gradients = {name: weight.grad for name, weight in model.named_parameters() if weight.grad is not None}
    out.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(folder / "config.json", out / "config.json")
    save(gradients | dict(model.named_buffers()), out / "model.safetensors")
    save(batch, out / "batch.safetensors")


def make_tokenizers(here: Path) -> None:
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    vocabulary = {token: index for index, token in enumerate([*special, *WORDS.split(), "##s"])}
    tokenizers.BertWordPieceTokenizer(vocabulary).save(str(here / "bert/tokenizer.json"), pretty=False)
    pairs = tokenizers.ByteLevelBPETokenizer()
    pairs.train_from_iterator([WORDS], vocab_size=280, min_frequency=1, show_progress=False)
    pairs.save(str(here / "gpt2/tokenizer.json"), pretty=False)


def make_tiny_models(here: Path) -> None:
    torch.manual_seed(0)
    gpt2 = transformers.GPT2Config(
        vocab_size=280, n_positions=32, n_embd=16, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )
    bert = transformers.BertConfig(
        vocab_size=26,
        max_position_embeddings=16,
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=2,
        num_attention_heads=2,
    )
    models = {"gpt2": transformers.GPT2LMHeadModel(gpt2), "bert": transformers.BertModel(bert)}
    configs = {}
    for name, architecture, channels in [("resnet", "resnet18", [4, 4, 6, 8]), ("bottleneck", "resnet50", [2] * 4)]:
        arguments = {"layers": [2, 1, 1, 1], "channels": channels}
        models[name] = timm.create_model(architecture, num_classes=3, **arguments)
        configs[name] = {"architecture": architecture, "num_classes": 3, "model_args": arguments, "pretrained_cfg": {}}
    for name, model in models.items():
        # No weight keeps its first value, which would hide a wrong name.
        for weight in model.state_dict().values():
            if weight.is_floating_point():
                weight += torch.rand(weight.shape) * 0.4 - 0.2
        folder = here / name
        folder.mkdir(exist_ok=True)
        if name in configs:
            (folder / "config.json").write_text(json.dumps(configs[name]) + "\n")
            save(model.state_dict(), folder / "model.safetensors")
        else:
            model.save_pretrained(folder)
            (folder / "generation_config.json").unlink(missing_ok=True)
        record(folder, folder / "record")
    make_tokenizers(here)


if len(sys.argv) > 1:
    record(Path(sys.argv[1]), Path(sys.argv[2]))
else:
    make_tiny_models(Path(__file__).parent)
