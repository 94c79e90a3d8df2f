"""Downloads from and uploads to the Hugging Face Hub."""

from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from poseseg.errors import WeightsError


def download(repo_id: str, revision: str | None, files: list[str]) -> Path:
    """The cached folder that holds those of `files` that the repository has."""
    try:
        return Path(huggingface_hub.snapshot_download(repo_id, revision=revision, allow_patterns=files))
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        raise WeightsError(f"{repo_id!r} is no local folder, and the Hub did not provide it: {error}") from error


def upload(folder: Path, files: list[str], repo_id: str, private: bool, token: str | None = None) -> tuple[str, str]:
    """Commit `files` of a folder, creating the repository if need be. Returns its full id and the new revision."""
    api = huggingface_hub.HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
    commit = api.upload_folder(repo_id=repo_id, folder_path=folder, allow_patterns=files, commit_message="Add weights")
    return repo_id, commit.oid
