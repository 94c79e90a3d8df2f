# Improved YOLO-Pose, as in Xu, Yang, Li, Zhang, Zhao and Wu 2023. The paper trains on COCO first.
# poseseg fit -c examples/recipes/yolo_pose_driver.yaml --data FOLDER [--weights TRAINED_ON_COCO]
model:
  class_path: YOLOPose
  init_args:
    optimizer: sgd
    learning_rate: 0.01
    final_lr_scale: 0.2
    warmup_epochs: 3
    weight_decay: 0.0005
    average_weights: true
data:
  class_path: PoseDataModule
  init_args:
    batch_size: 16
    mosaic: {canvas: 640, mosaic_probability: 1, focus_probability: 0, scale: [0.5, 1.5], mixup_probability: 0.1}
trainer:
  max_epochs: 300
  accumulate_grad_batches: 4
