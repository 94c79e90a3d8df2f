# One class with masks on EgoHands, as in Lin, Xiao, Zhang and Wen 2021. For its light model, add --model.preset light.
# poseseg fit -c examples/recipes/saccade_egohands.yaml --data EGOHANDS_FOLDER --start_from on_coco
model:
  class_path: CornerNetSaccade
data:
  class_path: HandDataModule
  init_args:
    batch_size: 8
    split_by: frame
    val_fraction: 0.08333  # 400 of 4,800
    augmentation: {whole_scale: [1, 1], rotation: 0, paste_probability: 0, skin_probability: 0}
optimizer:
  class_path: Adam
  init_args: {lr: 0.00025}
lr_scheduler:
  class_path: MultiStepLR
  init_args: {milestones: [180]}
trainer:
  max_epochs: 200
  limit_train_batches: 375  # 3,000 images
