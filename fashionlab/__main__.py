"""python -m fashionlab: what to do with a trained run."""

import importlib

from fashionlab.console import Parser, command
from fashionlab.paths import OUTPUT_DIR, user_path


@command
def main() -> None:
    parser = Parser(prog="fashionlab", description="Use the runs that train_multiclass.py saved.")
    commands = parser.add_subparsers(dest="command", required=True)

    def add(name: str, purpose: str) -> Parser:
        return commands.add_parser(name, help=purpose, description=purpose)

    predict = add("predict", "Classify your own pictures.")
    predict.add_argument(
        "paths", nargs="+", type=user_path, metavar="PATH", help="a picture, a folder or a CSV"
    )
    predict.add_argument(
        "--run",
        type=user_path,
        default=OUTPUT_DIR,
        metavar="DIR",
        help="a results folder or a .pth file (default: outputs)",
    )
    predict.add_argument(
        "--csv", type=user_path, metavar="FILE", help="write all ten probabilities to this file"
    )
    predict.add_argument(
        "--preview", type=user_path, metavar="FILE", help="draw what the model saw, as a PNG"
    )
    add("compare", "Print and plot runs side by side.").add_argument(
        "folders", nargs="*", type=user_path, metavar="DIR", help="default: every run in outputs"
    )
    add("report", "Write a run up as one HTML page.").add_argument(
        "folder",
        nargs="?",
        type=user_path,
        default=OUTPUT_DIR,
        metavar="DIR",
        help="default: outputs",
    )

    flags = vars(parser.parse_args())
    # Each command imports only what it needs: compare and report never wait for torch.
    importlib.import_module(f"fashionlab.commands.{flags.pop('command')}").main(**flags)


if __name__ == "__main__":
    main()
