"""What systems, editors and labelling tools do to the files of `clean_sets`.

A variant is a change to a set's folder. It must read as the clean set does, unless it is `Refused`.
"""

import json
import pickle

import numpy as np
import scipy.io
from PIL import Image

from tests.changes import (
    Refused,
    added,
    both,
    decomposed,
    each,
    entries,
    of_folders,
    of_json,
    of_names,
    of_text,
    parsed,
    renamed,
    sub,
    text,
    upper_suffix,
)
from tests.clean_sets import HELMET, STEMS, put


def roboflow_coco(folder):
    content = json.loads((file := folder / "annotations/train.json").read_bytes())
    parent = {"id": 0, "name": "workers", "supercategory": "none"}
    content["categories"] = [parent, *(entry | {"supercategory": "workers"} for entry in content["categories"])]
    put((folder / "images").rename(folder / "train") / "_annotations.coco.json", content)
    put(folder / "README.roboflow.txt", "Exported")
    file.unlink()


def instead(pattern, name, content):
    return both(each(pattern, lambda file: file.unlink()), added(name, content))


def file_names(change):
    return entries("images", lambda image: {"file_name": change(image["file_name"])})


COCO = (
    of_folders("*.json")
    | of_json("image_id")
    | {
        "backslash paths": file_names("..\\images\\".__add__),
        "another computer's paths": file_names("C:\\Users\\me\\".__add__),
        "Label Studio's paths": file_names(lambda name: "/data/upload/1/" + name.replace(" ", "%20")),
        "Label Studio's null sizes": entries("images", lambda image: {"width": None, "height": None}),
        "CVAT's attributes": entries("annotations", lambda record: {"attributes": {"occluded": False}, "area": 0}),
        "Roboflow's layout and parent class": roboflow_coco,
        "Images folder": renamed("images", str.title),
        "image ids as floats in annotations alone": entries(
            "annotations", lambda r: {"image_id": float(r["image_id"])}
        ),
        "iscrowd as text": entries("annotations", lambda record: {"iscrowd": "false"}),
        "iscrowd null": entries("annotations", lambda record: {"iscrowd": None}),
        "an equal key twice": sub("*.json", '"iscrowd": 0', '"iscrowd": 0, "iscrowd": 0'),
        "blanks around class names": sub("*.json", HELMET, f" {HELMET} "),
        "categories in another order": parsed(lambda content: content["categories"].reverse()),
        "a polygon without bbox": parsed(lambda content: content["annotations"][1].pop("bbox")),
        "a flat polygon": parsed(lambda c: (r := c["annotations"][1]).update(segmentation=r["segmentation"][0])),
        "a box drawn backwards": parsed(lambda content: content["annotations"][1].update(bbox=[160, 40, -40, -30])),
        "boxes as shares": Refused(entries("annotations", lambda r: {"bbox": [0.1, 0.1, 0.5, 0.5]}), "box.*Multiply"),
        "a category id twice": Refused(
            entries("categories", lambda entry: {"id": 1}), "categories: the id 1 is used twice"
        ),
        "an image id twice": Refused(entries("images", lambda entry: {"id": 1}), "images: the id 1 is used twice"),
        "a class without a name": Refused(sub("*.json", f'"{HELMET}"', "null"), "name must be text"),
        "CVAT's own XML": Refused(
            instead("*.json", "annotations.xml", "<annotations><image/></annotations>"), "as COCO"
        ),
        "Label Studio's own JSON": Refused(instead("*.json", "p.json", [{"data": {}, "annotations": []}]), "as COCO"),
    }
)


def shapes(change, kind=None):
    return entries("shapes", lambda shape: change(shape) if kind in (None, shape["shape_type"]) else {})


def four_corners(shape):
    (x1, y1), (x2, y2) = shape["points"]
    return {"points": [[x1, y1], [x2, y1], [x2, y2], [x1, y2]], "difficult": False, "attributes": {}}


LABELME = (
    of_folders("*.json")
    | of_json("label")
    | {
        "NFD label names": renamed("*.json", decomposed),
        "backslash paths": sub("*.json", '"imagePath": "', r'"imagePath": "..\\\\train\\\\'),
        "another computer's paths": sub("*.json", '"imagePath": "', r'"imagePath": "D:\\\\old\\\\'),
        "a stale imagePath": parsed(lambda content: content.update(imagePath="IMG_1.jpg")),
        "no size": parsed(lambda content: content.update(imageWidth=None, imageHeight=-1)),
        "flags as text": sub("*.json", "(true|false)", r'"\1"'),
        "flags as numbers": shapes(lambda shape: {"flags": {key: int(on) for key, on in shape["flags"].items()}}),
        "an empty group_id": sub("*.json", '"group_id": null', '"group_id": ""'),
        "group ids of mixed types": shapes(lambda shape: {"group_id": "0"}, "point"),
        "no groups": shapes(lambda shape: {"group_id": None}),
        "blanks around labels": shapes(lambda shape: {"label": f" {shape['label']}\u00a0"}),
        "capitalised shape types": shapes(lambda shape: {"shape_type": shape["shape_type"].title()}),
        "old polygons without a type": shapes(lambda shape: {"shape_type": None}, "polygon"),
        "X-AnyLabeling's rectangles": shapes(four_corners, "rectangle"),
        "rectangles drawn backwards": shapes(lambda shape: {"points": shape["points"][::-1]}, "rectangle"),
        "a flag that says neither": Refused(sub("*.json", "true", '"partly"'), "occluded must be true or false"),
    }
)


def declared(encoding):
    return text("*.xml", f'<?xml version="1.0" encoding="{encoding}"?>\n'.__add__, encoding)


VOC = (
    of_folders("*.xml")
    | of_text("*.xml")
    | of_names("*.xml")
    | of_text("val.txt", "UTF-8", "list: ")
    | {
        "list: NFD text": text("val.txt", decomposed),
        "NFD label names": renamed("*.xml", decomposed),
        "tabs": sub("*.xml", r"(?m)^ +", "\t"),
        "declared Latin-1": declared("ISO-8859-1"),
        "declared GBK": Refused(declared("GBK"), "UTF-8"),
        "a namespace": sub("*.xml", "<annotation>", '<annotation xmlns="urn:voc">'),
        "LabelImg's verified": sub("*.xml", "<annotation>", '<annotation verified="yes">'),
        "a doctype and a comment": text("*.xml", "<!DOCTYPE annotation>\n<!-- mine -->".__add__),
        "capitalised tags": sub("*.xml", r"<(/?)object>", r"<\1Object>"),
        "objects in a wrapper": sub("*.xml", r"(?s)<object>.*</object>", r"<objects>\g<0></objects>"),
        "values on their own lines": sub("*.xml", r">([^<\s][^<]*)<", ">\n  \\1\n<"),
        "CDATA": sub("*.xml", HELMET, f"<![CDATA[{HELMET}]]>"),
        "floats": sub("*.xml", r">(\d\d+)<", r">\1.0<"),
        "CVAT's attributes": sub(
            "*.xml", "</object>", "<attributes><attribute><name>x</name></attribute></attributes></object>"
        ),
        "Roboflow's polygon": sub("*.xml", "</object>", "<polygon><x1>1</x1><y1>2</y1></polygon></object>"),
        "a backslash filename": sub("*.xml", "<filename>", r"<filename>C:\\old\\"),
        "decimal commas": Refused(sub("*.xml", r"80\.5", "80,5"), r"object 1: xmax must be.*like 12\.5"),
        "a tag twice": Refused(sub("*.xml", "<xmin>", "<xmin>1</xmin><xmin>"), "xmin is there twice.*Keep one"),
        "a bare ampersand": Refused(sub("*.xml", "person", "R&D"), "not valid XML.*line 5"),
        "cut short": Refused(text("*.xml", lambda content: content[:-9]), "not valid XML"),
    }
)


def of_rows(pattern):
    return of_text(pattern, "UTF-8") | {
        "UTF-16 without BOM": Refused(text(pattern, encoding="utf-16-le"), "UTF-8"),
        "NFD label names": renamed("*.txt", decomposed),
        "tabs": sub(pattern, " ", "\t"),
        "aligned columns": sub(pattern, r"(?m)^| ", "   "),
        "classes as floats": sub(pattern, r"(?m)^(\d) ", r"\1.0 "),
        "exponents": sub(pattern, r"0\.25", "2.5E-01"),
        "every row twice": text(pattern, lambda content: 2 * content),
        "decimal commas": Refused(sub(pattern, r"\.", ","), r"line 1: the row must be.*like 12\.5"),
        "pixels": Refused(sub(pattern, r"0\.25", "50"), "line 1: found 50.*Divide"),
        "a score column": Refused(sub(pattern, "\n", " 0.9\n"), r"line 1: found \d+ columns"),
        "classes from 1": Refused(sub(pattern, r"(?m)^1 ", "2 "), "line 2: found the class 2"),
    }


def image_list(line):
    return both(sub("*.yaml", "images/train", "train.txt"), added("train.txt", line.format(STEMS[0])))


YOLO = (
    of_folders("*.txt")
    | of_rows("b_2.txt")
    | of_text("*.yaml", kind="yaml: ")
    | of_names("*.yaml", "yaml: ")
    | {
        "Labels folder": renamed("labels", str.title),
        "commas between columns": Refused(sub("*.txt", " ", ","), "line 1: the row must be"),
        "yaml: .YML": renamed("*.yaml", lambda name: "DATA.YML"),
        "yaml: no as a name": sub("*.yaml", "'no'", "no"),
        "yaml: names as a list": sub("*.yaml", r"  \d:", "-"),
        "yaml: numbers as strings": sub("*.yaml", r"(\d)", r"'\1'"),
        "yaml: tabs after colons": sub("*.yaml", ": ", ":\t"),
        "yaml: comments and a document start": text(
            "*.yaml", lambda content: "---\n" + content.replace("\n", " # x\n")
        ),
        "yaml: backslash paths": sub("*.yaml", "/", r"\\"),
        "yaml: another computer's path": text("*.yaml", "path: C:\\Users\\me\\set\n".__add__),
        "yaml: empty and null keys": text("*.yaml", "path: null\ntest:\nflip_idx: null\n".__add__),
        "yaml: valid for val": sub("*.yaml", "val:", "valid:"),
        "yaml: CVAT's split names": both(sub("*.yaml", "val:", "Validation:"), sub("*.yaml", "train:", "Train:")),
        "yaml: CVAT's list of images": image_list("data/images/train/{}.jpg"),
        "yaml: a Windows list of images": image_list("\ufeff.\\images\\train\\{}.JPG\r"),
        "yaml: Roboflow's paths and block": both(
            sub("*.yaml", "images/", "../images/"), sub("*.yaml", r"\Z", "roboflow:\n  version: 1")
        ),
        "yaml: tabs as indent": Refused(sub("*.yaml", "  ", "\t"), "line 4.*indent with spaces"),
        "yaml: backslashes in double quotes": Refused(text("*.yaml", 'path: "C:\\Users"\n'.__add__), "single quotes"),
        "yaml: a key twice": Refused(
            text("*.yaml", "val: images/train\n".__add__), "line 3: the key 'val' is there twice"
        ),
        "yaml: a class number twice": Refused(sub("*.yaml", "1:", "0:"), "the key '0' is there twice"),
    }
)

YOLO_WITHOUT_YAML = (
    of_folders("*.txt")
    | of_rows("b_2.txt")
    | of_text("classes.txt", "UTF-8", "classes: ")
    | of_names("classes.txt", "classes: ")
) | {
    "classes: UTF-16 without BOM": Refused(text("classes.txt", encoding="utf-16-le"), "UTF-8"),
    "classes: Darknet's obj.names": renamed("classes.txt", lambda name: "obj.names"),
}

MPII = (
    of_folders("*.json")
    | of_json("scale")
    | {
        "upper-case .mat": renamed("*.mat", upper_suffix),
        "backslash paths": sub("*.json", '"image": "', r'"image": "images\\\\'),
        "flags as truth values": parsed(
            lambda rows: [r.update(joints_vis=list(map(bool, r["joints_vis"]))) for r in rows]
        ),
    }
)
DOH50K = of_folders("*.json") | of_json("bbox", "annots.json") | {"backslash paths": sub("annots.json", "/", r"\\\\")}


def of_matlab(variable):
    def saved(**options):
        return each(
            "*.mat", lambda file: scipy.io.savemat(file, {variable: scipy.io.loadmat(file)[variable]}, **options)
        )

    def version_7_3(file):
        file.write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400))

    return of_folders("*.mat") | {
        "compressed": saved(do_compression=True),
        "version 7.3": Refused(each("*.mat", version_7_3), "version 7 or older"),
        "cut short": Refused(each("*.mat", lambda file: file.write_bytes(file.read_bytes()[:-9])), "cut short"),
        "an image missing": Refused(each("b_2.jpg", lambda file: file.unlink()), "1 images. Restore"),
    }


def mask_saved(change, suffix=".png"):
    def save(file):
        picture = change(Image.open(file).copy())
        file.unlink()
        picture.save(file.with_suffix(suffix))

    return each("*.png", save)


MASKS = of_folders("*.png") | {
    "NFD mask names": renamed("*.png", decomposed),
    "_mask names": renamed("*.png", lambda name: name.replace(".png", "_mask.png")),
    "Masks folder": renamed("masks", str.title),
    "0 and 1": mask_saved(lambda mask: mask.point(lambda value: value // 255)),
    **{f"mode {mode}": mask_saved(lambda mask, mode=mode: mask.convert(mode)) for mode in ("1", "P", "RGB", "I;16")},
    "transparent background": mask_saved(lambda mask: Image.merge("LA", [mask.point(lambda value: 0), mask])),
    "JPEG": mask_saved(lambda mask: mask, ".jpg"),
    "resized": Refused(mask_saved(lambda mask: mask.resize((100, 50))), "is 100x50.*Save the mask"),
}


def arrays(**changes):
    def save(file):
        content = dict(np.load(file))
        np.savez(file, **content | {key: change(content[key]) for key, change in changes.items()})

    return each("*.npz", save)


NPZ = of_folders("*.npz", images=False) | {
    "text as bytes": arrays(**dict.fromkeys(["labels", "class_names", "names", "splits"], np.char.encode)),
    "NFD labels": arrays(labels=lambda labels: list(map(decomposed, labels))),
    "scores as whole percent": arrays(scores=lambda scores: (100 * scores).astype(np.uint8)),
    "scores as float percent": arrays(scores=lambda scores: 100 * scores),
    "lengths as floats": arrays(lengths=lambda lengths: 1.0 * lengths),
    "Train and valid": arrays(splits=lambda splits: ["Train", "valid"]),
    "big-endian, Fortran order": arrays(keypoints=lambda joints: np.asfortranarray(joints, ">f8")),
    "object arrays": Refused(arrays(labels=lambda labels: labels.astype(object)), "plain arrays.*Save it again"),
    "cut short": Refused(each("*.npz", lambda file: file.write_bytes(file.read_bytes()[:-99])), "Save it again"),
}


def repickled(change=lambda content: None, protocol=4):
    def save(file):
        change(content := pickle.loads(file.read_bytes()))
        file.write_bytes(pickle.dumps(content, protocol))

    return each("*.pkl", save)


def records(key, change):
    return repickled(lambda content: [record.update({key: change(record[key])}) for record in content["annotations"]])


PYSKL = of_folders("*.pkl", images=False) | {
    **{f"protocol {protocol}": repickled(protocol=protocol) for protocol in (0, 2, 5)},
    "half precision": records("keypoint", np.float16),
    "lists for arrays": records("keypoint", np.ndarray.tolist),
    "NumPy labels": records("label", np.int64),
    "labels as strings": records("label", str),
    "names as bytes": records("frame_dir", str.encode),
    "NFD names": records("frame_dir", decomposed),
    "capitalised splits": repickled(lambda c: c.update(split={key.title(): v for key, v in c["split"].items()})),
    "3-D joints": Refused(records("keypoint", lambda joints: joints[..., [0, 1, 1]]), "keypoint must be people x"),
    "cut short": Refused(each("*.pkl", lambda file: file.write_bytes(file.read_bytes()[:-99])), "refused"),
}

VARIANTS = {
    "coco": COCO,
    "labelme": LABELME,
    "voc": VOC,
    "yolo": YOLO,
    "yolo_without_yaml": YOLO_WITHOUT_YAML,
    "mpii": MPII,
    "doh50k": DOH50K,
    "lsp": of_matlab("joints"),
    "egohands": of_matlab("polygons"),
    "masks": MASKS,
    "npz": NPZ,
    "pyskl": PYSKL,
}
