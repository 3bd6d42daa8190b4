epochs: 9
model:
  width: 16
optimizer:
  lr: 0.001
