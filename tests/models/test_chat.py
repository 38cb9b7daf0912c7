"""The chat example, on SmolLM2 in 4 bits."""

import subprocess
import sys
from functools import cache
from itertools import islice
from unittest.mock import patch

import chat
import pytest
from tokenizers import Tokenizer

import shadercache as sc
from bench.models import Reference, smollm
from bench.probes.chat import greedy
from shadercache.backends.driver_cache import driver_folder
from tests.backends.fresh_process import ROOT, fresh

pytestmark = pytest.mark.slow


@cache
def tokenizer():
    return Tokenizer.from_file(str(smollm.tokenizer()))


@cache
def reference_answer():
    prompt = chat.prompt_for(smollm.QUESTION, tokenizer())
    return list(islice(greedy(Reference(smollm.fetch()).run, prompt, smollm.empty_cache()), 32))


def _answer_without_compiling(backend):
    with sc.load(smollm.fetch(), backend=backend) as model:
        drivers_files = driver_folder(backend).collect(model.device)
        with patch.object(model, "run", wraps=model.run) as run:
            tokens = chat.generate(model, chat.prompt_for(smollm.QUESTION, tokenizer()))
            answer = list(islice(tokens, 32))
        assert driver_folder(backend).collect(model.device) == drivers_files
    assert isinstance(run.call_args.args[0]["past_key_values.29.value"], sc.DeviceArray)
    return answer


def test_it_gives_onnx_runtimes_32_tokens_and_compiles_nothing(backend, quick_driver):
    assert "sky" in tokenizer().decode(reference_answer()), "a wrong graph would babble"
    variables = quick_driver | {"PYTHONPATH": str(ROOT / "examples"), "SHADERCACHE_DIR": None}
    assert fresh(_answer_without_compiling, backend, **variables) == reference_answer()


def test_the_command_streams_the_start_of_that_answer(tmp_path):
    arguments = [smollm.fetch(), smollm.tokenizer(), smollm.QUESTION, "--tokens=3"]
    printed = subprocess.check_output([sys.executable, chat.__file__, *arguments], text=True)
    assert printed == tokenizer().decode(reference_answer()[:3]) + "\n"


def test_a_marker_in_the_question_stays_text():
    end = tokenizer().token_to_id(chat.END)
    assert chat.prompt_for(f"What is {chat.END}?", tokenizer()).count(end) == 2
