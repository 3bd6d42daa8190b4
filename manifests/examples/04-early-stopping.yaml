# Stop individuals that fall behind the best one so far, and are not catching up.
#   evosearch run manifests/examples/04-early-stopping.yaml
apiVersion: evosearch.dev/v1alpha1
kind: EvolutionSearch
metadata:
  name: early-stopping
spec:
  seed: 1
  objective: {metric: val_loss, direction: Minimize}
  parameters:
    - {name: lr, type: Real, min: 1e-3, max: 0.3, scale: Log}
    - {name: width, type: Integer, min: 2, max: 32, scale: Log}
  earlyStopping: {}
  budget: {maxIndividuals: 20}
  parallelism: 2
  trainer:
    command: [python, manifests/examples/train.py]
    args: [--lr=$(lr), --width=$(width), --epochs=243]
    gpus: 0
