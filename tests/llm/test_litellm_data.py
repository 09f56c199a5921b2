"""We read two files of litellm's package directly. These tests fail if a release moves them."""

import hashlib
import shutil

import tiktoken
from tiktoken_ext.openai_public import o200k_base

from hermesish.llm import model_table, o200k
from hermesish.nlp.vocabulary import vocabulary_file

O200K_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"


def test_litellm_ships_the_o200k_vocabulary():
    digest = hashlib.sha256(vocabulary_file().read_bytes()).hexdigest()
    assert digest == O200K_SHA256, "litellm changed the file that nlp/vocabulary.py reads"


def test_litellm_ships_its_table_of_windows_and_prices():
    fields = model_table.table_row("anthropic/claude-haiku-4-5").keys()
    needed = {"max_input_tokens", "input_cost_per_token", "litellm_provider"}
    assert needed <= fields, "litellm moved or changed the table that llm/model_table.py reads"


def test_tokens_are_those_of_tiktokens_own_o200k(tmp_path, monkeypatch):
    test_litellm_ships_the_o200k_vocabulary()  # With any other file, tiktoken would download one.
    shutil.copy(vocabulary_file(), tmp_path)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    reference = tiktoken.Encoding(**o200k_base())
    text = "They'LL pay 1234567 €.\r\n\n  camelCase/HTTPServer;\n/ 宿題が終わった<|endoftext|>  "
    assert o200k.encoding().encode_ordinary(text) == reference.encode_ordinary(text)
