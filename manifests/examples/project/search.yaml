# A project with modules, settings, data and a requirement. docs/cluster.md takes it to a cluster.
apiVersion: evosearch.dev/v1alpha1
kind: EvolutionSearch
metadata: {name: project}
spec:
  seed: 1
  objective: {metric: val_loss, direction: Minimize}
  parameters:
    - {name: lr, type: Real, min: 0.01, max: 1, scale: Log}
    - {name: decay, type: Real, min: 0.00001, max: 0.1, scale: Log}
  budget: {maxIndividuals: 4}
  parallelism: 2
  trainer:
    command: [python, train.py]
    args: [--lr=$(lr), --decay=$(decay), --output-dir=$(EVOSEARCH_OUTPUT)]
    gpus: 0
    output: {claimName: results}    # on a cluster, this keeps each individual's model
