"""python -m fashionlab: what to do with a trained run."""

import importlib

from fashionlab.cli.console import command
from fashionlab.cli.flags import MODEL_HELP, Parser, filled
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
    predict.add_argument("--model", type=filled, metavar="FILE.py:NAME", help=MODEL_HELP)
    predict.add_argument(
        "--csv", type=user_path, metavar="FILE", help="write all the probabilities to this file"
    )
    predict.add_argument(
        "--preview", type=user_path, metavar="FILE", help="draw what the model saw, as a PNG"
    )
    for name, purpose in (
        ("compare", "Print and plot runs side by side."),
        ("report", "Write up a run, or several side by side, as one HTML page."),
    ):
        add(name, purpose).add_argument(
            "folders",
            nargs="*",
            type=user_path,
            metavar="DIR",
            help="a run, or a folder with runs in its subfolders (default: outputs)",
        )

    flags = vars(parser.parse_args())
    # Each command imports only what it needs: compare and report never wait for torch.
    module = importlib.import_module(f"fashionlab.cli.{flags.pop('command')}")
    module.main(**flags)


if __name__ == "__main__":
    main()
