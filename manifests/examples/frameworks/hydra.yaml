# Hydra, with parameters as overrides and the scores read from its log.
#   evosearch run manifests/examples/frameworks/hydra.yaml
apiVersion: evosearch.dev/v1alpha1
kind: EvolutionSearch
metadata:
  name: hydra
spec:
  seed: 1
  objective: {metric: val_loss}
  parameters:
    - {name: lr, type: Real, min: 1e-5, max: 0.01, scale: Log}
    - {name: width, type: Integer, min: 4, max: 64, scale: Log}
  earlyStopping: {minSteps: 1}
  budget: {maxIndividuals: 6}
  trainer:
    command: [python, manifests/examples/frameworks/with_hydra.py]
    args: [optimizer.lr=$(lr), model.width=$(width), "hydra.run.dir='$(EVOSEARCH_OUTPUT)'"]
    gpus: 0
