"""Uploads and downloads, by the real client, against a small Hub on this computer."""

import base64
import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlparse

import pytest

from tests.figures import tiny_pose_model

COMMIT = "1" * 40


class Hub(BaseHTTPRequestHandler):
    def answer(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_POST(self):
        body, parts = self.rfile.read(int(self.headers["Content-Length"])), self.path.split("?")[0].split("/")
        repo, base = "/".join(parts[3:5]), f"http://{self.headers['Host']}"
        if parts[-1] == "create":
            request = json.loads(body)
            repo = f"{request['organization']}/{request['name']}"
            self.server.files.setdefault(repo, {})
            self.server.private[repo] = request.get("private") or request.get("visibility") == "private"
            return self.answer({"url": f"{base}/{repo}"})
        if "preupload" in parts:
            plain = {"uploadMode": "regular", "shouldIgnore": False}
            return self.answer({"files": [{"path": file["path"]} | plain for file in json.loads(body)["files"]]})
        if "commit" in parts:
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    self.server.files[repo][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
        return self.answer({"commitOid": COMMIT, "commitUrl": f"{base}/{repo}/commit/{COMMIT}"})

    def do_GET(self):
        parts = urlparse(self.path).path.split("/")
        repo = "/".join(parts[3:5] if parts[1] == "api" else parts[1:3])
        if (files := self.server.files.get(repo)) is None:
            return self.answer({}, 404, X_Error_Code="RepoNotFound")
        digests = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}
        if "tree" in parts:
            return self.answer([{"type": "file", "path": n, "size": len(files[n]), "oid": digests[n]} for n in files])
        if parts[1] == "api":
            return self.answer({"id": repo, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]})
        return self.answer(files[parts[-1]], X_Repo_Commit=COMMIT, ETag=f'"{digests[parts[-1]]}"')

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.private = {}, {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_push_publish_and_download(hub, tmp_path):
    tiny_pose_model().save_pretrained("mine")
    Path("mine/notes.txt").write_text("not for the Hub")
    code = """
import pytest, torch, poseseg
from poseseg.cli import main
mine = poseseg.load("mine")
mine.push_to_hub("me/pushed")
assert main(["publish", "mine", "yolov5t_swin", "--to", "org", "--public"]) == 0
for name in ("me/pushed", "org/mine"):
    torch.testing.assert_close(poseseg.HRNetPose.from_pretrained(name).state_dict(), mine.state_dict())
assert poseseg.load("org/yolov5t_swin").class_names == ["person"]
with pytest.raises(ValueError, match="did not provide"):
    poseseg.load("me/absent")
"""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")} | {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(tmp_path / "cache"),
        "HF_TOKEN": "test",
        "HF_HUB_DISABLE_XET": "1",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    assert set(hub.files["org/mine"]) == {"config.json", "model.safetensors", "README.md"}
    assert hub.private == {"me/pushed": True, "org/mine": False, "org/yolov5t_swin": False}
