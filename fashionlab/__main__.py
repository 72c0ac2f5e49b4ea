"""python -m fashionlab: what to do with a trained run."""

import importlib

from fashionlab.cli.console import command
from fashionlab.cli.flags import Parser, path
from fashionlab.paths import OUTPUT_DIR


@command
def main() -> None:
    parser = Parser(prog="fashionlab", description="Use the runs that train_multiclass.py saved.")
    commands = parser.add_subparsers(dest="command", required=True)

    def add(name: str, purpose: str) -> Parser:
        return commands.add_parser(name, help=purpose, description=purpose)

    predict = add("predict", "Classify your own pictures.")
    predict.add("paths", "PATH", path, "a picture, a folder or a CSV", nargs="+")
    run = "a results folder or a .pth file (default: outputs)"
    predict.add("--run", "DIR", path, run, default=OUTPUT_DIR)
    predict.add_model()
    predict.add("--csv", "FILE", path, "write all the probabilities to this file")
    predict.add("--preview", "FILE", path, "draw what the model saw, as a PNG")

    compare = add("compare", "Print and plot runs side by side.")
    report = add("report", "Write up a run, or several side by side, as one HTML page.")
    runs = "a run, or a folder with runs in its subfolders (default: outputs)"
    for each in (compare, report):
        each.add("folders", "DIR", path, runs, nargs="*")

    flags = vars(parser.parse_args())
    # Each command imports only what it needs: compare and report never wait for torch.
    module = importlib.import_module(f"fashionlab.cli.{flags.pop('command')}")
    module.main(**flags)


if __name__ == "__main__":
    main()
