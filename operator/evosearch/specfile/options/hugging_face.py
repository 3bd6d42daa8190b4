"""HfArgumentParser: the script's own dataclasses, and the options of TrainingArguments that matter most."""

import ast

from evosearch.specfile.options.option import Option
from evosearch.specfile.options.signatures import fields_of
from evosearch.specfile.script import Script, argument, name_of

# These have the same names and defaults in versions 4 and 5 of Transformers.
_TRAINING_ARGUMENTS = [
    Option("learning_rate", 5e-5, "float"),
    Option("per_device_train_batch_size", 8, "int"),
    Option("weight_decay", 0.0, "float"),
    Option("warmup_steps", 0, "int"),
    Option("output_dir", is_output_folder=True),
]


def hugging_face_options(script: Script) -> list[Option]:
    options = _TRAINING_ARGUMENTS * _takes_training_arguments(script)
    for definition in filter(None, map(script.definition, _parsed_classes(script))):
        options += fields_of(script, definition)
    # A subclass's field replaces that of TrainingArguments.
    return list({option.name: option for option in options if "." not in option.name}.values())


def words_for_a_score(script: Script, given: list[str]) -> list[str]:
    """By its defaults, a Trainer script neither trains nor evaluates."""
    if not _takes_training_arguments(script):
        return []
    words = [f"--{switch}" for switch in ("do_train", "do_eval") if script.uses(switch)]
    if not any(script.calls("evaluate")) and not Option("evaluation_strategy").is_among(given):
        words.append("--eval_strategy=epoch")
    return [word for word in words if not Option(word[2:].partition("=")[0]).is_among(given)]


def without_rivals(options: list[Option], given: list[str]) -> list[Option]:
    """TrainingArguments ignores `warmup_ratio` once `warmup_steps` is above 0."""
    if Option("warmup_ratio").is_among(given) or any(option.name == "warmup_ratio" for option in options):
        return [option for option in options if option.name != "warmup_steps"]
    return options


def _parsed_classes(script: Script) -> list[ast.AST]:
    calls = script.calls("HfArgumentParser")
    return [item for call in calls for item in script.items(argument(call, "dataclass_types", 0))]


def _takes_training_arguments(script: Script) -> bool:
    for node in _parsed_classes(script):
        definition = script.definition(node)
        origins = definition.bases if isinstance(definition, ast.ClassDef) else [node]
        if any(name_of(origin) in ("TrainingArguments", "Seq2SeqTrainingArguments") for origin in origins):
            return True
    return False
