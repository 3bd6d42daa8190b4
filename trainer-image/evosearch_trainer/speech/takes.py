"""Tell the word and the speaker of each recording of a single word, from its name and its folder."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from evosearch_trainer.messages import TrainerError, listed, notice
from evosearch_trainer.speech.audio import find_audio
from evosearch_trainer.splits import check_case

_DIGIT_WORDS = {"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"}
_NOISE_FOLDER = "background_noise"  # Speech Commands keeps its noise beside its words.


@dataclass(frozen=True)
class Take:
    path: Path
    word: str


def takes_by_speaker(source: Path, word_folders: bool) -> dict[str, list[Take]]:
    found = find_audio(source)
    paths = [path for path in found if path.parent.name.strip("_") != _NOISE_FOLDER]
    if len(paths) < len(found):
        notice(f"{source}: leaving out the folder of background noise, which --noise takes")
    if not word_folders and _looks_like_word_folders(source, paths):
        word_folders = True
        words = listed(sorted({path.parent.name for path in paths}))
        notice(f"{source}: taking the words {words} from the folders, and the speakers from the names")
    takes = defaultdict(list)
    for path in paths:
        word, speaker = _by_folder(source, path) if word_folders else _by_name(path)
        takes[speaker].append(Take(path, word))
    check_case(source, "words", sorted({take.word for spoken in takes.values() for take in spoken}))
    check_case(source, "speakers", list(takes))  # Or one voice could be in both training and test.
    return takes


def _looks_like_word_folders(source: Path, paths: list[Path]) -> bool:
    if any("_nohash_" in path.stem for path in paths):
        return True
    if any(path.parent == source for path in paths):
        return False
    folders_of = defaultdict(set)
    for path in paths:
        folders_of[path.stem.split("_")[0]].add(path.parent.name.casefold())
    # A name that starts with its word stays in that word's folder, and a speaker's is in several.
    if all(len(folders) == 1 for folders in folders_of.values()):
        return False
    middles = {"_".join(path.stem.split("_")[1:-1]) for path in paths}
    starts_with_digits = all(len(start) == 1 for start in folders_of)
    has_one_middle = len(middles) == 1 and middles != {""} and not starts_with_digits
    return has_one_middle or len(_DIGIT_WORDS & set().union(*folders_of.values())) > 1


def _by_folder(source: Path, path: Path) -> tuple[str, str]:
    speaker, separator, _ = path.stem.partition("_")
    if path.parent == source or not (speaker and separator):
        raise TrainerError(f"{path}: must be <word>/<speaker>_<take>, such as seven/maria_12.wav")
    return path.parent.name, speaker


def _by_name(path: Path) -> tuple[str, str]:
    parts = path.stem.split("_")
    if len(parts) < 3 or not all(parts):
        raise TrainerError(
            f"{path}: must be named <digit>_<speaker>_<take>, such as 7_maria_12.wav; "
            "for <word>/<speaker>_<take>, give --word-folders"
        )
    return parts[0], "_".join(parts[1:-1])
