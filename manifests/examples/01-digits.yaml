# Search for a network for the handwritten digits that ship with scikit-learn. Nothing is downloaded.
#   evosearch run manifests/examples/01-digits.yaml --dir runs/demo
#   kubectl apply -f manifests/examples/01-digits.yaml
apiVersion: evosearch.dev/v1alpha1
kind: EvolutionSearch
metadata:
  name: digits
spec:
  seed: 1
  objective: {metric: accuracy, direction: Maximize}
  parameters:
    # Each of an image's 8 rows is a frame. Edges, sizes and learning rates are all searched.
    - {name: network, type: NucleusGraph, frames: 8, maxNuclei: 4, size: {min: 8, max: 128}}
  budget: {maxIndividuals: 40}
  parallelism: 2
  trainer:
    args: [nuclei, --data=sklearn-digits, --epochs=8, --network=$(network)]
    gpus: 0
