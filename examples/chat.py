"""Answer a question with SmolLM2 in 4 bits, a token at a time, with its cache on the GPU.

    pip install onnxruntime-genai onnx-ir torch transformers
    python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct \\
        -p int4 -e cpu -o smollm
    python examples/chat.py smollm/model.onnx smollm/tokenizer.json "Why is the sky blue?"
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import shadercache as sc

EMPTY_CACHE = np.zeros((1, 3, 0, 64), np.float32)  # batch, heads, tokens, a head's width
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
START, END = "<|im_start|>", "<|im_end|>"


def generate(model: sc.Model, prompt: Sequence[int]) -> Iterator[int]:
    """Yield the likeliest next token, again and again. Each run has a new shape."""
    present = [output.name for output in model.outputs if output.name.startswith("present")]
    past = [name.replace("present", "past_key_values") for name in present]
    cache, unread, total = dict.fromkeys(past, EMPTY_CACHE), list(prompt), len(prompt)
    while True:
        inputs = {"input_ids": [unread], "attention_mask": np.ones((1, total), np.int64), **cache}
        outputs = model.run(inputs, on_device=present)
        cache = {old: outputs[new] for old, new in zip(past, present, strict=True)}
        unread, total = [int(outputs["logits"][0, -1].argmax())], total + 1
        yield unread[0]


def prompt_for(question: str, tokenizer: Tokenizer) -> list[int]:
    """Put a question in the model's own form. A marker that it contains stays text."""
    start, end = tokenizer.token_to_id(START), tokenizer.token_to_id(END)
    tokenizer.encode_special_tokens = True
    system, user, assistant, newline = (
        tokenizer.encode(text).ids
        for text in (f"system\n{SYSTEM}", f"user\n{question}", "assistant\n", "\n")
    )
    return [start, *system, end, *newline, start, *user, end, *newline, start, *assistant]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("tokenizer", type=Path)
    parser.add_argument("question")
    parser.add_argument("--tokens", type=int, default=200, help="the most to write")
    arguments = parser.parse_args()
    try:
        tokenizer = Tokenizer.from_buffer(arguments.tokenizer.read_bytes())
        end, text = tokenizer.token_to_id(END), DecodeStream()
        with sc.load(arguments.model) as model:
            tokens = generate(model, prompt_for(arguments.question, tokenizer))
            for token in takewhile(lambda token: token != end, islice(tokens, arguments.tokens)):
                print(text.step(tokenizer, token) or "", end="", flush=True)
        print()
    except (OSError, ValueError, sc.ShaderCacheError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
