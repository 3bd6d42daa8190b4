# Keras, with the scores read from what fit() prints.
#   evosearch run manifests/examples/frameworks/keras.yaml
apiVersion: evosearch.dev/v1alpha1
kind: EvolutionSearch
metadata:
  name: keras
spec:
  seed: 1
  objective: {metric: val_loss}
  parameters:
    - {name: lr, type: Real, min: 1e-5, max: 0.01, scale: Log}
  earlyStopping: {minSteps: 1}
  budget: {maxIndividuals: 6}
  trainer:
    command: [python, manifests/examples/frameworks/with_keras.py]
    args: [--lr=$(lr), --out=$(EVOSEARCH_OUTPUT)]
    env: [{name: KERAS_BACKEND, value: torch}]
    gpus: 0
