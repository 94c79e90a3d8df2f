# The pose network of Guo, Zhu, Tian and Zhu 2025: COCO's people with 10 to 15 labelled joints stand for occlusion.
# poseseg fit -c examples/recipes/hrnet_w48_mine.yaml --data COCO_FOLDER --start_from IMAGENET_HRNET_W48.pth
model:
  class_path: HRNetPose
  init_args:
    preset: w48
    input_size: [384, 288]
    flip_test: true
data:
  class_path: PoseDataModule
  init_args:
    batch_size: 24
    min_joints: 10
    max_joints: 15
    augmentation: {shift: 0, occlusion_probability: 0, light_and_blur: false}
optimizer:
  class_path: Adam
  init_args: {lr: 0.0001}
lr_scheduler:
  class_path: MultiStepLR
  init_args: {milestones: [200]}
trainer:
  max_epochs: 300
