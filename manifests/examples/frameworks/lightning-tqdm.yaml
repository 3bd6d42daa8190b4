# Lightning, with the scores read from its tqdm bar.
#   evosearch run manifests/examples/frameworks/lightning-tqdm.yaml
apiVersion: evosearch.dev/v1alpha1
kind: EvolutionSearch
metadata:
  name: lightning-tqdm
spec:
  seed: 1
  objective: {metric: val_loss}
  parameters:
    - {name: lr, type: Real, min: 1e-5, max: 0.01, scale: Log}
  earlyStopping: {minSteps: 1}
  budget: {maxIndividuals: 6}
  trainer:
    command: [python, manifests/examples/frameworks/with_lightning.py]
    args: [--lr=$(lr), --bar=tqdm, --out=$(EVOSEARCH_OUTPUT)]
    gpus: 0
