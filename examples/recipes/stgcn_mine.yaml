# ST-GCN, as in Guo, Zhu, Tian and Zhu 2025.
# poseseg fit -c examples/recipes/stgcn_mine.yaml --data CLIPS
model:
  class_path: STGCN
data:
  class_path: ActionDataModule
  init_args:
    batch_size: 16
optimizer:
  class_path: Adam
  init_args: {lr: 0.001}
trainer:
  max_epochs: 60
