"""Our speed beside ultralytics' and timm's, and beside our own bare networks. Needs `pip install ultralytics`.

python tests/benchmarks/peers.py DATA [photos people video calm_video crops hands actions gpu]

The peers have random weights. So they find nobody, and have less to do after their network than we have.
"""

import os
import sys
import tempfile
from collections import deque
from functools import cache, partial
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from racing import race

import poseseg
from poseseg.files import PHOTO
from poseseg.media import find_images, read_image
from poseseg.media.video import read_frames
from poseseg.runtime.libraries import import_onnxruntime, import_openvino

DATA, SCRATCH, THREADS = Path(sys.argv[1]).absolute(), tempfile.TemporaryDirectory(), torch.get_num_threads()
os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_VERBOSE": "0", "YOLO_CONFIG_DIR": SCRATCH.name}
import_onnxruntime(), import_openvino()  # before the peer imports them with their telemetry on
os.chdir(SCRATCH.name)
torch.set_grad_enabled(False)


@cache
def ultralytics(exported=False):
    from ultralytics import YOLO

    model = YOLO("yolo26n-pose.yaml")
    model = YOLO(model.export(format="openvino", dynamic=True), task="pose") if exported else model
    model.predict(PHOTO)
    torch.set_num_threads(THREADS)  # it would leave one core unused
    return model


def each(function, items):
    return lambda: deque(map(function, items), 0)


@cache
def ours(name, plain=True):
    model = poseseg.load(name) if name in poseseg.list_models() else getattr(poseseg, name)().eval()
    fast = {f"poseseg, {runtime}": model.optimize(runtime) for runtime in ("openvino", "onnxruntime")}
    return fast | ({"poseseg, plain": model} if plain else {})


def against_ultralytics(title, models, paths, **options):
    jobs = {"ultralytics": ultralytics(), "ultralytics, OpenVINO export": ultralytics(exported=True)} | models
    race(title, {name: each(model.predict, paths) for name, model in jobs.items()}, len(paths), **options)


def photos():
    models, paths = ours("yolopose_s"), find_images(DATA / "coco/val2017")
    # Other photos bring on the plans for the common sizes.
    each(models["poseseg, openvino"].predict, [path for i, path in enumerate(paths) if i % 5])()
    against_ultralytics("COCO photos, yolopose_s", models, paths[::5], warmups=1)
    Image.open(PHOTO).resize((4000, 3000)).save("large.jpg")
    against_ultralytics("12 megapixels, yolopose_s", ours("yolopose_s"), [Path("large.jpg")] * 5)


def people():
    models = ours("ghrcpn_s")
    samples = poseseg.PoseDataModule(DATA / "coco").val_set
    sets = {"one-person COCO photos": [sample.image_path for sample in samples if len(sample.instances) == 1][:50]}
    for across, down in ((1, 1), (3, 1), (5, 2), (6, 5)):
        side = 960 // max(across, 2)
        tiles = np.tile(np.asarray(Image.open(PHOTO).resize((side, side))), (down, across, 1))
        Image.fromarray(tiles).save(path := Path(f"{across * down}.jpg"))
        sets[f"{across * down} copies of a person"] = [path] * (30 // across // down + 4)
    for title, paths in sets.items():
        found = np.mean([len(models["poseseg, openvino"].predict(path)) for path in paths])
        against_ultralytics(f"{title}, ghrcpn_s, {found:.2f} found", models, paths, rounds=3)


def video(pattern="*"):
    clips, models = sorted((DATA / "video/falls").glob(f"{pattern}.mp4")), ours("ghrcpn_s", plain=False)
    hits = {name: [] for name in models}
    for clip in clips:
        # In full precision, ONNX Runtime answers as PyTorch does.
        full = [models["poseseg, onnxruntime"].predict(frame.image) for frame in read_frames(clip)]
        for name, model in models.items():
            for truth, (_, found) in zip(full, model.track(clip), strict=True):
                if len(truth):
                    best = truth[int(truth.pose_scores.argmax())]
                    reach = 0.1 * (best.boxes[0, 2:] - best.boxes[0, :2]).max()
                    near = ((found.keypoints - best.keypoints).norm(dim=2) <= reach).float().mean(1)
                    hits[name].append(max(near.tolist(), default=0))
    print({name: f"PCK@0.1 {np.mean(shares):.3f} on {len(shares)} frames" for name, shares in hits.items()})
    jobs = {"ultralytics": partial(ultralytics().predict, stream=True)} | {n: m.track for n, m in models.items()}
    timed = clips[:: max(1, len(clips) // 4)]
    frames = sum(1 for clip in timed for _ in read_frames(clip))
    jobs = {name: each(lambda clip, job=job: deque(job(clip), 0), timed) for name, job in jobs.items()}
    race(f"One-person video, ghrcpn_s, {frames} frames", jobs, frames, rounds=3, warmups=1)


def calm_video():
    video("*adl*")


def timm_hrnet():
    return timm.create_model("hrnet_w32", features_only=True, feature_location="", out_indices=(1,)).eval()


def crops():
    crop = np.asarray(Image.open(PHOTO).resize((192, 256)))
    jobs = {"timm's HRNet-W32, eager": each(timm_hrnet(), torch.rand(20, 1, 3, 256, 192))}
    for title in ("HRNetPose", "ghrcpn_s"):
        for name, model in ours(title).items():
            jobs[f"{title}, {name[9:]}"] = each(partial(model.predict, boxes=[[0, 0, 192, 256]]), [crop] * 20)
    race("One crop, from pixels to joints", jobs, 20)


def hands():
    models, paths = ours("saccade_s"), find_images(DATA / "egohands")[::30]
    plain, inputs = models["poseseg, plain"], []
    with plain.network.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0])):
        each(plain.predict, paths)()
    jobs = {"the bare network, eager": each(plain.network, inputs)} | {
        n: each(m.predict, paths) for n, m in models.items()
    }
    looks = sum(map(len, inputs)) / len(paths)
    race(f"Hands in 1280x720 files, {looks:.1f} looks each", jobs, len(paths), rounds=3, warmups=3)


def actions():
    models = ours("stgcn_s")
    for count in (1, 10):
        windows = (
            np.random.default_rng(0)
            .uniform(-1, 1, (200, count, 3, models["poseseg, plain"].codec.frames, 17))
            .astype(np.float32)
        )
        jobs = {"the bare network, eager": each(models["poseseg, plain"].network, torch.from_numpy(windows))}
        race(f"ST-GCN, {count} windows", jobs | {name: each(m.classify, windows) for name, m in models.items()}, 200)


def gpu():
    peer, model, crop = timm_hrnet().cuda(), poseseg.HRNetPose().eval().cuda(), read_image(PHOTO)[:256, :192].copy()
    inputs = torch.rand(100, 1, 3, 256, 192, device="cuda")
    jobs = {"timm's HRNet-W32, eager": each(lambda x: (peer(x), torch.cuda.synchronize()), inputs)}
    jobs["poseseg"] = each(partial(model.optimize().predict, boxes=[[0, 0, 192, 256]]), [crop] * 100)
    race("One crop on the GPU, from pixels to joints", jobs, 100)


for row in sys.argv[2:] or ["photos", "people", "video", "calm_video", "crops", "hands", "actions"]:
    globals()[row]()
