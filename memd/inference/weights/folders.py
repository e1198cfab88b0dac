"""From a model's name to a folder with its tokenizer and an ONNX file. All of this blocks.

A model that comes only as safetensors is converted once, into a folder in memd's cache that
needs nothing else.
"""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog
from huggingface_hub import constants
from platformdirs import user_cache_path

from memd.errors import Invalid, Unavailable
from memd.inference.onnx import CONFIG_FILES, MODEL_FILES, model_file
from memd.inference.vocabulary import TOKENIZER_FILES

log = structlog.get_logger()

_SAFETENSORS = "model.safetensors"
_CONVERSION = 1  # Raise it when `bert.convert` writes something else.
_PLAIN_MODULES = {"Transformer", "Pooling", "Normalize"}


def model_folder(name: str) -> Path:
    """`name` is a folder, or a model on Hugging Face. That needs the network only once."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if model_file(folder) or not (weights := folder / _SAFETENSORS).is_file():
            return folder
        return _converted(folder, _cache_for(f"{weights.resolve()} {weights.stat().st_mtime_ns}"))
    if name.startswith(("/", ".", "~")):
        raise Invalid(f"there is no folder {name!r}")
    if (cache := _cache_for(name)).is_dir():
        return cache
    folder = _from_the_hub(name)
    return folder if model_file(folder) else _converted(folder, cache)


def _cache_for(source: str) -> Path:
    digest = hashlib.sha256(f"{_CONVERSION} {source}".encode()).hexdigest()
    return user_cache_path("memd") / "models" / digest[:16]


def _from_the_hub(repository: str) -> Path:
    """A link remembers the folder, because the hub's lookup imports megabytes of HTTP client."""
    link = _cache_for(f"{constants.HF_HUB_CACHE} {repository}")
    if model_file(link) and (link / "tokenizer.json").is_file():
        return link.resolve()
    folder = _downloaded(repository) or _download(repository)
    with suppress(OSError):  # The cache may be read-only, or another worker may be first.
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(folder.absolute())
    return folder


def _downloaded(repository: str) -> Path | None:
    from huggingface_hub import errors, try_to_load_from_cache

    with suppress(errors.HFValidationError):  # The download says what is wrong with the name.
        for file in (*MODEL_FILES, _SAFETENSORS):
            if isinstance(found := try_to_load_from_cache(repository, file), str):
                folder = Path(found).parents[file.count("/")]
                if (folder / "tokenizer.json").is_file():
                    return folder
    return None


def _download(repository: str) -> Path:
    from httpx2 import HTTPError
    from huggingface_hub import errors, hf_hub_download, list_repo_files

    try:
        files = list_repo_files(repository)
        model = next((file for file in (*MODEL_FILES, _SAFETENSORS) if file in files), None)
        if model is None:
            raise Invalid(f"{repository!r} has neither an ONNX file nor {_SAFETENSORS}")
        log.info("downloading a model from Hugging Face", model=repository)
        # The model comes last, so that finding it in the cache proves that the rest is there.
        extra = ("config.json", "modules.json", f"{model}_data")
        for file in (*TOKENIZER_FILES, *CONFIG_FILES, *extra):
            if file in files:
                hf_hub_download(repository, file)
        return Path(hf_hub_download(repository, model)).parents[model.count("/")]
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise Invalid(
            f"{repository!r} is neither a folder nor a model that you may read on Hugging Face"
        ) from None
    except (OSError, HTTPError) as error:
        raise Unavailable(
            f"could not download {repository!r} from Hugging Face ({type(error).__name__}); "
            "check the network, or copy the model from another machine (see docs/embedders.md)"
        ) from error


def _converted(source: Path, cache: Path) -> Path:
    if cache.is_dir():
        return cache
    from memd.inference.weights.bert import convert

    log.info("converting a model to int8 ONNX", source=str(source), target=str(cache))
    try:
        _check_modules(source)
        cache.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache.parent) as scratch:
            (made := Path(scratch) / "model").mkdir()
            convert(source, made)
            for file in (*TOKENIZER_FILES, *CONFIG_FILES):
                if (source / file).is_file():
                    (made / file).parent.mkdir(exist_ok=True)
                    shutil.copyfile(source / file, made / file)
            # The folder appears whole or not at all, and another worker's may be there first.
            made.rename(cache)
    except (ValueError, FileNotFoundError) as error:
        raise Invalid(f"the model in {source} needs an ONNX export: {error}") from None
    except OSError as error:
        if not cache.is_dir():
            raise Unavailable(f"could not write the converted model: {error}") from None
    return cache


def _check_modules(source: Path) -> None:
    """Leaving out a layer that follows the pooling would give wrong vectors in silence."""
    if (file := source / "modules.json").is_file():
        kinds = {module["type"].rpartition(".")[2] for module in json.loads(file.read_bytes())}
        if unknown := kinds - _PLAIN_MODULES:
            raise ValueError(f"it has a {min(unknown)} module, which memd does not convert")
