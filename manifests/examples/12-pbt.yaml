# Population based training: four networks train side by side. After every five epochs, the worst gives way to
# a copy of the best with another rate and weight decay. `width` is no Real, so each network keeps its own.
#   evosearch run manifests/examples/12-pbt.yaml
# On a cluster, add `output: {claimName: ...}` to the trainer, so that children can read their parents' folders.
apiVersion: evosearch.dev/v1alpha1
kind: EvolutionSearch
metadata:
  name: pbt
spec:
  seed: 1
  objective: {metric: val_loss, direction: Minimize}
  algorithm:
    name: PBT
    populationSize: 4
    pbt: {interval: 5}
  parameters:
    - {name: lr, type: Real, min: 1e-3, max: 1, scale: Log}
    - {name: decay, type: Real, min: 1e-6, max: 1e-2, scale: Log}
    - {name: width, type: Choice, values: [32, 64, 128]}
  budget: {maxGenerations: 6}
  parallelism: 2
  retention: {keepBest: 1}
  trainer:
    command: [python, manifests/examples/digits_with_checkpoint.py]
    args:
      - --lr=$(lr)
      - --weight-decay=$(decay)
      - --width=$(width)
      - --seed=$(EVOSEARCH_SEED)
      - --epochs=$(EVOSEARCH_LAST_STEP)
      - --resume=$(EVOSEARCH_PARENT)/model.npz
      - --save=$(EVOSEARCH_OUTPUT)/model.npz
    gpus: 0
