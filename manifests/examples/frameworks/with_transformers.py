"""A Transformers script that knows nothing of evosearch. A tiny BERT learns whether a token is odd."""

import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
    set_seed,
)


def texts(count):
    return [{"input_ids": ids, "labels": ids[0] % 2} for ids in torch.randint(32, (count, 8))]


(args,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
set_seed(args.seed)
config = BertConfig(
    vocab_size=32, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32
)
trainer = Trainer(
    BertForSequenceClassification(config), args, train_dataset=texts(256), eval_dataset=texts(64)
)
trainer.train()
trainer.save_state()
trainer.log_metrics("eval", trainer.evaluate())
