# Hugging Face's Trainer, with the scores read from the dicts that it prints.
#   evosearch run manifests/examples/frameworks/transformers.yaml
apiVersion: evosearch.dev/v1alpha1
kind: EvolutionSearch
metadata:
  name: transformers
spec:
  seed: 1
  objective: {metric: eval_loss}
  parameters:
    - {name: lr, type: Real, min: 1e-5, max: 0.01, scale: Log}
  earlyStopping: {minSteps: 1}
  budget: {maxIndividuals: 6}
  trainer:
    command: [python, manifests/examples/frameworks/with_transformers.py]
    args:
      - --learning_rate=$(lr)
      - --num_train_epochs=9
      - --eval_strategy=epoch
      - --save_strategy=no
      - --output_dir=$(EVOSEARCH_OUTPUT)
    gpus: 0
