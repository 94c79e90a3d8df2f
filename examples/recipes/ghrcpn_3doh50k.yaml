# GHRCPN on 3DOH50K, as in Luo, Xu and Ye 2021.
# poseseg fit -c examples/recipes/ghrcpn_3doh50k.yaml --data 3DOH50K_FOLDER
model:
  class_path: GHRCPN
  init_args:
    input_size: [256, 192]
    flip_test: true
data:
  class_path: PoseDataModule
  init_args:
    batch_size: 20
    augmentation: {shift: 0, occlusion_probability: 0, light_and_blur: false}
optimizer:
  class_path: Adam
  init_args: {lr: 0.001}
lr_scheduler:
  class_path: MultiStepLR
  init_args: {milestones: [160, 190]}
trainer:
  max_epochs: 200
