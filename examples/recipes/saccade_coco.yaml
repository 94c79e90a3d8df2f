# CornerNet-Saccade as a detector on COCO's boxes: the phase before saccade_egohands.yaml in Lin et al. 2021.
# The paper gives no settings for it, so these are those of the next phase. Its first phase, on ImageNet, is left out.
# poseseg fit -c examples/recipes/saccade_coco.yaml --data COCO_FOLDER --output on_coco
model:
  class_path: CornerNetSaccade
  init_args:
    masks: false
data:
  class_path: HandDataModule
  init_args:
    batch_size: 8
    augmentation: {whole_scale: [1, 1]}
optimizer:
  class_path: Adam
  init_args: {lr: 0.00025}
lr_scheduler:
  class_path: MultiStepLR
  init_args: {milestones: [180]}
trainer:
  max_epochs: 200
