"""Save the pictures that a command draws, and open saved ones in windows."""

from pathlib import Path

from fashionlab.data.dataset import Dataset
from fashionlab.errors import note
from fashionlab.paths import OUTPUT_DIR, write_replaceable
from fashionlab.runs.folder import read


def show_training_rows(dataset: Dataset, rows: list[int]) -> None:
    """These rows or, with none, the first few of each class."""
    from fashionlab import plots  # Matplotlib is slow to import
    from fashionlab.plots import style

    train, names = dataset.train, dataset.classes.names
    pictures = train.files or train.images
    if rows:
        figure, name = plots.training_rows(pictures, train.labels, names, rows), "training_rows.png"
    else:
        figure, name = plots.classes(pictures, train.labels, names), "classes.png"
    write_replaceable(OUTPUT_DIR / name, style.rendered(figure, dataset.release))
    print(f"\nPicture saved: {OUTPUT_DIR / name}")
    _open_windows([OUTPUT_DIR / name])


def show_run(folder: Path) -> None:
    _open_windows([folder / name for name in read(folder).record.files if name.endswith(".png")])


def _open_windows(paths: list[Path]) -> None:
    from matplotlib import pyplot

    from fashionlab.plots import style

    try:
        pyplot.switch_backend(pyplot.get_backend())
    except ImportError as error:
        note(f"No window can be opened: {error}")
        return
    if pyplot.get_backend().lower() == "agg":
        note("There is no display to open a window on.")
        return
    for path in paths:
        picture = pyplot.imread(path)
        height, width = picture.shape[:2]
        window = pyplot.figure(path.name, (width / style.DPI, height / style.DPI))
        view = window.add_axes((0, 0, 1, 1))
        view.imshow(picture)
        view.set_axis_off()
    pyplot.show()
