"""Which of the files that a trainer writes in its working folder are copied to its output folder.

A new model is copied, and in a sub-folder the new files beside it too, unless they are data. The patterns are
matched against a path such as `./weights/best.pt`, in any case, and `*` also matches a slash. A shell's
`case` reads them as `fnmatch` does, so `local/saved_models.py` and `kube/workload/saved_models.py` agree.
"""

from fnmatch import fnmatchcase

_WEIGHTS = (
    *("*.pt", "*.pth", "*.pth.tar", "*.ckpt", "*.safetensors", "*.keras", "*.pb", "*.onnx"),
    *("*.joblib", "*.msgpack", "*.model", "*.cbm", "*.ubj", "*/variables.data-*"),
)
MODELS = (*_WEIGHTS, "*.bin", "*.h5", "*.hdf5", "*.pkl", "*.pickle", "*.npz", "*.npy", "*.zip")
# Every pod downloads its data anew, and a copy for each individual would fill the claim.
DATA = ("*[/_]data[/.]*", "*[/_]dataset[/.]*", "*/datasets/*", "*/downloads/*", "*/cache/*")
NEVER_DATA = (*_WEIGHTS, "*model*")


def is_a_model(path: str) -> bool:
    return _matches(path, MODELS)


def is_data(path: str) -> bool:
    return _matches(path, DATA) and not _matches(path, NEVER_DATA)


def _matches(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(f"./{path.lower()}", pattern) for pattern in patterns)
