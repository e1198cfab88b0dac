import base64
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import anyio
import numpy as np
import pytest
from huggingface_hub import constants, hf_hub_download

from memd.config import Settings
from memd.errors import Invalid
from memd.inference.load import ENGLISH, MULTILINGUAL, load_embedder
from memd.inference.subjects import SUBJECTS
from memd.inference.tags import Tagger
from memd.inference.vocabulary import Vocabulary
from memd.inference.weights.folders import model_folder
from memd.notes.split import split

FOREIGN = ["我养了一只猫", "ฉันชอบดื่มกาแฟ", "Я живу в Москве", "서울에 살아요", "ラーメンが好きです"]


@pytest.fixture(scope="module")
def model():
    return anyio.run(load_embedder, Settings())


def cached(name):
    return Path(hf_hub_download(ENGLISH, name, local_files_only=True))


@pytest.fixture
def load_folder(model, tmp_path):
    """Loads the default model from a folder that also holds the given config files."""

    async def load(configs):
        for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
            (tmp_path / Path(name).name).symlink_to(cached(name))
        for name, config in configs.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(json.dumps(config))
        return await load_embedder(Settings(embedder=str(tmp_path)))

    return load


async def similarity(model, query, texts):
    return (await model.embed(texts)).vectors @ (await model.embed_query(query)).vectors[0]


async def test_each_text_gets_its_own_unit_row_in_order(model):
    texts = ["", *(f"{name} " * (1 + len(name) % 7) for name in list(SUBJECTS)[:20])]
    vectors = (await model.embed(texts)).vectors
    assert (vectors.shape, vectors.dtype) == ((21, model.dimensions), np.float32)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    for row, text in enumerate(texts):
        assert (vectors @ (await model.embed_query(text)).vectors[0]).argmax() == row


async def test_no_texts_give_no_rows(model):
    assert (await model.embed([])).vectors.shape == (0, model.dimensions)


async def test_end_of_a_long_text_counts(model):
    start = "The quarterly tax return is due soon. " * 70
    near, far = await similarity(model, "kitten", [start + "My cat purrs. " * 100, start])
    assert near > far + 0.15


async def test_query_does_not_wait_for_batches(model):
    async with anyio.create_task_group() as tasks:
        done = []

        async def embed_many():
            done.append(await model.embed(["word " * 200] * 400))

        tasks.start_soon(embed_many)
        await anyio.wait_all_tasks_blocked()
        for _ in range(5):
            await model.embed_query("Where does Ana live?")
        assert not done
        tasks.cancel_scope.cancel()


async def test_scripts_that_the_model_only_spells_are_unreadable(model):
    texts = ["A café in Zürich, [SEP] 42", "cats 我养了猫", "😀", *FOREIGN]
    assert (await model.embed(texts)).readable.tolist() == [1, 0.5, 0] + [0] * len(FOREIGN)


def test_multilingual_vocabulary_reads_them():
    vocabulary = Vocabulary(model_folder(MULTILINGUAL) / "tokenizer.json")
    for text in FOREIGN:
        assert vocabulary.readable(text, vocabulary.encode(text)) > 0.9, text


def test_pieces_of_dense_text_fit_the_model(model):
    vocabulary = Vocabulary(cached("tokenizer.json"))
    noise = random.Random(0).randbytes(3000)
    texts = [base64.b64encode(noise).decode(), noise.hex(" ", 8), Path(__file__).read_text()]
    for text in texts + [f"{each} " * 200 for each in FOREIGN]:
        for start, end in split(text):
            assert len(vocabulary.encode(text[start:end], framed=True)) <= 256


def test_cached_model_loads_without_the_network_or_telemetry(model, tmp_path):
    script = (
        "import sys, anyio; from memd.config import Settings;"
        "events = []; sys.addaudithook(lambda event, _: events.append(event));"
        "from memd.inference.load import load_embedder; anyio.run(load_embedder, Settings());"
        "print([each for each in events if each in ('socket.getaddrinfo', 'socket.connect')])"
    )
    env = {"HOME": str(tmp_path), "HF_HUB_CACHE": constants.HF_HUB_CACHE, "PATH": os.defpath}
    assert subprocess.check_output([sys.executable, "-c", script], text=True, env=env) == "[]\n"
    # With telemetry on, the runtime keeps a device id under the home directory.
    assert [
        path
        for path in tmp_path.rglob("*")
        if path.is_file() and "memd" not in path.relative_to(tmp_path).parts
    ] == []


def test_a_model_is_found_again_without_an_http_client_and_despite_a_broken_link(tmp_path):
    script = (
        "import sys; from memd.inference.load import ENGLISH, model_folder;"
        "print(model_folder(ENGLISH).resolve(), 'httpx2' in sys.modules)"
    )
    env = {"HOME": str(tmp_path), "HF_HUB_CACHE": constants.HF_HUB_CACHE, "PATH": os.defpath}

    def find():
        return subprocess.check_output([sys.executable, "-c", script], text=True, env=env).split()

    folder, _ = find()
    [link] = [path for path in tmp_path.rglob("*") if path.is_symlink()]
    link.unlink()
    link.symlink_to(tmp_path / "gone")
    assert find() == [folder, "True"]
    assert find() == [folder, "False"]


async def test_prompts_come_from_the_models_config(model, load_folder):
    prompts = {"prompts": {"query": "question: ", "document": "passage: "}}
    prompted = (await load_folder({"config_sentence_transformers.json": prompts})).plain
    query, text = await prompted.embed_query("tea"), await prompted.embed(["tea"])
    assert np.allclose(query.vectors, (await model.embed_query("question: tea")).vectors, atol=1e-5)
    assert np.allclose(text.vectors, (await model.embed_query("passage: tea")).vectors, atol=1e-5)


async def test_pooling_comes_from_the_models_config(model, load_folder):
    pooling = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    first_token = await load_folder({"1_Pooling/config.json": pooling})
    one, other = await first_token.embed_query("green tea"), await model.embed_query("green tea")
    assert one.vectors[0] @ other.vectors[0] < 0.9


async def test_unknown_pooling_is_refused(load_folder):
    with pytest.raises(Invalid, match="pooling is 'max'"):
        await load_folder({"1_Pooling/config.json": {"pooling_mode_max_tokens": True}})


async def test_folder_without_a_sound_model_is_refused(model, tmp_path):
    async def refused(folder, message):
        with pytest.raises(Invalid, match=message):
            await load_embedder(Settings(embedder=str(folder)))

    await refused(tmp_path / "missing", "no folder")
    await refused(tmp_path, "tokenizer.json")
    (tmp_path / "tokenizer.json").symlink_to(cached("tokenizer.json"))
    await refused(tmp_path, "found no model.onnx")
    (tmp_path / "model.onnx").write_text("not a model")
    await refused(tmp_path, "(?i)protobuf")


async def test_notes_are_tagged_with_near_subjects_only(model):
    expected = {
        "We booked flights and a hotel in Rome": "travel",
        "My puppy chewed the sofa": "pets",
        "The users table needs an index in Postgres": "databases",
        "I am allergic to peanuts": "diet",
    }
    tagger = await Tagger.create(model)
    tags = tagger.tags((await model.embed([*expected, "ok, go on", "Thanks!"])).vectors)
    assert [each[:1] for each in tags] == [*([tag] for tag in expected.values()), [], []]
    assert tagger.vectors.shape == (len(tagger.names), model.dimensions)
