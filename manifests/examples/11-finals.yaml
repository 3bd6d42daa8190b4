# Search with short trainings. Then train the best three for longer, with three seeds each, to pick the winner.
#   evosearch run manifests/examples/11-finals.yaml
apiVersion: evosearch.dev/v1alpha1
kind: EvolutionSearch
metadata:
  name: finals
spec:
  seed: 1
  objective: {metric: val_loss, direction: Minimize}
  parameters:
    - {name: lr, type: Real, min: 1e-3, max: 0.3, scale: Log}
    - {name: width, type: Integer, min: 2, max: 32, scale: Log}
  budget: {maxIndividuals: 16}
  finals:
    best: 3
    repeats: 3
    args: [--epochs=30]
  parallelism: 2
  trainer:
    command: [python, manifests/examples/train.py]
    args: [--lr=$(lr), --width=$(width), --seed=$(EVOSEARCH_SEED), --epochs=5]
    gpus: 0
