"""`poseseg fit`"""

from pathlib import Path

from poseseg.cli.lightning_cli import ZooCLI


def main(arguments: list[str]) -> None:
    cli = ZooCLI("fit", arguments, {"max_epochs": 20})
    cli.trainer.fit(cli.model, datamodule=cli.datamodule, ckpt_path=cli.config["ckpt_path"], weights_only=True)
    folder = Path(cli.config["output"] or Path(cli.trainer.log_dir or ".", "weights"))
    cli.model.save_pretrained(folder)
    command = "predict photo.jpg --model" if hasattr(cli.model, "predict_batch") else "monitor video.mp4 --actions"
    cli.trainer.print(f"The weights are in {folder}. Try them: poseseg {command} {folder}")
