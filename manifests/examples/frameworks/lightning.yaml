# Lightning, with the scores read from CSVLogger's file. This works with any progress bar.
#   evosearch run manifests/examples/frameworks/lightning.yaml
apiVersion: evosearch.dev/v1alpha1
kind: EvolutionSearch
metadata:
  name: lightning
spec:
  seed: 1
  objective: {metric: val_loss, step: epoch}
  parameters:
    - {name: lr, type: Real, min: 1e-5, max: 0.01, scale: Log}
  earlyStopping: {minSteps: 1}
  budget: {maxIndividuals: 6}
  trainer:
    command: [python, manifests/examples/frameworks/with_lightning.py]
    args: [--lr=$(lr), --bar=rich, --out=$(EVOSEARCH_OUTPUT)]
    metricsFile: "**/metrics.csv"
    gpus: 0
