# YOLOv5s_swin, as in Guo, Zhu, Tian and Zhu 2025: first on COCO's people, and then again on the site's own photos.
# poseseg fit -c examples/recipes/yolov5s_swin_mine.yaml --data COCO_FOLDER --data.classes '[person]' --output on_coco
# poseseg fit -c examples/recipes/yolov5s_swin_mine.yaml --data FOLDER --weights on_coco
model:
  class_path: YOLOv5Swin
  init_args:
    optimizer: sgd
    learning_rate: 0.01
    final_lr_scale: 0.01
    warmup_epochs: 3
    weight_decay: 0.0005
    average_weights: true
data:
  class_path: DetectionDataModule
  init_args:
    batch_size: 64
    mosaic: {canvas: 608, mosaic_probability: 1, focus_probability: 0, scale: [0.5, 1.5], blur_probability: 0.1}
trainer:
  max_epochs: 300
